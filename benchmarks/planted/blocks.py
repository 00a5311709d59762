"""2D block IO: out of its storage, or of the hardware's limits."""

import torch
import triton
import triton.language as tl

from ._case import case, zeros


def _matrices():
    return *(zeros(24, 64, dtype=torch.float16) for _ in "ab"), zeros(24, 32)


@triton.jit
def _spread(out, product):
    i = tl.arange(0, 32)
    tl.store(out + i[:, None] * 32 + i[None, :], product, mask=i[:, None] < 24)


# Descriptors get block IO where they exist, and block pointers did before.
if hasattr(tl, "make_tensor_descriptor"):

    @triton.jit
    def _surface(data, rows, columns, pitch):
        return tl.make_tensor_descriptor(data, [rows, columns], [pitch, 1], [32, 32])

    @case((1,), _matrices)
    def surface_has_too_many_rows(a, b, c, bug):
        left = _surface(a, 24 + bug, 32, 64).load([0, 0])  # finds out-of-bounds a
        _spread(c, tl.dot(left, _surface(b, 24, 32, 64).load([0, 0])))

    @case((1,), _matrices)
    def stored_surface_has_too_many_rows(a, b, c, bug):
        product = tl.dot(_surface(a, 24, 32, 64).load([0, 0]), _surface(b, 24, 32, 64).load([0, 0]))
        _surface(c, 24 + bug, 32, 32).store([0, 0], product)  # finds out-of-bounds c

    @case((1,), _matrices)
    def pitch_of_32_bytes(a, b, c, bug: tl.constexpr):
        left = _surface(a, 24, 32 - 16 * bug, 64 - 48 * bug).load([0, 0])  # finds block-io a
        _spread(c, tl.dot(left, _surface(b, 24, 32, 64).load([0, 0])))

    @case((1,), _matrices)
    def width_of_48_bytes(a, b, c, bug: tl.constexpr):
        left = _surface(a, 24, 32 - 8 * bug, 64).load([0, 0])  # finds block-io a
        _spread(c, tl.dot(left, _surface(b, 24, 32, 64).load([0, 0])))

    @case((1,), _matrices)
    def no_rows(a, b, c, bug):
        left = _surface(a, 24 - 24 * bug, 32, 64).load([0, 0])  # finds block-io a
        _spread(c, tl.dot(left, _surface(b, 24, 32, 64).load([0, 0])))

else:

    @triton.jit
    def _surface(data, rows, columns, pitch):
        return tl.make_block_ptr(data, (rows, columns), (pitch, 1), (0, 0), (32, 32), (1, 0))

    @case((1,), _matrices)
    def surface_has_too_many_rows(a, b, c, bug):
        left = tl.load(_surface(a, 24 + bug, 32, 64), boundary_check=(0,))  # finds out-of-bounds a
        _spread(c, tl.dot(left, tl.load(_surface(b, 24, 32, 64), boundary_check=(0,))))

    @case((1,), _matrices)
    def stored_surface_has_too_many_rows(a, b, c, bug):
        left = tl.load(_surface(a, 24, 32, 64), boundary_check=(0,))
        product, target = tl.dot(left, left), _surface(c, 24 + bug, 32, 32)
        tl.store(target, product, boundary_check=(0,))  # finds out-of-bounds c

    @case((1,), _matrices)
    def pitch_of_32_bytes(a, b, c, bug: tl.constexpr):
        source = _surface(a, 24, 32 - 16 * bug, 64 - 48 * bug)
        left = tl.load(source, boundary_check=(0, 1))  # finds block-io a
        _spread(c, tl.dot(left, tl.load(_surface(b, 24, 32, 64), boundary_check=(0,))))

    @case((1,), _matrices)
    def width_of_48_bytes(a, b, c, bug: tl.constexpr):
        left = tl.load(_surface(a, 24, 32 - 8 * bug, 64), boundary_check=(0, 1))  # finds block-io a
        _spread(c, tl.dot(left, tl.load(_surface(b, 24, 32, 64), boundary_check=(0,))))

    @case((1,), _matrices)
    def no_rows(a, b, c, bug):
        left = tl.load(_surface(a, 24 - 24 * bug, 32, 64), boundary_check=(0,))  # finds block-io a
        _spread(c, tl.dot(left, tl.load(_surface(b, 24, 32, 64), boundary_check=(0,))))
