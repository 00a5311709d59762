"""Two-dimensional block pointers, also for a Triton that has removed them.

There they become what 3.8 makes of its own: a descriptor where a row-major block is checked along
both axes, and otherwise a tensor of pointers. So every release is measured on the same kernels.
"""

import triton
import triton.language as tl

if "have been removed" not in (tl.make_block_ptr.__doc__ or ""):
    make_block_ptr, advance, load, store = tl.make_block_ptr, tl.advance, tl.load, tl.store
else:

    @triton.jit
    def make_block_ptr(base, shape, strides, offsets, TILE: tl.constexpr, ORDER: tl.constexpr):
        matrix = base, shape, strides, (tl.arange(0, TILE[0]), tl.arange(0, TILE[1]))
        if ORDER[0] == 1:
            return offsets, matrix, (tl.make_tensor_descriptor(base, shape, strides, TILE),)
        else:
            return offsets, matrix, ()

    @triton.jit
    def advance(block, steps):
        offsets, matrix, descriptors = block
        return (offsets[0] + steps[0], offsets[1] + steps[1]), matrix, descriptors

    @triton.jit
    def _masked_pointers(offsets, matrix, CHECKED: tl.constexpr):
        base, shape, strides, ranges = matrix
        index = (offsets[0] + ranges[0])[:, None], (offsets[1] + ranges[1])[None, :]
        pointers = base + index[0].to(tl.int64) * strides[0] + index[1].to(tl.int64) * strides[1]
        inside = tl.full(pointers.shape, True, tl.int1)
        for at in tl.static_range(len(CHECKED)):
            inside &= (index[CHECKED[at]] >= 0) & (index[CHECKED[at]] < shape[CHECKED[at]])
        return pointers, inside

    @triton.jit
    def load(block, boundary_check: tl.constexpr = ()):
        offsets, matrix, descriptors = block
        if len(descriptors) == 1 and len(boundary_check) == 2:
            return descriptors[0].load(offsets)
        else:
            pointers, inside = _masked_pointers(offsets, matrix, boundary_check)
            return tl.load(pointers, inside, 0)

    @triton.jit
    def store(block, value, boundary_check: tl.constexpr = ()):
        offsets, matrix, descriptors = block
        if len(descriptors) == 1 and len(boundary_check) == 2:
            descriptors[0].store(offsets, value)
        else:
            pointers, inside = _masked_pointers(offsets, matrix, boundary_check)
            tl.store(pointers, value, inside)
