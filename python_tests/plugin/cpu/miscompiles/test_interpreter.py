"""The interpreter allows what a right build gives, and little more."""

import pytest
import torch
import triton
import triton.language as tl

from triton_grf._compat.offline.kernel import Kernel
from triton_grf._cpu.miscompiles.source import SourceLaunch
from triton_grf_passes import parse
from triton_grf_passes.interpreter import execution
from triton_grf_passes.interpreter.bounds import NotInterpreted

pytestmark = pytest.mark.usefixtures("cpu_device")
N = tl.constexpr(32)


@triton.jit
def _affine(scale, shift, next_scale, next_shift):
    return scale * next_scale, shift * next_scale + next_shift


@triton.jit
def compute(x, y, WAY: tl.constexpr):
    """Each program makes a tile of `y` from its tile of `x`."""
    pid, lanes = tl.program_id(0), tl.arange(0, N)
    at = pid * N * N + lanes[:, None] * N + lanes
    tile = tl.load(x + at)
    if WAY == "softmax":
        weights = tl.exp(tile - tl.max(tile, 1)[:, None])
        tile = weights / tl.sum(weights, 1)[:, None]
    elif WAY == "norm":
        centred = tile - tl.sum(tile, 1)[:, None] / N
        tile = centred * tl.rsqrt(tl.sum(centred * centred, 1)[:, None] / N + 1e-5)
    elif WAY == "ieee" or WAY == "tf32":
        tile = tl.dot(tile, tl.trans(tile), input_precision=WAY) + 1
    elif WAY == "bf16":
        tile = tl.dot(tile.to(tl.bfloat16), tile.to(tl.bfloat16)).to(tl.bfloat16)
    elif WAY == "scans":
        tile = tl.associative_scan((tile / 4, tl.cumsum(tile, 0, reverse=True)), 1, _affine)[1]
    elif WAY == "order":
        tile = tl.sort(tile) + tl.argmax(tile, 0)
    elif WAY == "quantised":
        tile = (tile * 20).to(tl.int8) // 3 % 7 + 9
    elif WAY == "math":
        tile = tl.erf(tile) + tl.sin(tile) * tl.log(tl.abs(tile) + 2) + tl.floor(tile)
    elif WAY == "random":
        tile = tl.rand(5, at)
    elif WAY == "divergent":
        for i in range(pid):
            tile += i
        while pid % 3 > 0:
            tile, pid = tile * 2, pid - 1
        if tl.program_id(0) == 1:
            tl.store(y + at, -tile)
            return
    elif WAY == "atomic":
        tl.atomic_add(y + at % (N * N), tile)
        return
    tl.store(y + at, tile)


def expectation(kernel, grid, *arguments):
    """Call it before the launch."""
    compiled = Kernel(kernel.warmup(*arguments, grid=grid))
    module = parse(compiled.source_ir())
    return SourceLaunch(
        module, execution.Kernel(module), (*grid, 1, 1), compiled.arguments(arguments)
    )


ERRORS = dict.fromkeys("softmax norm ieee scans order math random divergent atomic".split(), 2e-3)
ERRORS |= {"tf32": 0.3, "bf16": 0.3, "quantised": 1}


@pytest.mark.parametrize("way", ERRORS)
def test_a_right_launch_passes_and_one_wrong_element_is_found(way):
    x, y = torch.randn(5, 32, 32), torch.zeros(5, 32, 32)
    source = expectation(compute, (5,), x, y, way)
    compute[(5,)](x, y, way)
    assert source.wrong_outputs() == []
    y.view(-1)[77] += ERRORS[way]
    assert [(x.argument, x.element, x.wrong_elements) for x in source.wrong_outputs()] == [
        ("y", 77, 1)
    ]


@triton.jit
def first_half(y, n):
    lanes = tl.arange(0, 64)
    tl.store(y + lanes, lanes, lanes < n)


def test_a_store_that_the_source_does_not_make_is_found():
    y = torch.zeros(64, dtype=torch.int32)
    source = expectation(first_half, (1,), y, 32)
    first_half[(1,)](y, 34)
    assert [(each.element, each.wrong_elements) for each in source.wrong_outputs()] == [(32, 2)]


def test_whole_numbers_sum_exactly():
    x, y = torch.randint(-3, 4, (1, 32, 32)).float(), torch.zeros(1, 32, 32)
    source = expectation(compute, (1,), x, y, "tf32")
    compute[(1,)](x, y, "tf32")
    y.view(-1)[0] += 2.0**-12
    assert [each.allowed for each in source.wrong_outputs()] == [
        ((x[0, 0] @ x[0, 0] + 1).item(),) * 2
    ]


def test_a_large_grid_is_sampled_from_end_to_end():
    x, y = torch.randn(3000, 32, 32), torch.zeros(3000, 32, 32)
    source = expectation(compute, (3000,), x, y, "softmax")
    (untouched,) = source.wrong_outputs()
    assert untouched.element == 0 and 2 * 1024 < untouched.wrong_elements < 1000 * 1024
    y.copy_(x.softmax(2))[-1, -1, -1] = 2
    assert [each.program for each in source.wrong_outputs()] == [(2999, 0, 0)]


@triton.jit
def left_open(x, y, WAY: tl.constexpr):
    lanes = tl.arange(0, 64)
    if WAY == "masked load":
        tl.store(y + lanes, tl.load(x + lanes, lanes < 0))
    elif WAY == "division by zero":
        tl.store(y + lanes, lanes // (tl.load(x) * 0))
    elif WAY == "long shift":
        tl.store(y + lanes, lanes << tl.load(x) + 40)
    elif WAY == "same address":
        tl.store(y + lanes % 2, lanes)
    elif WAY == "false hint":
        tl.store(y + lanes, tl.load(x + tl.max_contiguous(tl.multiple_of(lanes % 3, 4), 4)))
    elif WAY == "false assumption":
        tl.assume(tl.load(x) > 5)
        tl.store(y + lanes, lanes)
    elif WAY == "tie":
        tl.store(y, tl.argmax(lanes % 5, 0, tie_break_left=False))
    elif WAY == "sign of zero":
        zero = tl.load(x).to(tl.float32)
        tl.store(y, tl.maximum(zero, zero * -1).to(tl.int32, bitcast=True))
    elif WAY == "two kinds of atomic":
        tl.atomic_add(y, 1)
        tl.atomic_min(y, 6)
    elif WAY == "ticket":
        tl.store(y + tl.program_id(0), tl.atomic_add(x, 1))


@pytest.mark.parametrize(
    "way",
    [
        *("masked load", "division by zero", "long shift", "same address"),
        *("false hint", "false assumption", "ticket"),
        *("tie", "sign of zero", "two kinds of atomic"),
    ],
)
def test_what_triton_leaves_open_may_be_anything(way):
    x, y = torch.zeros(64, dtype=torch.int32), torch.zeros(64, dtype=torch.int32)
    source = expectation(left_open, (2,), x, y, way)
    x[0], y[: 1 + (way in ("same address", "ticket"))] = 2 * (way == "ticket"), 12345
    assert source.wrong_outputs() == []


@triton.jit
def last_one_stores(count, y):
    if tl.atomic_add(count, 1) == tl.num_programs(0) - 1:
        tl.store(y, tl.program_id(0))


def test_programs_that_depend_on_their_order_are_not_interpreted():
    with pytest.raises(NotInterpreted, match="depends on their order"):
        expectation(last_one_stores, (4,), *torch.zeros(2, 4, dtype=torch.int32))
