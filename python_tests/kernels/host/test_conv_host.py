"""What needs no kernel: the instance list, the heuristic, the checks and the reference."""

import dataclasses
import random

import pytest
import torch
from torch._subclasses import FakeTensorMode

from support.conv_builds import tuned_for
from support.conv_cases import DIRECTIONS, DTYPES, WRITTEN, Case, integers, oracle
from support.kernel_compile import INTEL_TARGETS, backend_for
from triton_grf_kernels import (
    ConvProblem,
    _backend,
    choose_conv_instance,
    conv_instances,
    grouped_conv,
)
from triton_grf_kernels._block_io import HAS_DESCRIPTORS

TARGETS = (*INTEL_TARGETS, "sm_90", "gfx942")
CASE = Case.plain(2, 2, 3, 4, (3, 2), (6, 7), stride=(2, 1), dilation=(1, 2), padding=(1, (0, 2)))


def _random_case(rng):
    rank = rng.randint(1, 3)
    channels = [rng.choice([1, 1, 2, 3, 8, 24, 64, 200]) for _ in range(3)]
    filter, stride = (tuple(rng.randint(1, most) for _ in range(rank)) for most in (4, 2))
    return Case.plain(channels[0], 2, *channels[1:], filter, (4,) * rank, stride, 1, 1)


@pytest.mark.parametrize("target", TARGETS)
def test_names_are_unique_and_every_problem_has_a_32_bit_choice(target):
    rng = random.Random(0)
    with tuned_for(target):
        for _ in range(100):
            case, direction, dtype = _random_case(rng), rng.choice(DIRECTIONS), rng.choice(DTYPES)
            tensors = [torch.empty(shape, dtype=dtype) for shape in case.shapes]
            problem = case.problem(direction, rng.choice([tensors, case.empty(dtype)]))
            listed = conv_instances(direction, problem.rank, dtype, "cpu")
            assert len({instance.name for instance in listed}) == len(listed)
            chosen = choose_conv_instance(problem)
            assert chosen in listed
            assert chosen.supports(problem)
            assert chosen.index_bits == 32


@pytest.mark.parametrize(
    ("case", "name"),
    [
        (Case.plain(96, 2, 1, 1, (7, 7), (9, 9)), "depthwise_8x32_s7"),
        (Case.plain(96, 2, 1, 1, (7, 7), (29, 29), dilation=3), "depthwise_8x32_s7"),
        (Case.plain(96, 2, 1, 1, (3, 3), (9, 9)), "depthwise_8x64_s4"),
        (Case.plain(72, 2, 1, 1, (3, 3), (9, 9)), "depthwise_8x32_s4"),
        (Case.plain(96, 2, 1, 1, (3, 3), (9, 9), stride=2), "patch_8x64_s4"),
        (Case.plain(96, 2, 1, 1, (5, 5), (9, 9), stride=2), "patch_8x32_s4"),
        (Case.plain(96, 2, 1, 1, (3, 3), (9, 9), stride=2, dilation=2), "direct_32x32_v8"),
        (Case.plain(96, 2, 1, 1, (3, 3), (9, 9), stride=3), "direct_32x32_v8"),
        (Case.plain(9, 2, 24, 24, (3, 3), (9, 9), stride=2), "strided_32x32"),
        (Case.plain(32, 2, 4, 4, (3, 3), (9, 9)), "slide_32x16"),
        (Case.plain(4, 2, 64, 64, (3, 3), (9, 9)), "slide_32x64"),
        (Case.plain(32, 2, 8, 8, (3, 3), (9, 9), dilation=2), "gemm_64x32x32_v8"),
        (Case.plain(1, 2, 256, 256, (3, 3), (9, 9)), "gemm_128x32x128_v8"),
        (Case.plain(1, 2, 64, 3, (7, 7), (9, 9)), "gemm_32x32x32_v1"),
    ],
)
def test_the_heuristic_matches_the_kernel_to_the_layer(case, name):
    with tuned_for("sm_90"):
        problem = case.problem("forward", case.empty(torch.float16))
        assert choose_conv_instance(problem).name == f"{name}_i32"


