"""Every instance against the oracle. Integer data makes the comparison exact."""

import dataclasses
import random

import pytest
import torch

from support.conv_cases import (
    DIRECTIONS,
    DTYPES,
    WRITTEN,
    Case,
    case_for,
    guarded,
    integers,
    oracle,
)
from support.kernel_runs import ON_HARDWARE, recorded_launches
from triton_grf_kernels import choose_conv_instance, conv_instances
from triton_grf_kernels._conv import problem as problem_module
from triton_grf_kernels._conv.tiles import Tile

SLIDING = ("depthwise", "slide", "patch", "strided")


def _sampled(instance):
    """Building is slow on the CPU device, so there each name runs in one dtype."""
    return instance.dtype == (torch.float16 if instance.index_bits == 32 else torch.bfloat16)


INSTANCES = [
    instance
    for dtype in DTYPES
    for direction in DIRECTIONS
    for instance in conv_instances(direction, 2, dtype)
    if instance.name != "vendor" and (ON_HARDWARE or _sampled(instance))
]
if not ON_HARDWARE:
    # This tile spills on Intel's GPUs in backward-data, but the CPU device can check the kernel.
    _STRIDED = Tile("strided", 32, 16, 16, 4)
    INSTANCES += [
        dataclasses.replace(one, name=f"{_STRIDED.name}_i32", _tile=_STRIDED)
        for one in INSTANCES
        if (one.name, one.direction) == ("slide_32x16_i32", "backward_data")
    ]


def _label(instance):
    return f"{instance.direction}-{instance.name}-{str(instance.dtype).removeprefix('torch.')}"


def _each(keep=lambda instance: True):
    return pytest.mark.parametrize("instance", list(filter(keep, INSTANCES)), ids=_label)


def _of_rank(instance, rank):
    if rank == instance.rank:
        return instance
    listed = conv_instances(instance.direction, rank, instance.dtype)
    return next(other for other in listed if other.name == instance.name)


def _guarded_tensors(case, dtype, device):
    pairs = [guarded(shape, dtype, device, dense=i == 1) for i, shape in enumerate(case.shapes)]
    return [view for view, _ in pairs], [buffer for _, buffer in pairs]


def _check(instance, case, tensors, bias=None):
    expected = oracle(case, instance.direction, *(t.cpu() for t in tensors), bias)
    tensors[WRITTEN[instance.direction]].fill_(torch.nan)
    bias = None if bias is None else bias.to(tensors[0].device)
    result = instance.run(case.problem(instance.direction, tensors), *tensors, bias)
    torch.testing.assert_close(
        result.cpu(), expected.to(instance.dtype), rtol=0, atol=0, equal_nan=True
    )


@_each()
def test_awkward_problems_with_nan_around_every_buffer(instance, device):
    rng = random.Random(_label(instance))
    ranks = (1, 2, 3)
    if instance.name.startswith(SLIDING):
        ranks = (1, 2, 2) if ON_HARDWARE else (2, 2)
    for attempt, rank in enumerate(ranks * 3):
        ranked = _of_rank(instance, rank)
        case = case_for(ranked, rng)
        tensors, buffers = _guarded_tensors(case, instance.dtype, device)
        guards = [buffer.isnan() for buffer in buffers]
        bias = None
        if instance.direction == "forward" and attempt % 2:
            bias = integers(torch.empty(case.groups * case.outs, dtype=instance.dtype))
        _check(ranked, case, tensors, bias)
        for buffer, guard in zip(buffers, guards, strict=True):
            assert torch.equal(buffer.isnan(), guard), case


@_each(lambda instance: instance.index_bits == 32 and instance.name.startswith(SLIDING))
def test_sliding_over_many_strips_of_rows_and_columns(instance, device):
    case = case_for(instance, random.Random(0))
    for batch, size in ((1, (61, 9)), (2, (3, 150))):
        case = dataclasses.replace(case, batch=batch, size=size)
        _check(instance, case, _guarded_tensors(case, instance.dtype, device)[0])


@_each(
    lambda instance: (
        instance.index_bits == 32
        and instance.name.startswith(("depthwise", "patch"))
        and not instance._tile.only_1d
    )
)
def test_dilated_depthwise_layers(instance, device):
    rng = random.Random(_label(instance))
    problems = [((3, 2), (41, 23)), ((2, 5), (27, 58)), ((6, 6), (82, 70))]
    if ON_HARDWARE:
        problems += [((1, 3), (9, 10)), ((3, 1), (7, 7)), ((64, 2), (130, 300))]
    for dilation, size in problems:
        padding = tuple((rng.randint(0, 2 * gap + 1), rng.randint(0, gap)) for gap in dilation)
        case = Case(instance._tile.outs + 3, 2, 1, 1, (3, 3), size, (1, 1), dilation, padding)
        tensors, buffers = _guarded_tensors(case, instance.dtype, device)
        tensors[2].clamp_(-1, 1)
        guards = [buffer.isnan() for buffer in buffers]
        _check(instance, case, tensors)
        assert all(map(torch.equal, (buffer.isnan() for buffer in buffers), guards)), case


