"""2D block loads and stores, through descriptors, block pointers and tensors of pointers."""

import re

import pytest
import torch
import triton
import triton.language as tl

pytestmark = pytest.mark.usefixtures("cpu_device")
HAS_DESCRIPTORS = hasattr(tl, "make_tensor_descriptor")

if HAS_DESCRIPTORS:

    @triton.jit
    def load_block(data, rows, columns, y, x, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
        whole = tl.make_tensor_descriptor(data, [rows, columns], [columns, 1], [ROWS, COLUMNS])
        return whole.load([y, x])

    @triton.jit
    def load_transposed(data, rows, columns, y, x, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
        return load_block(data, columns, rows, x, y, COLUMNS, ROWS).T

    @triton.jit
    def store_block(data, rows, columns, value):
        whole = tl.make_tensor_descriptor(data, [rows, columns], [columns, 1], value.shape)
        whole.store([0, 0], value)

else:

    @triton.jit
    def load_block(data, rows, columns, y, x, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
        at = tl.make_block_ptr(data, (rows, columns), (columns, 1), (y, x), (ROWS, COLUMNS), (1, 0))
        return tl.load(at, boundary_check=(0, 1), padding_option="zero")

    @triton.jit
    def load_transposed(data, rows, columns, y, x, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
        at = tl.make_block_ptr(data, (rows, columns), (1, rows), (y, x), (ROWS, COLUMNS), (0, 1))
        return tl.load(at, boundary_check=(0, 1), padding_option="zero")

    @triton.jit
    def store_block(data, rows, columns, value):
        at = tl.make_block_ptr(data, (rows, columns), (columns, 1), (0, 0), value.shape, (1, 0))
        tl.store(at, value, boundary_check=(0, 1))


@triton.jit
def blocked(a, b, c, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, NT: tl.constexpr):
    total = tl.zeros((M, N), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for start in range(0, k, K):
        left = load_block(a, m, k, 0, start, M, K)
        if NT:
            right = load_transposed(b, k, n, start, 0, K, N)
        else:
            right = load_block(b, k, n, start, 0, K, N)
        total = tl.dot(left, right, total, out_dtype=total.dtype)
    store_block(c, m, n, total.to(c.dtype.element_ty))


def executed_block_io(compiled):
    found = re.search("2d_block_read|2DBlock(Load|Read)", compiled.asm["llir"])
    return found and not compiled.function.program.second_compile


@pytest.mark.parametrize(
    ("dtype", "out_dtype", "tile", "transposed", "num_warps"),
    [
        (torch.float16, torch.float32, (32, 64, 32), False, 4),
        (torch.bfloat16, torch.bfloat16, (64, 64, 32), True, 2),
        (torch.float32, torch.float32, (32, 64, 16), False, 4),
        (torch.float32, torch.float32, (32, 64, 32), True, 8),
        (torch.int8, torch.int32, (32, 64, 64), False, 2),
        (torch.int8, torch.int32, (32, 64, 32), True, 4),
        (torch.float8_e5m2, torch.float16, (32, 64, 32), False, 4),
    ],
)
def test_blocks_are_padded_and_clipped(dtype, out_dtype, tile, transposed, num_warps):
    m, n, k = 21, 48, 80
    a, b = torch.randint(-2, 3, (m, k)), torch.randint(-2, 3, (k, n))
    stored = (b.T.contiguous() if transposed else b).to(dtype)
    # A base that is not a multiple of 64 bytes.
    skipped = 16 // dtype.itemsize
    shifted = torch.cat([torch.ones(skipped), a.flatten()]).to(dtype)[skipped:]
    c = torch.zeros(32, n, dtype=out_dtype)
    # 3.3 cannot pipeline a block pointer that is made in the loop.
    options = {"num_warps": num_warps, "num_stages": 1}
    if HAS_DESCRIPTORS:
        options.update(num_stages=2, use_barrier=transposed)
    compiled = blocked[(1,)](shifted, stored, c, m, n, k, *tile, transposed, **options)
    assert executed_block_io(compiled)
    assert torch.equal(c[:m].long(), a @ b) and not c[m:].any()


@pytest.mark.skipif(not HAS_DESCRIPTORS, reason="this release has no descriptors")
@pytest.mark.parametrize("padding", ["zero", "nan"])
def test_descriptors_made_on_the_host(padding):
    from triton.tools.tensor_descriptor import TensorDescriptor

    @triton.jit
    def scale(pair, factor, out):
        pair[1].store([0, 8], pair[0].load([0, 8]) * factor)
        tl.store(out, tl.sum(pair[0].load([0, 16])))

    source, target, out = torch.randn(5, 24), torch.zeros(5, 24), torch.empty(1)
    pair = tuple(TensorDescriptor.from_tensor(each, [8, 16], padding) for each in (source, target))
    scale[(1,)](pair, 3.0, out)
    assert torch.equal(target[:, 8:], source[:, 8:] * 3) and not target[:, :8].any()
    expected = source[:, 16:].sum() if padding == "zero" else torch.tensor(torch.nan)
    torch.testing.assert_close(out[0], expected, equal_nan=True)
