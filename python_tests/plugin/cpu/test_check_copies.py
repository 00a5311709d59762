"""`run --check`: a warp's copy of a small tensor races only if that warp uses it."""

import pytest
import torch
import triton
import triton.language as tl

from support.releases import shape_under_test

pytestmark = pytest.mark.usefixtures("found")


@pytest.mark.parametrize(("width", "kinds"), [(32, set()), (128, {"warp-race"})])
def test_a_warps_copy_matters_only_if_it_reaches_results_of_that_warp(width, kinds, found):
    @triton.jit
    def rescale(row, out, WIDTH: tl.constexpr):
        values = tl.load(row + tl.arange(0, 32))
        top = tl.max(values)
        tl.store(row + tl.arange(0, 32), values / top)
        tl.store(out + tl.arange(0, WIDTH), tl.arange(0, WIDTH) * top)

    rescale[(1,)](torch.arange(1.0, 33), torch.zeros(width), width)
    assert {each.kind for each in found} == kinds


@triton.jit(noinline=True)
def called(value, counter):
    return value + 1


@triton.jit(noinline=True)
def loaded_by_the_callee(value, counter):
    # LLVM would move a load from the bare argument into the caller.
    return tl.load(counter + tl.program_id(0)) + 1


@triton.jit
def returned_early(value, counter):
    if tl.program_id(0) == 0:
        tl.store(counter + 1, 1)
        return value + 1
    return value + 2


@triton.jit
def carried_by_a_while(value, counter):
    turn = 0
    while turn <= tl.program_id(0):
        value = value * 3 + 1
        turn += 1
    return value


@pytest.mark.parametrize("step", [called, loaded_by_the_callee, returned_early, carried_by_a_while])
@pytest.mark.parametrize(("width", "kinds"), [(32, set()), (512, {"warp-race"})])
def test_a_copy_is_followed_through_calls_jumps_and_loops(step, width, kinds, found):
    @triton.jit
    def advance(counter, out, STEP: tl.constexpr, WIDTH: tl.constexpr):
        value = STEP(tl.load(counter), counter)
        tl.store(counter, value)
        tl.store(out + tl.arange(0, WIDTH), value)

    advance[(1,)](torch.zeros(2), torch.zeros(width), step, width)
    assert {each.kind for each in found} == kinds


@triton.jit
def sign(value):
    if value < 0:
        return -1
    elif value == 0:
        return 0
    return 1


@pytest.mark.skipif(not hasattr(tl, "map_elementwise"), reason="this Triton has no such op")
def test_jumps_inside_an_op_are_followed_too(found):
    @triton.jit
    def signs(data):
        at = data + tl.arange(0, 32)
        tl.store(at, tl.map_elementwise(sign, tl.load(at)))

    data = torch.arange(-16, 16, dtype=torch.int32)
    signs[(1,)](data)
    assert (data.tolist(), found) == ([-1] * 16 + [0] + [1] * 15, [])


@triton.jit
def block_pointer(out, row):
    target = tl.make_block_ptr(out, (64, 32), (32, 1), (row, 0), (16, 32), (1, 0))
    tl.store(target, tl.full((16, 32), 1, tl.float32))


@triton.jit(noinline=True)
def block_pointer_in_a_callee(out, row):
    block_pointer(out, row)


@triton.jit
def descriptor(out, row):
    target = tl.make_tensor_descriptor(out, [64, 32], [32, 1], [16, 32])
    target.store([row, 0], tl.full((16, 32), 1, tl.float32))


@triton.jit
def choice(out, row):
    at = tl.arange(0, 512)
    tl.store(out + at, tl.where(row == 0, at, -at))


@pytest.mark.parametrize("use", [block_pointer, block_pointer_in_a_callee, descriptor, choice])
def test_a_scalar_that_steers_a_whole_tile_is_used_by_every_warp(use, found):
    @triton.jit
    def take_turn(counter, out, USE: tl.constexpr):
        turn = tl.load(counter)
        tl.store(counter, turn + 1)
        USE(out, turn * 16)

    if use is descriptor and not hasattr(tl, "make_tensor_descriptor"):
        pytest.skip("this Triton has no descriptors")
    if "block_pointer" in use.__name__ and not shape_under_test().has_block_pointers:
        pytest.skip("this Triton has no block pointers")
    take_turn[(1,)](torch.zeros(1, dtype=torch.int32), torch.zeros(64, 32), use)
    assert {(each.kind, each.argument) for each in found} == {("warp-race", "counter")}
