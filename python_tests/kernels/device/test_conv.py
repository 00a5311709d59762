"""`grouped_conv` as a PyTorch op."""

import itertools

import numpy
import pytest
import torch
from torch.nn import functional

from support.conv_cases import DTYPES, Case, integers
from support.kernel_runs import ON_HARDWARE, captured, recorded_launches
from triton_grf_kernels import grouped_conv

CONVS = {3: functional.conv1d, 4: functional.conv2d, 5: functional.conv3d}
# One fp32 instance serves nearly all of this file, which keeps builds few.
SMALL = Case.plain(2, 2, 3, 5, (3, 2), (6, 7), stride=(2, 1), padding=(1, (0, 2)))


def _inputs(case, device, dtype=torch.float32):
    x, weight, _ = case.empty(dtype, device)
    bias = torch.empty(weight.shape[0], dtype=dtype, device=device)
    return [tensor.normal_().requires_grad_() for tensor in (x, weight, bias)]


def _pytorch(x, weight, bias, stride, padding, dilation, groups):
    x = functional.pad(x, [pad for pair in reversed(padding) for pad in pair])
    return CONVS[weight.ndim](x, weight, bias, stride, 0, dilation, groups)


def _in_float64(tensors):
    return [tensor.detach().cpu().double().requires_grad_() for tensor in tensors]


def _assert_close(results, expected):
    """To within the result's own rounding, which neither TF32 nor 16-bit sums would be."""
    for result, exact in zip(results, expected, strict=True):
        torch.testing.assert_close(
            result.cpu().double(),
            exact,
            rtol=torch.finfo(result.dtype).eps,
            atol=4e-6 * exact.abs().max().item(),
        )


def _check_with_gradients(case, inputs, conv=grouped_conv):
    exact_inputs = _in_float64(inputs)
    y, exact = conv(*inputs, *case.geometry), _pytorch(*exact_inputs, *case.geometry)
    gradient = torch.randn(y.shape).to(y)
    _assert_close(
        [y, *torch.autograd.grad(y, inputs, gradient)],
        [exact, *torch.autograd.grad(exact, exact_inputs, gradient.cpu().double())],
    )
    return y


@pytest.mark.parametrize(
    "case",
    [
        Case.plain(3, 2, 5, 3, (4,), (23,), stride=3, dilation=2, padding=((5, 1),)),
        SMALL,
        Case.plain(1, 1, 35, 41, (2, 3, 1), (4, 5, 3), stride=(1, 2, 5), dilation=(2, 1, 1)),
        Case.plain(1, 1, 3, 3, (1, 1), (1, 1)),
        pytest.param(Case.plain(2, 1, 3, 3, (2, 2), (9, 8), stride=9), id="mostly-skipped"),
        pytest.param(Case.plain(19, 2, 1, 1, (3,), (21,), padding=((2, 0),)), id="causal"),
    ],
)
def test_values_and_gradients_match_pytorch(case, device):
    _check_with_gradients(case, _inputs(case, device))


LAYERS = [
    Case.plain(32, 4, 4, 4, (3, 3), (56, 56), padding=1),
    Case.plain(32, 8, 32, 32, (3, 3), (7, 7), padding=1),
    Case.plain(96, 4, 1, 1, (7, 7), (14, 14), padding=3),
    Case.plain(32, 4, 8, 8, (3, 3), (28, 28), stride=2, padding=1),
    Case.plain(1, 2, 256, 128, (3, 3), (14, 14), stride=2, padding=1),
    Case.plain(96, 4, 1, 1, (3, 3), (28, 28), stride=2, padding=1),
    Case.plain(4, 2, 64, 64, (3, 3), (28, 28), padding=1),
    Case.plain(1, 2, 64, 3, (7, 7), (64, 64), stride=2, padding=3),
]


@pytest.mark.parametrize(
    ("case", "dtype"),
    # Building is slow on the CPU device, so there the dtypes take turns.
    list(itertools.product(LAYERS, DTYPES))
    if ON_HARDWARE
    else list(zip(LAYERS, itertools.cycle((DTYPES[1], DTYPES[0], DTYPES[2])))),
)
def test_layers_of_real_networks(case, dtype, device):
    _check_with_gradients(case, _inputs(case, device, dtype))


@pytest.mark.parametrize(
    ("case", "kernels"),
    [
        (Case.plain(5, 3, 1, 1, (3, 3), (17, 18), stride=2, padding=1), {"conv_patch"}),
        (Case.plain(5, 9, 1, 1, (4,), (300,), padding=((3, 0),)), {"conv_patch"}),
        (Case.plain(7, 5, 3, 3, (1, 1), (25, 26)), {"conv_general", "conv_transpose_copy"}),
    ],
)
def test_channels_first_is_read_in_place_or_copied_by_a_kernel(case, kernels, device):
    inputs = [each.detach().contiguous().requires_grad_() for each in _inputs(case, device)]
    with recorded_launches() as launches:
        assert grouped_conv(*inputs, *case.geometry).is_contiguous()
    assert {launch.kernel.__name__ for launch in launches} == kernels
    _check_with_gradients(case, inputs)