@pytest.mark.parametrize(
    ("case", "dtype", "by_library"),
    [
        (Case.plain(960, 2, 1, 1, (5, 5), (9, 9), dilation=2), torch.bfloat16, False),
        (Case.plain(96, 2, 1, 1, (3, 3), (9, 9)), torch.float32, False),
        (Case.plain(8, 2, 112, 112, (3, 3), (9, 9)), torch.float16, False),
        (Case.plain(9, 2, 48, 48, (3, 3), (9, 9)), torch.float32, True),
        (Case.plain(32, 2, 16, 16, (3, 3), (9, 9), dilation=2), torch.float16, True),
        (Case.plain(1, 2, 96, 96, (3, 3), (9, 9)), torch.float16, True),
    ],
)
@pytest.mark.parametrize("target", ["sm_90", "gfx942", "dg2"])
def test_the_library_is_the_default_unless_triton_was_timed_to_beat_it(
    monkeypatch, target, case, dtype, by_library
):
    backend = dataclasses.replace(backend_for(target), has_vendor_library=True)
    monkeypatch.setattr(_backend, "_cpu_backend", lambda: backend)
    chosen = choose_conv_instance(case.problem("forward", case.empty(dtype)))
    assert (chosen.name == "vendor") == (by_library or target != "sm_90")


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize(
    ("case", "by_blocks"),
    [
        (Case.plain(32, 2, 4, 4, (3, 3), (9, 9), stride=2), True),
        (Case.plain(32, 2, 32, 32, (3, 3), (9, 9)), True),
        (Case.plain(4, 1, 40, 56, (3, 1, 2), (5, 9, 9), dilation=2), True),
        pytest.param(Case.plain(4, 2, 24, 24, (3, 3), (9, 9)), False, id="a group of 48 B"),
        pytest.param(Case.plain(1, 2, 40, 40, (3, 3), (9, 9)), False, id="misaligned pixels"),
        pytest.param(Case.plain(1, 1, 32, 32, (1, 1), (1, 1)), False, id="no two pixels"),
    ],
)
def test_intel_gets_block_io_within_the_hardwares_limits(case, by_blocks, direction):
    with tuned_for("bmg"):
        chosen = choose_conv_instance(case.problem(direction, case.empty(torch.float16)))
    assert chosen.name.startswith("block") == (by_blocks and HAS_DESCRIPTORS)


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("far", range(3), ids=["x", "weight", "y"])
@pytest.mark.parametrize(("largest_offset", "bits"), [(2**31 - 1, 32), (2**31, 64)])
def test_64_bits_begin_where_an_offset_passes_int32(direction, far, largest_offset, bits):
    case = Case.plain(1, 2, 2, 1, (1,), (1,))
    with FakeTensorMode():
        tensors = case.empty(torch.float16)
        shape = tensors[far].shape
        strides = (largest_offset - (shape[1] - 1), 1, 2**40)
        tensors[far] = torch.empty_strided(shape, strides, dtype=torch.float16)
        problem = case.problem(direction, tensors)
    assert problem.largest_offset == largest_offset
    with tuned_for("bmg"):
        assert choose_conv_instance(problem).index_bits == bits
        listed = conv_instances(direction, 1, torch.float16, "cpu")
        assert min(one.index_bits for one in listed if one.supports(problem)) == bits


def test_an_expanded_tensor_with_too_many_pixels_to_count_takes_64_bits():
    x = torch.empty(1, 1, 1).expand(2**16, 1, 2**15)
    assert ConvProblem.from_tensors("backward_weight", x, x[:1, :, :1], x).index_bits == 64


def test_an_instance_supports_its_own_kind_of_problem_only():
    tensors = CASE.empty(torch.float16)
    problem = CASE.problem("forward", tensors)
    with tuned_for("pvc"):
        others = conv_instances("forward", 2, torch.float16, "cpu")[-1:]
    with tuned_for("bmg"):
        others += conv_instances("backward_data", 2, torch.float16, "cpu")
        others += conv_instances("forward", 3, torch.float16, "cpu")
        others += conv_instances("forward", 2, torch.float32, "cpu")
        others += conv_instances("forward", 2, torch.float16, "cpu")[:4]
        for instance in others:
            assert not instance.supports(problem)
            with pytest.raises(ValueError, match="does not support"):
                instance.run(problem, *tensors)