@_each(lambda instance: instance.index_bits == 32 and instance.name.startswith("block"))
def test_blocks_along_each_axis_and_a_misaligned_address(instance, device):
    case = case_for(instance, random.Random(1))
    for batch, size in ((70, (5, 6)), (1, (150, 5)), (1, (5, 150))):
        case = dataclasses.replace(case, batch=batch, size=size)
        tensors = _guarded_tensors(case, instance.dtype, device)[0]
        with recorded_launches() as launches:
            _check(instance, case, tensors)
        assert launches[0].kernel.__name__.startswith("conv_blocks")
        assert launches[0].fixed["src_l"] > 64
    x = tensors[0]
    tensors[0] = integers(x.as_strided(x.shape, x.stride(), x.storage_offset() + 8))
    with recorded_launches() as launches:
        _check(instance, case, tensors)
    assert launches[0].kernel.__name__.startswith("conv_general")


@_each(lambda instance: instance.index_bits == 32)
@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
def test_a_non_finite_value_stays_in_its_group(instance, poison, device):
    cases = (case_for(instance, random.Random(seed)) for seed in range(1000))
    # A larger stride could step over the poisoned pixels, except in the kernels made for it.
    longest = 2 if instance.name.startswith(SLIDING) else 1
    case = next(case for case in cases if case.groups > 1 and max(case.stride) <= longest)
    tensors, _ = _guarded_tensors(case, instance.dtype, device)
    backward = instance.direction == "backward_data"
    poisoned = tensors[2 if backward else 0]
    poisoned[0, 0] = poison
    operands = [tensor.cpu() for tensor in tensors]
    expected = oracle(case, instance.direction, *operands).to(instance.dtype)
    result = instance.run(case.problem(instance.direction, tensors), *tensors).cpu()

    if instance.direction != "backward_weight":
        result, expected = result.transpose(0, 1), expected.transpose(0, 1)
    own = case.ins if backward else case.outs
    assert not result[:own].isfinite().all()
    assert torch.equal(result[own:], expected[own:])
    if instance.direction != "backward_weight":
        torch.testing.assert_close(result, expected, rtol=0, atol=0, equal_nan=True)


@_each(lambda instance: instance.index_bits == 64)
@pytest.mark.parametrize("axis", [0, 2])
def test_strided_views_that_reach_past_2_to_the_31(instance, axis, device):
    case = dataclasses.replace(case_for(instance, random.Random(2)), batch=3)
    tensors, _ = _guarded_tensors(case, instance.dtype, device)
    # On the CPU, only the pages that the views touch are ever backed by memory.
    storage = torch.empty(2**31 + 2**28, dtype=instance.dtype, device=device)
    for i, offset in ((0, 0), (2, 2**22)):
        strides = list(tensors[i].stride())
        strides[axis] = ((2**31 + 2**27) // (tensors[i].shape[axis] - 1)) & -(2**23)
        tensors[i] = storage.as_strided(tensors[i].shape, strides, offset).copy_(tensors[i])
    problem = case.problem(instance.direction, tensors)
    assert problem.largest_offset > 2**31
    assert choose_conv_instance(problem).index_bits == 64
    _check(instance, case, tensors)


@_each(lambda instance: instance.index_bits == 64 and (ON_HARDWARE or "direct" in instance.name))
def test_pixels_numbered_in_64_bits(instance, device, monkeypatch):
    monkeypatch.setattr(problem_module, "_LARGEST_COUNT", 0)
    case = case_for(instance, random.Random(3))
    tensors = _guarded_tensors(case, instance.dtype, device)[0]
    if instance.name.startswith("block"):
        assert not instance.supports(case.problem(instance.direction, tensors))
        return
    with recorded_launches() as launches:
        _check(instance, case, tensors)
    assert all(launch.fixed["HUGE"] for launch in launches)


@_each(lambda instance: instance.name.endswith("v1_i32") and instance.dtype == torch.float16)
def test_scalar_instances_take_channels_first_tensors_in_place(instance, device):
    case = Case.plain(2, 2, 3, 4, (2, 3), (5, 7), stride=2, padding=1)
    tensors = [integers(torch.empty(s, dtype=instance.dtype, device=device)) for s in case.shapes]
    _check(instance, case, tensors)


def test_the_caller_can_time_the_instances_that_support_a_problem(device):
    listed = conv_instances("forward", 3, torch.float16, device)
    case = Case.plain(2, 1, 3, 5, (2, 2, 2), (3, 4, 5))
    tensors = [integers(tensor) for tensor in case.empty(torch.float16, device)]
    problem = case.problem("forward", tensors)
    usable = [one for one in listed if one.supports(problem) and one.index_bits == 32]
    times = {one: one.time_us(problem, *tensors, repeats=1) for one in usable}
    assert choose_conv_instance(problem) in times
    assert min(times.values()) > 0
    _check(min(times, key=times.get), case, tensors)
