import math

import pytest
import torch

from support.kernel_cases import OUTPUT_DTYPES, ROUNDINGS, widest_row
from support.kernel_oracles import assert_quantised, rounding_boundaries
from triton_grf_kernels import backend, smoothquant
from triton_grf_kernels._smoothquant.tiles import CONFIGS


def operands(device, *shape, dtype=torch.float16):
    return torch.randn(shape, dtype=dtype).to(device), (torch.rand(shape[-1]) + 0.01).to(device)


def assert_right(x, smooth, **options):
    assert_quantised(smoothquant(x, smooth, **options), x.float() * smooth, **options)


@pytest.mark.parametrize("width", [1, 2, 33, 256, 1000, 4096, 4097, 28672, 131_073])
def test_any_width_is_exact(either, width):
    assert_right(*operands(either, 5, width))


def test_each_tile_is_exact_at_its_edges(device):
    for config in CONFIGS[backend(device)]:
        for width in (config.held, config.held + 1, widest_row(config) + 8):
            x, smooth = operands(device, config.rows + 1, width, dtype=torch.bfloat16)
            x[0, -1] = x[1, 0] = 1000
            assert_right(x, smooth)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("dtype", OUTPUT_DTYPES, ids=str)
def test_every_rounding_boundary(either, dtype, rounding):
    points = rounding_boundaries(dtype)
    points = torch.nn.functional.pad(points, (0, 2048 - len(points)))
    # Scales that are not powers of two tell true division from multiplying by a reciprocal.
    scales = torch.cat([torch.tensor([1, 3, 7, 1e-25, 1e30]), torch.rand(27) + 0.01])
    x = (scales[:, None] * points).to(either)
    assert_right(x, torch.ones(2048, device=either), dtype=dtype, rounding=rounding)


def test_ties_go_to_even_and_truncation_towards_zero(either):
    x = torch.zeros(2048, device=either)
    x[:6] = torch.tensor([127, 0.5, 1.5, 2.5, -2.5, -3.9])
    ones = torch.ones_like(x)
    assert smoothquant(x, ones)[0][:6].tolist() == [127, 0, 2, 2, -2, -4]
    assert smoothquant(x, ones, rounding="toward_zero")[0][:6].tolist() == [127, 0, 1, 2, -2, -3]


@pytest.mark.parametrize(
    ("width", "x_dtype", "dtype"),
    [
        (33, torch.bfloat16, torch.int8),
        (40_001, torch.bfloat16, torch.int8),
        (2048, torch.float32, torch.float8_e4m3fn),
    ],
    ids=str,
)
def test_zero_tiny_and_non_finite_rows(either, width, x_dtype, dtype):
    x, smooth = operands(either, 7, width, dtype=x_dtype)
    x[0] = 0
    x[1] = 1e-37
    x[2, -1] = x[3, 0] = math.nan
    x[3, -1] = math.inf
    x[4, -1] = -math.inf
    x[5, 0] = 3e38 / 1.01
    q, scale = smoothquant(x, smooth, dtype=dtype)
    want = torch.tensor([0, 0, math.nan, math.nan, math.inf])
    torch.testing.assert_close(scale[:5].cpu(), want, rtol=0, atol=0, equal_nan=True)
    assert not q[:5].view(torch.int8).any()
    assert_quantised((q[5:], scale[5:]), x[5:].float() * smooth, dtype)


@pytest.mark.parametrize(
    ("width", "x_stride", "q_stride"), [(33, 40, 35), (1000, 1024, 1008), (40_001, 50_000, 45_000)]
)
def test_padding_is_neither_read_nor_written(either, width, x_stride, q_stride):
    padded = torch.full((6, x_stride), math.nan, dtype=torch.float16, device=either)
    factors = torch.full((x_stride,), math.inf, device=either)
    x, smooth = padded[:5, :width], factors[:width]
    x[:], smooth[:] = operands(either, 5, width)
    target = torch.full((6, q_stride), -128, dtype=torch.int8, device=either)
    out = target[:5, :width]
    q, scale = smoothquant(x, smooth, out=out)
    assert q is out
    assert_quantised((q, scale), x.float() * smooth)
    assert (target[:, width:] == -128).all()
    assert (target[5] == -128).all()


def test_one_layout_at_an_aligned_and_then_an_unaligned_address(device):
    flat, smooth = operands(device, 5 * 256 + 1)
    for start in (0, 1, 0):
        assert_right(flat[start : start + 5 * 256].view(5, 256), smooth[:256])


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x,
        lambda x: x[0, 0],
        lambda x: x[:, :2],
        lambda x: x.transpose(0, 1),
        lambda x: x[0, 0].expand(4, -1),
    ],
    ids=["batch", "one row", "uneven rows", "transposed batch", "broadcast"],
)
def test_leading_dimensions(either, view):
    x, smooth = operands(either, 2, 3, 256)
    assert_right(view(x), smooth)


@pytest.mark.parametrize("shape", [(0, 8), (2, 0, 8), (3, 0), (0,)])
def test_empty_inputs(either, shape):
    q, scale = smoothquant(*operands(either, *shape))
    assert (q.shape, q.dtype, q.device) == (shape, torch.int8, either)
    assert torch.equal(scale, torch.zeros(shape[:-1], device=either))


def test_offsets_past_32_bits(device):
    stride = 2**30 + 8
    x, out = (
        torch.empty(2 * stride + 256, dtype=dtype, device=device).as_strided((3, 256), (stride, 1))
        for dtype in (torch.float16, torch.int8)
    )
    x[:], smooth = operands(device, 3, 256)
    assert_quantised(smoothquant(x, smooth, out=out), x.float() * smooth)


def test_more_than_2_to_the_31_elements(gpu):
    rows, smooth = operands(gpu, 3, 4096)
    q, scale = smoothquant(rows.repeat(175_000, 1), smooth)
    assert_quantised((q[-3:], scale[-3:]), rows.float() * smooth)
    assert (q.view(-1, 3, 4096) == q[:3]).all()


def test_overwriting_a_tensor_that_autograd_saved_is_noticed(either):
    x, smooth = operands(either, 5, 256)
    out = torch.zeros(5, 256, dtype=torch.int8, device=either)
    product = torch.ones(256, device=either, requires_grad=True) * out
    smoothquant(x, smooth, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()
