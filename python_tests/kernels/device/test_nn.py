"""The kernel set put into models."""

import contextlib
import copy
import functools
import itertools
import math
import runpy
from pathlib import Path
from unittest import mock

import pytest
import torch
from torch import nn

from support.kernel_runs import ON_HARDWARE, captured
from triton_grf_kernels import recorded_algorithms
from triton_grf_kernels._conv import eager
from triton_grf_kernels._launch import Launch
from triton_grf_kernels._layouts import forget_prepared
from triton_grf_kernels.nn import W8A8Linear, smooth_and_quantize, swap_grouped_convs

MOE_EXAMPLE = str(Path(__file__).parents[3] / "examples" / "moe_w8a8.py")


class Conv1D(nn.Module):
    """A linear layer with a transposed weight, as in Transformers' GPT-2."""

    def __init__(self, nf, nx):
        super().__init__()
        self.nf = nf
        self.weight = nn.Parameter(torch.randn(nx, nf) / 6)
        self.bias = nn.Parameter(torch.randn(nf))

    def forward(self, x):
        return x @ self.weight + self.bias


def mlp(device):
    return nn.Sequential(nn.Linear(32, 48), nn.Dropout(), nn.ReLU(), Conv1D(24, 48)).to(device)


def error(found, wanted):
    return ((found.float() - wanted).norm() / wanted.norm()).item()


@pytest.mark.filterwarnings("ignore:smooth_and_quantize")
def test_smoothing_reduces_the_error_from_an_outlier_channel(either):
    model, x = mlp(either).eval(), torch.randn(3, 20, 32, device=either)
    x[..., 5] *= 200
    model[0].weight.data[:, 5] /= 200
    smoothed, plain = (
        smooth_and_quantize(copy.deepcopy(model), [x], alpha, max_error=math.inf)
        for alpha in (0.5, None)
    )
    assert [type(layer) is W8A8Linear for layer in smoothed] == [True, False, False, True]
    assert error(smoothed(x), model(x)) < 0.01 < 0.05 < error(plain(x), model(x))


def test_layers_survive_casts_state_dict_and_torch_compile(device):
    x = torch.randn(2, 5, 32, device=device)
    model = smooth_and_quantize(mlp(device), [(x,), {"input": 2 * x}])
    assert model.training
    wanted = model.eval()(x)
    other = smooth_and_quantize(mlp(device), [x + 1]).eval()
    other.load_state_dict(model.state_dict())
    assert torch.equal(other(x), wanted)
    backend = "inductor" if ON_HARDWARE else "aot_eager"
    assert torch.equal(torch.compile(other, fullgraph=True, backend=backend)(x), wanted)
    other.half().to("cpu", torch.bfloat16).to(device)
    assert torch.equal(other[0].smooth_scale, model[0].smooth_scale)
    found = other(x.bfloat16())
    assert found.dtype == torch.bfloat16 and error(found, wanted) < 0.02


@pytest.mark.parametrize("rows", [1, 48, 700])
def test_launches_that_overlap_still_see_each_others_results(gpu, rows):
    x = torch.randn(rows, 1024, device=gpu, dtype=torch.bfloat16)
    layers = nn.Sequential(*(nn.Linear(1024, 1024) for _ in range(12))).to(x)
    replay, result = captured(gpu, functools.partial(smooth_and_quantize(layers, [x]), x))
    for _ in range(10):
        wanted = x.normal_()
        replay()
        eager = layers(x)
        for layer in layers:
            wanted = layer(wanted.cpu().to(gpu))
        assert torch.equal(result, wanted) and torch.equal(eager, wanted)


def test_a_layer_follows_autocast_and_refuses_a_wrong_width_or_float_weights(either):
    x, floats = torch.randn(2, 32, device=either), nn.Linear(32, 8).to(either)
    layer = smooth_and_quantize(floats, [x])
    with torch.autocast(either.type, torch.bfloat16):
        assert layer(x).dtype == torch.bfloat16
    with pytest.raises(ValueError, match=r"must be \[..., 32\], not \(2, 31\)"):
        layer(x[:, :31])
    with pytest.raises(TypeError, match="load float weights before"):
        layer.load_state_dict(floats.state_dict(), strict=False)
    assert error(layer(x), floats(x)) < 0.02


