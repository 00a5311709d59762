"""The vendor's library as an algorithm: where it is the default, and how a caller finds out."""

from unittest import mock

import pytest
import torch

from support.conv_cases import DIRECTIONS, WRITTEN, Case, integers, oracle
from support.matmul_cases import ACTIVATIONS, Fenced, assert_matches, exact, plan_for, whole
from triton_grf_kernels import (
    Epilogue,
    conv_instances,
    grouped_conv,
    grouped_matmul,
    matmul,
    recorded_algorithms,
)
from triton_grf_kernels._backend import backend_of

DENSE = Case.plain(2, 2, 3, 5, (3, 2), (6, 7), stride=(2, 1), padding=1)


@pytest.fixture
def allow_tf32(monkeypatch):
    switches = [torch.backends.cuda.matmul, torch.backends.cudnn, torch.backends.mkldnn]
    if torch.backends.mkldnn.allow_tf32 is None:
        # Only an XPU build of torch stores this setting, and the simulated GPU runs on any build.
        monkeypatch.setattr(type(torch.backends.mkldnn), "allow_tf32", False)
        switches[-1] = type(torch.backends.mkldnn)
    before = [each.allow_tf32 for each in switches]

    def allow(allowed):
        for each in switches:
            each.allow_tf32 = allowed

    allow(False)
    yield allow
    for each, allowed in zip(switches, before, strict=True):
        each.allow_tf32 = allowed


def on_hopper(device):
    return backend_of(device).arch == "sm_90"


def by_vendor(call):
    with recorded_algorithms() as ran:
        call()
    return [name == "vendor" for _, name in ran]


def test_plain_products_and_their_gradients_use_the_library_unless_triton_only(with_vendor):
    a, b = (whole(9, 9, device=with_vendor).requires_grad_() for _ in range(2))
    sizes = torch.tensor([9], dtype=torch.int32, device=with_vendor)
    assert by_vendor(lambda: matmul(a, b, bias=b[0]).sum().backward()) == [True] * 3
    assert by_vendor(lambda: matmul(a, b, triton_only=True).sum().backward()) == [False] * 3
    assert by_vendor(lambda: matmul(a, b, activation="relu")) == [not on_hopper(with_vendor)]
    assert by_vendor(lambda: grouped_matmul(a, b[None], sizes)) == [False]


@pytest.mark.parametrize("epilogue", Epilogue)
@pytest.mark.parametrize(("batch", "alpha", "beta"), [((), 1, 0), ((), 2, 0), ((2,), 0.5, -2)])
def test_the_library_computes_every_epilogue_in_any_layout(
    with_vendor, allow_tf32, epilogue, batch, alpha, beta
):
    kind = {"dtype": torch.float32, "device": with_vendor}
    a, b, bias = whole(*batch, 9, 7, **kind), whole(5, 7, **kind).T, whole(5, **kind)
    c = whole(*batch, 9, 5, **kind)
    d, aux = (Fenced(torch.full_like(c, torch.nan), by_columns=True) for _ in range(2))
    plan = plan_for(a, b, d.view, epilogue, c, alpha=alpha, beta=beta)
    assert plan.default_algorithm.name == "vendor" != plan.triton_algorithm.name
    others = {
        "bias": bias if epilogue.has_bias else None,
        "aux": aux.view if epilogue.has_aux else None,
    }
    plan.execute(a.requires_grad_(), b, d.view, c=c, **others)
    before = alpha * exact(a) @ exact(b) + beta * exact(c) + exact(bias) * epilogue.has_bias
    assert_matches(d.view, ACTIVATIONS[epilogue.activation](before), epilogue.activation)
    assert d.is_intact() and aux.is_intact()
    if epilogue.has_aux:
        assert_matches(aux.view, before)


def test_a_float32_product_stays_exact_and_a_convolution_follows_pytorch(with_vendor, allow_tf32):
    a = torch.randn(9, 9, device=with_vendor)
    x, weight, _ = (integers(each) for each in DENSE.empty(torch.float32, with_vendor))
    for allowed in (False, True, False):
        allow_tf32(allowed)
        ran = by_vendor(lambda: (matmul(a, a), grouped_conv(x, weight, None, *DENSE.geometry)))
        assert ran == [not allowed, True]
        assert by_vendor(lambda: matmul(a, a, tf32=True)) == [allowed or not on_hopper(with_vendor)]


