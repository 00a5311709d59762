"""The kernels of int8 layers on few rows."""

import contextlib
import traceback

import pytest
import torch

from support.kernel_runs import ON_HARDWARE, recorded_launches
from triton_grf_kernels._backend import backend_of
from triton_grf_kernels._layouts import forget_prepared
from triton_grf_kernels._w8a8 import launches
from triton_grf_kernels._w8a8.problem import Problem, checked_layers
from triton_grf_kernels._w8a8.tiles import tiles_for
from triton_grf_kernels.nn import W8A8Linear


def operands_of(k, widths, dtype):
    smoothing, operands = torch.rand(k) + 0.5, []
    for at, n in enumerate(widths):
        layer = W8A8Linear(torch.randn(n, k), None if at else torch.randn(n).to(dtype), smoothing)
        operands += [layer.state_dict()["weight"], layer.weight_scale, layer.bias]
    return [layer.smooth_scale, *operands]


CASES = [(1104, (37, 16, 70), torch.bfloat16)]
if ON_HARDWARE:
    CASES += [(8192, (4096,), torch.float16), (1001, (5, 130), torch.float32)]


@pytest.mark.parametrize(("k", "widths", "dtype"), CASES)
def test_every_tile_gives_what_the_quantiser_and_a_product_give(device, k, widths, dtype):
    backend, operands = backend_of(device), operands_of(k, widths, dtype)
    there = [None if each is None else each.to(device) for each in operands]
    for tile in tiles_for(backend, 1, k):
        x = torch.randn(max(4, tile.m + 3), k).to(dtype)
        x[1], x[2, -1], x[3, 0] = 0, torch.inf, torch.nan
        wanted = launches.prepare(x, *operands)(x, *operands)
        x = x.to(device)
        problem = Problem(backend, x, there[0], checked_layers(x, *there))
        with recorded_launches() as launched:
            found = [each.cpu() for each in launches.TileRunner(problem, tile)(x, *there)]
        assert len(launched) == (1 if tile.m == 1 else 2)
        rounding = {"rtol": torch.finfo(dtype).eps, "atol": 1e-5}
        torch.testing.assert_close(found, wanted, equal_nan=True, **rounding)


@pytest.mark.parametrize("rows", [1, 5])
def test_a_repeated_call_follows_its_input_and_a_new_layer_at_the_same_address(
    device, monkeypatch, rows
):
    tile = tiles_for(backend_of(device), rows * 4, 1)[0]
    monkeypatch.setattr(launches, "default_tile", lambda own, *_: tile if own.cores > 1 else None)
    k, widths, dtype = CASES[0]
    operands = operands_of(k, widths, dtype)
    there = [None if each is None else each.to(device) for each in operands]
    # On the simulated GPU, a misaligned input would cost another build.
    for offset, n in ((0, 37), (0, 37), (int(ON_HARDWARE), 37), (0, 21), (0, 21)):
        x = torch.randn(rows * k + 1, device=device).to(dtype)[offset:][: rows * k].view(rows, k)
        found, wanted = (
            torch.ops.triton_grf.w8a8_linears(
                x.to(smooth.device), smooth, *[t[:n] for t in rest[:3]], *rest[3:]
            )
            for smooth, *rest in (there, operands)
        )
        rounding = {"rtol": torch.finfo(dtype).eps, "atol": 1e-5}
        torch.testing.assert_close([each.cpu() for each in found], wanted, **rounding)


@torch.no_grad()
def test_layers_of_one_layout_share_a_quick_runner_that_no_other_layout_takes(device, monkeypatch):
    tile = tiles_for(backend_of(device), 1, 1)[0]
    monkeypatch.setattr(launches, "default_tile", lambda own, *_: tile if own.cores > 1 else None)
    forget_prepared()
    k, widths, dtype = CASES[0]
    x = torch.randn(1, k).to(dtype)

    def check(operands):
        there = [None if each is None else each.to(device) for each in operands]
        with recorded_launches() as launched:
            found = torch.ops.triton_grf.w8a8_linears.default(x.to(device), *there)
        wanted = launches.run_layers(x, *operands)
        rounding = {"rtol": torch.finfo(dtype).eps, "atol": 1e-5}
        torch.testing.assert_close([each.cpu() for each in found], wanted, **rounding)
        return len(launched)

    assert [check(operands_of(k, widths, dtype)) for _ in range(3)] == [1, 0, 0]
    operands = operands_of(k, widths, dtype)
    operands[4] = operands[4].T.contiguous().T
    assert check(operands) == 1
    operands[5] = operands[5][:-1]
    with pytest.raises(ValueError, match="weight_scale"):
        check(operands)


def test_a_compiled_graphs_call_skips_the_dispatcher_unless_it_is_watched(monkeypatch):
    def prepare(*arguments):
        dispatched.append("without_gradient" in {frame.name for frame in traceback.extract_stack()})
        return real(*arguments)

    real, dispatched = launches.prepare, []
    monkeypatch.setattr(launches, "prepare", prepare)
    op, operands = torch.ops.triton_grf.w8a8_linear.default, operands_of(32, (8,), torch.float32)
    x = torch.randn(2, 32, requires_grad=True)
    wanted = op(x, *operands)
    for mode in (contextlib.nullcontext(), torch.profiler.profile()):
        with torch.no_grad(), mode:
            assert torch.equal(op(x, *operands), wanted)
    assert dispatched == [True, False, True] and not wanted.requires_grad


@pytest.mark.parametrize("shape", [(32,), (0, 32), (2, 3, 32)])
def test_an_input_may_have_any_rank_and_strides(device, shape):
    layer = W8A8Linear(torch.randn(48, 32), torch.randn(48), torch.ones(32))
    x = torch.randn(*shape, 2)
    wanted = layer(x[..., 0])
    torch.testing.assert_close(layer.to(device)(x.to(device)[..., 0]).cpu(), wanted)