@pytest.mark.parametrize("default", [torch.float16, torch.bfloat16, torch.float64])
def test_pytorchs_default_dtype_changes_nothing(either, default):
    model, x = mlp(either).eval(), torch.randn(3, 20, 32, device=either)
    wanted = smooth_and_quantize(copy.deepcopy(model), [x])(x)
    torch.set_default_dtype(default)
    try:
        assert torch.equal(smooth_and_quantize(model, [x])(x), wanted)
    finally:
        torch.set_default_dtype(torch.float32)


def test_tied_unreached_and_repeated_layers(either):
    shared = nn.Linear(8, 8)
    model = nn.Sequential(nn.Embedding(8, 8), shared, shared, nn.Linear(8, 8, bias=False))
    model[3].weight, model[0].spare = model[0].weight, nn.Linear(8, 8)
    smooth_and_quantize(model.to(either), [torch.arange(8, device=either)])
    assert type(model[1]) is W8A8Linear and model[1] is model[2]
    assert type(model[3]) is type(model[0].spare) is nn.Linear
    assert type(smooth_and_quantize(nn.Linear(8, 8), [torch.zeros(1, 8)])) is W8A8Linear


def test_pytorchs_encoder_calls_the_new_layers(either):
    layer = nn.TransformerEncoderLayer(32, 2, 48, batch_first=True)
    model, x = nn.TransformerEncoder(layer, 1).to(either).eval(), torch.randn(2, 5, 32).to(either)
    with torch.no_grad():
        wanted = model(x)
        smooth_and_quantize(model, [x])
        with recorded_algorithms() as ran:
            assert error(model(x), wanted) < 0.02
    assert len(ran) == 2


@pytest.mark.parametrize(
    ("batches", "alpha", "kind", "words"),
    [
        ([], 0.5, ValueError, "no batch reached"),
        (torch.ones(2, 32), 0.5, TypeError, "put it in a list"),
        ([torch.ones(2, 32)], 1.5, ValueError, "alpha must be from 0 to 1"),
        ([torch.full((2, 32), torch.inf)], 0.5, ValueError, "layer '0' got NaN or infinity"),
        ([torch.ones(2, 31)], 0.5, RuntimeError, "cannot be multiplied"),
    ],
)
def test_bad_calibration_leaves_the_model_as_it_was(batches, alpha, kind, words):
    model = mlp("cpu")
    with pytest.raises(kind, match=words):
        smooth_and_quantize(model, batches, alpha)
    assert type(model[0]) is nn.Linear and model[0].training and not model[0]._forward_pre_hooks