def test_channels_last_is_read_in_place_and_other_layouts_give_contiguous_results(device):
    x, weight, bias = _inputs(SMALL, device)
    host_only = [torch.profiler.ProfilerActivity.CPU]
    with torch.no_grad(), torch.profiler.profile(activities=host_only) as profile:
        y = grouped_conv(x, weight, bias, *SMALL.geometry)
    assert "aten::copy_" not in {event.name for event in profile.events()}
    assert y.is_contiguous(memory_format=torch.channels_last)

    strided_bias = torch.stack([bias, bias], 1)[:, 0]
    for other in (x.contiguous(), x.mT.contiguous().mT, x[:1, :1].expand_as(x)):
        y = _check_with_gradients(SMALL, [other, weight.contiguous(), strided_bias])
        assert y.is_contiguous()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"padding": "same", "dilation": 3},
        {"padding": "valid"},
        {"stride": (2,), "padding": numpy.int64(2)},
    ],
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_arguments_are_spelled_as_in_pytorch(options, device):
    x, weight, _ = (integers(tensor) for tensor in SMALL.empty(torch.float32, device))
    for batch in (x, x[0]):
        expected = functional.conv2d(batch.cpu(), weight.cpu(), groups=2, **options)
        assert torch.equal(grouped_conv(batch, weight, groups=2, **options).cpu(), expected)


def test_second_derivatives(device):
    def penalty_gradients(conv, inputs):
        loss = conv(*inputs, *SMALL.geometry).square().sum()
        first = torch.autograd.grad(loss, inputs, create_graph=True)
        return torch.autograd.grad(sum(gradient.square().sum() for gradient in first), inputs)

    inputs = _inputs(SMALL, device)
    expected = penalty_gradients(_pytorch, _in_float64(inputs))
    _assert_close(penalty_gradients(grouped_conv, inputs), expected)


def test_autocast_lowers_the_precision_as_it_does_for_pytorch(device):
    x, weight, _ = (integers(tensor) for tensor in SMALL.empty(torch.float32, device))
    with torch.autocast(device.type, torch.float16):
        y = grouped_conv(x, weight, None, *SMALL.geometry)
    assert y.dtype == torch.float16
    assert torch.equal(y.cpu(), _pytorch(x.cpu(), weight.cpu(), None, *SMALL.geometry).half())


@pytest.mark.parametrize(
    ("x_shape", "weight_shape", "y_shape"),
    [
        ((0, 4, 5), (6, 2, 3), (0, 6, 3)),
        ((2, 4, 0), (6, 2, 3), (2, 6, 0)),
        ((2, 4, 5), (0, 2, 3), (2, 0, 3)),
        ((2, 0, 5), (6, 0, 3), (2, 6, 3)),
    ],
)
def test_empty_tensors_launch_nothing(x_shape, weight_shape, y_shape, device):
    shapes = x_shape, weight_shape, weight_shape[:1]
    x, weight, bias = (torch.randn(s, device=device, requires_grad=True) for s in shapes)
    with recorded_launches() as launches:
        y = grouped_conv(x, weight, bias, groups=2)
        y.sum().backward()
    assert not launches
    assert torch.equal(y, bias[:, None].expand(y_shape))
    assert not x.grad.any()
    assert not weight.grad.any()


def test_opcheck(device):
    x, weight, bias = _inputs(SMALL, device)
    y = torch.randn(SMALL.shapes[2], device=device, requires_grad=True)
    geometry = [2, 1], [1, 1, 0, 2], [1, 1], 2
    ops = torch.ops.triton_grf
    torch.library.opcheck(ops.grouped_conv, (x, weight, bias, *geometry))
    torch.library.opcheck(ops.grouped_conv_backward_data, (y, weight, x.shape, *geometry))
    torch.library.opcheck(ops.grouped_conv_backward_weight, (x, y, weight.shape, *geometry))


def test_one_compiled_graph_serves_every_size(device):
    backend = "inductor" if ON_HARDWARE else "aot_eager"
    compiled = torch.compile(grouped_conv, fullgraph=True, backend=backend)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for batch, size in ((4, (9, 11)), (7, (13, 8))):
            case = Case.plain(2, batch, 3, 5, (3, 2), size, SMALL.stride, 1, SMALL.padding)
            inputs = _inputs(case, device)
            for dim in (0, 2, 3):
                torch._dynamo.mark_dynamic(inputs[0], dim)
            _check_with_gradients(case, inputs, compiled)


def test_graph_replay_with_changing_inputs(gpu):
    x, weight, gradient = SMALL.empty(torch.float32, gpu)
    geometry = [2, 1], [1, 1, 0, 2], [1, 1], 2
    ops = torch.ops.triton_grf

    def step():
        return (
            grouped_conv(x, weight, None, *SMALL.geometry),
            ops.grouped_conv_backward_data(gradient, weight, x.shape, *geometry),
            ops.grouped_conv_backward_weight(x, gradient, weight.shape, *geometry),
        )

    replay, outputs = captured(gpu, step)
    for _ in range(2):
        for tensor in (x, weight, gradient):
            tensor.normal_()
        replay()
        for output, expected in zip(outputs, step(), strict=True):
            assert torch.equal(output, expected)
