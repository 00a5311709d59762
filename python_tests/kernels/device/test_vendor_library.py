"""The vendor's library as an algorithm: where it is the default, and how a caller finds out."""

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


def by_vendor(call):
    with recorded_algorithms() as ran:
        call()
    return [name == "vendor" for _, name in ran]


def test_plain_products_and_their_gradients_use_the_library_unless_triton_only(with_vendor):
    a, b = (whole(9, 9, device=with_vendor).requires_grad_() for _ in range(2))
    sizes = torch.tensor([9], dtype=torch.int32, device=with_vendor)
    assert by_vendor(lambda: matmul(a, b, bias=b[0]).sum().backward()) == [True] * 3
    assert by_vendor(lambda: matmul(a, b, triton_only=True).sum().backward()) == [False] * 3
    assert by_vendor(lambda: matmul(a, b, activation="relu")) == [False]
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


def test_float32_stays_exact_whatever_pytorch_is_allowed(with_vendor, allow_tf32):
    a = torch.randn(9, 9, device=with_vendor)
    x, weight, _ = (integers(each) for each in DENSE.empty(torch.float32, with_vendor))
    for allowed in (False, True, False):
        allow_tf32(allowed)
        ran = by_vendor(lambda: (matmul(a, a), grouped_conv(x, weight, None, *DENSE.geometry)))
        assert ran == [not allowed] * 2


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