def test_swapped_convolutions_keep_their_parameters_and_results(device):
    model = nn.Sequential(
        nn.Conv2d(10, 6, (3, 2), (2, 1), groups=2),
        nn.Conv2d(6, 6, 1),
        nn.Conv2d(6, 6, 3, padding=1, groups=2, padding_mode="reflect"),
    )
    original, x = copy.deepcopy(model), torch.randn(2, 10, 6, 7)
    parameters = list(model.to(device).parameters())
    assert swap_grouped_convs(model, triton_only=True) is model
    assert list(map(id, model.parameters())) == list(map(id, parameters))
    with recorded_algorithms() as ran:
        copy.deepcopy(model)(x.to(device))
        model(x.to(device)).sum().backward()
    original(x).sum().backward()
    assert [op for op, _ in ran] == ["grouped_conv"] * 2 + ["grouped_conv_backward_weight"]
    found, wanted = ([p.grad.cpu() for p in each.parameters()] for each in (model, original))
    torch.testing.assert_close(found, wanted, rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("triton_only", [False, True])
def test_a_swapped_convolution_gives_pytorchs_strides(with_vendor, rank, triton_only):
    kind = getattr(nn, f"Conv{rank}d")
    for groups, size, x_last, weight_last in itertools.product(
        (2, 8), (1, 5), *[(False, True)] * 2
    ):
        stock = kind(8, 8, 3, padding=1, groups=groups).to(with_vendor).requires_grad_(False)
        if weight_last:
            stock.weight.data = stock.weight.movedim(1, -1).contiguous().movedim(-1, 1)
        x = torch.randn(2, *[size] * rank, 8, device=with_vendor).movedim(-1, 1)
        x = x if x_last else x.contiguous()
        ours = swap_grouped_convs(copy.deepcopy(stock), triton_only=triton_only)
        # The strides are settled before any launch, and each layout would cost a build.
        with contextlib.nullcontext() if ON_HARDWARE else mock.patch.object(Launch, "__call__"):
            for each in (x, x[0]):
                found, wanted = ours(each), stock(each)
                assert found.stride() == wanted.stride(), (groups, size, x_last, weight_last)
                if ON_HARDWARE:
                    torch.testing.assert_close(found, wanted, rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("host_cost_us", [-1, math.inf])
def test_a_swapped_convolution_trains_alike_by_its_own_gradient_or_pytorchs(
    with_vendor, monkeypatch, host_cost_us
):
    monkeypatch.setattr(eager, "_HOST_COST_US", host_cost_us)
    forget_prepared()
    stock = nn.Conv2d(8, 8, 3, (2, 1), 1, groups=8).to(with_vendor)
    ours, x = swap_grouped_convs(copy.deepcopy(stock)), torch.randn(2, 8, 6, 7, device=with_vendor)

    def step(layer):
        y = layer(x.requires_grad_())
        return [y, *torch.autograd.grad(y.square().sum(), [x, *layer.parameters()])]

    step(ours)
    found = step(ours)
    assert ("GroupedConv" in found[0].grad_fn.name()) == (host_cost_us < 0)
    torch.testing.assert_close(found, step(stock), rtol=1e-2, atol=1e-2)


def test_a_compiled_swapped_convolution_gives_pytorchs_strides(device):
    stock = nn.Sequential(nn.Conv2d(10, 6, (3, 2), (2, 1), groups=2))
    stock, x = (
        stock.to(device, memory_format=torch.channels_last),
        torch.randn(2, 10, 6, 7).to(device),
    )
    backend = "inductor" if ON_HARDWARE else "aot_eager"
    ours = torch.compile(swap_grouped_convs(copy.deepcopy(stock)), fullgraph=True, backend=backend)
    torch.testing.assert_close(ours(x), stock(x), rtol=1e-2, atol=1e-2, check_stride=True)


def test_the_moe_example_is_right(device, capsys):
    runpy.run_path(MOE_EXAMPLE, run_name="__main__")
    assert "relative error against float32: 0.0" in capsys.readouterr().out


def test_the_moe_example_never_waits_for_the_device(gpu):
    example = runpy.run_path(MOE_EXAMPLE)
    x, gates = torch.randn(24, 64, device=gpu), torch.rand(24, 2, device=gpu)
    ids = torch.randint(4, (24, 2), device=gpu)
    layer = example["quantise"](torch.randn(4, 64, 64, device=gpu), torch.ones(4, 64, device=gpu))
    replay, result = captured(gpu, lambda: example["moe"](x, ids, gates, layer, layer))
    ids.random_(4)
    replay()
    assert torch.equal(result, example["moe"](x, ids, gates, layer, layer))


class TwoOfOneInput(nn.Module):
    def __init__(self, loud_channel, between=lambda h: None):
        super().__init__()
        self.q, self.k, self.between = nn.Linear(32, 32), nn.Linear(32, 32), between
        self.register_buffer("gains", 1 + 39 * (torch.arange(32) == loud_channel).float())

    def forward(self, x):
        first = self.q(h := x * self.gains)
        self.between(h)
        return x + 0.01 * (first + self.k(h))


@torch.no_grad()
def test_layers_share_no_input_that_is_written_behind_torchs_back():
    model, x = TwoOfOneInput(3, lambda h: h.data.neg_()), torch.randn(16, 32)
    wanted = model(x) - x
    assert error(smooth_and_quantize(model, [x])(x) - x, wanted) < 0.05


@pytest.mark.parametrize("buffer", ["bias", "weight_scale", "smooth_scale"])
@torch.no_grad()
def test_a_write_to_a_layers_buffer_is_seen_by_those_that_share_its_input(buffer):
    x = torch.randn(16, 32)
    model = smooth_and_quantize(TwoOfOneInput(3), [x])
    assert model.q._followers == (model.k,)
    if buffer == "smooth_scale":
        model.k.smooth_scale.mul_(2)
    model.q(x)
    if buffer != "smooth_scale":
        getattr(model.k, buffer).mul_(2)
    assert torch.equal(model.k(x), model.k(x.clone()))


@torch.no_grad()
def test_blocks_with_other_factors_are_compiled_once():
    x, graphs = torch.randn(16, 32), []
    model = smooth_and_quantize(
        nn.Sequential(*map(TwoOfOneInput, range(3))), [x], quantize_head=True
    )
    assert len(model.w8a8_report.smoothed) > 2

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    for block in model:
        block.compile(backend=backend, fullgraph=True)
    model(x)
    assert len(graphs) == 1
