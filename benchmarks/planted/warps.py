"""Races between the warps of one program."""

import triton.language as tl

from ._case import case, floats, zeros


def _rows():
    return floats(256), zeros(256)


@case((1,), _rows)
def reversed_in_place(x, out, bug):
    i = tl.arange(0, 128)
    values = tl.load(x + i)  # finds warp-race x
    if bug == 0:
        tl.debug_barrier()
    tl.store(x + 127 - i, values)


@case((1,), _rows)
def shifted_in_place(x, out, bug):
    i = tl.arange(0, 128)
    values = tl.load(x + i) + tl.load(x + i - 1, mask=i > 0, other=0.0)  # finds warp-race x
    if bug == 0:
        tl.debug_barrier()
    tl.store(x + i, values)


@case((1,), _rows)
def scratch_is_read_back(x, scratch, bug):
    i = tl.arange(0, 128)
    tl.store(scratch + i, tl.load(x + i))
    if bug == 0:
        tl.debug_barrier()
    tl.store(x + i, tl.load(scratch + (i + 64) % 128))  # finds warp-race scratch


@case((1,), _rows)
def state_scales_the_tile_and_is_updated(x, state, bug):
    i = tl.arange(0, 256)
    scale = tl.load(state)  # finds warp-race state
    tl.store(x + i, tl.load(x + i) * scale)
    if bug == 0:
        tl.debug_barrier()
    tl.store(state, scale + 1)


@case((1,), _rows)
def scatter_collides(x, out, bug):
    i = tl.arange(0, 128)
    tl.store(out + i % (128 - 64 * bug), tl.load(x + i))  # finds warp-race out


@case((1,), _rows)
def first_element_is_stored_and_read_by_all(x, out, bug):
    i = tl.arange(0, 256)
    tl.store(out + i, tl.load(x + i))
    if bug == 0:
        tl.debug_barrier()
    tl.store(x + i, tl.load(out + i) - tl.load(out))  # finds warp-race out


@case((1,), _rows)
def buffer_is_reused_in_a_loop(x, scratch, bug):
    i, total = tl.arange(0, 128), tl.zeros((128,), tl.float32)
    for step in range(2):
        tl.store(scratch + i, tl.load(x + step * 128 + i))  # finds warp-race scratch
        tl.debug_barrier()
        total += tl.load(scratch + 127 - i)
        if bug == 0:
            tl.debug_barrier()
    tl.store(x + i, total)