@pytest.mark.parametrize("dtype", [torch.int8, torch.float8_e4m3fn])
@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize(
    "scales", [(None, None), ("tensor",) * 2, ("vector",) * 2, (None, "vector")]
)
@pytest.mark.parametrize("epilogue", [Epilogue.DEFAULT, Epilogue.BIAS_RELU])
def test_the_library_computes_8_bit_layers(with_vendor, dtype, rows, scales, epilogue):
    a, b = (whole(n, 32, dtype=dtype, device=with_vendor) for n in (rows, 48))
    is_integer = dtype == torch.int8 and scales == (None, None)
    kind = {"dtype": torch.int32 if is_integer else torch.bfloat16, "device": with_vendor}
    d, others, answer = torch.empty(rows, 48, **kind), {}, exact(a) @ exact(b).T
    for name, mode, shape in zip(("a_scale", "b_scale"), scales, ((-1, 1), (-1,)), strict=True):
        if mode:
            count = 1 if mode == "tensor" else len(a if name == "a_scale" else b)
            others[name] = 2 ** whole(count, dtype=torch.float32, device=with_vendor)
            answer = answer * exact(others[name]).view(shape)
    if epilogue.has_bias:
        others["bias"] = whole(48, **kind)
        answer = (answer + exact(others["bias"])).relu()
    plan = plan_for(a, b.T, d, epilogue, a_scale=scales[0], b_scale=scales[1])
    (library,) = (one for one in plan.algorithms() if one.name == "vendor")
    assert on_hopper(with_vendor) or plan.default_algorithm is library
    assert by_vendor(lambda: plan.execute(a, b.T, d, algorithm=library, **others)) == [True]
    assert_matches(d, answer)


def test_an_8_bit_product_that_the_library_refuses_goes_to_triton(with_vendor):
    a, b = (whole(24, 32, dtype=torch.int8, device=with_vendor) for _ in range(2))
    d = torch.empty(24, 24, dtype=torch.int32, device=with_vendor)
    plan = plan_for(a, b.T, d)
    (library,) = (one for one in plan.algorithms() if one.name == "vendor")
    with mock.patch.object(torch, "_int_mm", side_effect=RuntimeError("not on this card")) as call:
        for _ in range(2):
            assert by_vendor(lambda: plan.execute(a, b.T, d, algorithm=library)) == [False]
    assert call.call_count == 1
    assert_matches(d, exact(a) @ exact(b).T)


def test_a_repeated_product_with_the_librarys_own_gradient_is_the_same(with_vendor):
    inputs = [
        whole(*shape, device=with_vendor).requires_grad_() for shape in ((2, 5, 9), (7, 9), (7,))
    ]
    x, weight, bias = inputs
    first, again = (matmul(x, weight.T, bias=bias) for _ in range(2))
    torch.testing.assert_close(
        *([y, *torch.autograd.grad(y.sum(), inputs)] for y in (first, again))
    )


def test_a_large_fp8_layer_uses_the_library_on_hopper(gpu, with_vendor):
    if gpu.type != "cuda" or torch.version.hip or torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs an H100")
    a, b = (whole(2048, 64, dtype=torch.float8_e4m3fn, device=gpu) for _ in range(2))
    scales = 2 ** whole(2049, dtype=torch.float32, device=gpu)
    for scale, aligned in (scales[:-1], True), (scales[1:], False):
        with recorded_algorithms() as ran:
            result = matmul(a, b.T, a_scale=scale, b_scale=scale)
        assert (ran[0][1] == "vendor") == aligned
        assert_matches(result, exact(a) @ exact(b).T * exact(scale) * exact(scale)[:, None])


@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
def test_a_convolution_gives_the_same_values_and_layout_either_way(with_vendor, allow_tf32, layout):
    tensors = [integers(each) for each in DENSE.empty(torch.float32, with_vendor)]
    x, weight, gradient = (each.contiguous(memory_format=layout) for each in tensors)
    inputs = x.requires_grad_(), weight.requires_grad_()
    results = []
    for triton_only in (False, True):
        with recorded_algorithms() as ran:
            y = grouped_conv(*inputs, None, *DENSE.geometry, triton_only=triton_only)
            results.append((y, *torch.autograd.grad(y, inputs, gradient)))
        assert [name == "vendor" for _, name in ran] == [not triton_only] * 3
    torch.testing.assert_close(*results, check_stride=True)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_the_library_is_an_instance_for_even_padding(with_vendor, allow_tf32, direction):
    *_, instance = conv_instances(direction, 2, torch.float32, with_vendor)
    tensors = [integers(each) for each in DENSE.empty(torch.float32, with_vendor)]
    expected = oracle(DENSE, direction, *tensors).float()
    instance.run(DENSE.problem(direction, tensors), *tensors)
    torch.testing.assert_close(tensors[WRITTEN[direction]], expected, rtol=0, atol=1e-3)
    uneven = Case.plain(2, 2, 3, 5, (3, 2), (6, 7), padding=(1, (0, 2)))
    problem = uneven.problem(direction, uneven.empty(torch.float32, with_vendor))
    assert (instance.name, instance.supports(problem)) == ("vendor", False)