def test_only_backward_weight_needs_a_workspace_and_it_is_bounded():
    case = Case.plain(4, 512, 64, 64, (3, 3), (56, 56), padding=1)
    with FakeTensorMode():
        problems = [case.problem(way, case.empty(torch.float16)) for way in DIRECTIONS]
    with tuned_for("sm_90"):
        sizes = [choose_conv_instance(problem).workspace_bytes(problem) for problem in problems]
    assert sizes[:2] == [0, 0]
    assert 4 * 256 * 64 * 9 <= sizes[2] <= 2**26


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("direction", DIRECTIONS)
def test_plain_cpu_tensors_use_the_reference(direction, dtype):
    tensors = [integers(tensor) for tensor in CASE.empty(dtype)]
    bias = integers(torch.empty(6, dtype=dtype)) if direction == "forward" else None
    expected = oracle(CASE, direction, *tensors, bias).to(dtype)
    (instance,) = conv_instances(direction, 2, dtype, "cpu")
    assert instance.name == "reference"
    result = instance.run(CASE.problem(direction, tensors), *tensors, bias)
    assert result is tensors[WRITTEN[direction]]
    assert torch.equal(result, expected)


def test_meta_tensors_give_the_shape():
    x, weight, y = CASE.empty(torch.float16, "meta")
    assert grouped_conv(x, weight, None, *CASE.geometry).shape == y.shape


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"x": torch.empty(2, 6, 6, 7)}, ValueError, "x has 6 channels"),
        ({"x": torch.empty(8, 7)}, ValueError, "with 4 dimensions"),
        ({"x": torch.empty(2, 8, 2, 7)}, ValueError, "on axis 0 the filter spans 3"),
        ({"x": torch.empty(2, 8, 6, 7).double()}, TypeError, "x must be torch.float32 or"),
        ({"weight": torch.empty(6, 4)}, ValueError, "1 to 3 filter axes"),
        ({"weight": torch.empty(5, 4, 3, 2)}, ValueError, "must divide"),
        ({"weight": torch.empty(6, 4, 0, 2)}, ValueError, "empty filter"),
        ({"weight": torch.empty(6, 4, 3, 2).half()}, TypeError, "weight must be torch.float32,"),
        ({"weight": torch.empty(6, 4, 3, 2, device="meta")}, ValueError, "weight is on meta"),
        ({"bias": torch.empty(5)}, ValueError, r"bias must have shape \(6,\)"),
        ({"bias": torch.empty(6).half()}, TypeError, "bias must be"),
        ({"stride": 0}, ValueError, "stride must be at least 1"),
        ({"stride": (1, 1, 1)}, ValueError, "one per axis"),
        ({"dilation": 1.0}, TypeError, "as integers"),
        ({"groups": 0}, ValueError, "groups must be at least 1"),
        ({"padding": (0, (1, -1))}, ValueError, "padding must be at least 0"),
        ({"padding": [(1, 2, 3)]}, ValueError, r"\(before, after\)"),
        ({"padding": "full"}, ValueError, "'same' or 'valid'"),
        ({"padding": "same", "stride": 2}, ValueError, "needs stride 1"),
    ],
)
def test_bad_arguments_are_refused_even_after_a_good_call(change, error, message):
    good = {"x": torch.zeros(2, 8, 6, 7), "weight": torch.zeros(6, 4, 3, 2), "groups": 2}
    grouped_conv(**good, bias=torch.zeros(6))
    with pytest.raises(error, match=message):
        grouped_conv(**{"bias": torch.zeros(6), **good, **change})


def test_instances_refuse_what_does_not_match():
    x, weight, y = CASE.empty(torch.float32)
    problem = CASE.problem("backward_data", (x, weight, y))
    run = choose_conv_instance(problem).run
    for message, call in {
        "direction must be": lambda: conv_instances("backward", 2, torch.float16),
        "rank must be": lambda: conv_instances("forward", 4, torch.float16),
        "y must have shape": lambda: CASE.problem("forward", (x, weight, y[:1])),
        "may overlap": lambda: CASE.problem("forward", (x, weight, y[:1].expand_as(y))),
        "the problem was made for": lambda: run(problem, x.contiguous(), weight, y),
        "the dtype is": lambda: run(problem, x.half(), weight.half(), y.half()),
        "share memory": lambda: run(problem, x, weight, x.as_strided(y.shape, y.stride())),
        "only the forward": lambda: run(problem, x, weight, y, torch.empty(6)),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
