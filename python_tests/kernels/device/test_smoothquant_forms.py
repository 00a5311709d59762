import math

import pytest
import torch

from support.kernel_oracles import assert_quantised
from triton_grf_kernels import add_rmsnorm_quant, moe_smoothquant


def moe_operands(device, tokens, width, top_k=3, ids_dtype=torch.int32):
    x = torch.randn(*tokens, width, dtype=torch.float16)
    ids = torch.randint(4, (*tokens, top_k), dtype=ids_dtype)
    return x.to(device), (torch.rand(4, width + 8) + 0.01).to(device)[:, :width], ids.to(device)


def slot_major(x, table, ids):
    tokens = list(
        zip(x.reshape(-1, x.shape[-1]), ids.reshape(-1, ids.shape[-1]).tolist(), strict=True)
    )
    return torch.stack(
        [row * table[own[slot]] for slot in range(ids.shape[-1]) for row, own in tokens]
    )


@pytest.mark.parametrize(
    ("tokens", "width", "dtype"),
    [
        ((7,), 33, torch.int8),
        ((), 33, torch.int8),
        ((2, 3), 4096, torch.float8_e4m3fn),
        ((2,), 40_000, torch.int8),
    ],
    ids=str,
)
def test_moe_rows_are_slot_major(either, tokens, width, dtype):
    operands = moe_operands(either, tokens, width)
    assert_quantised(moe_smoothquant(*operands, dtype=dtype), slot_major(*operands), dtype)


def test_an_id_that_names_no_expert_gives_a_zero_row(either):
    x, table, ids = moe_operands(either, (5,), 33, top_k=2, ids_dtype=torch.int64)
    ids = ids.t().contiguous().t()
    want = slot_major(x, table, ids)
    for token, slot, expert in ((0, 0, -1), (0, 1, 4), (3, 1, 2**32 + 1)):
        ids[token, slot] = expert
        want[5 * slot + token] = 0
    x[0] = math.nan
    assert_quantised(moe_smoothquant(x, table, ids), want)


@pytest.mark.parametrize(("tokens", "width", "top_k"), [(0, 8, 2), (3, 8, 0), (3, 0, 2)])
def test_empty_moe(either, tokens, width, top_k):
    q, scale = moe_smoothquant(*moe_operands(either, (tokens,), width, top_k))
    assert q.shape == (tokens * top_k, width)
    assert scale.tolist() == [0] * (tokens * top_k)


def norm_operands(device, *shape, dtype=torch.bfloat16):
    """The input and the residual have different row strides, and NaN between their rows."""
    rows = []
    for padding in (8, 16):
        padded = torch.full(
            (*shape[:-1], shape[-1] + padding), math.nan, dtype=dtype, device=device
        )
        rows.append(padded[..., : shape[-1]].normal_())
    return *rows, torch.randn(shape[-1], dtype=dtype).to(device)


def assert_normalised(outputs, x, residual, weight, eps=1e-5):
    q, scale = (tensor.cpu().double() for tensor in outputs[:2])
    total = x.cpu().double() + residual.cpu().double()
    y = torch.nn.functional.rms_norm(total, total.shape[-1:], weight.cpu().double(), eps)
    torch.testing.assert_close(scale, y.abs().amax(-1) / 127, rtol=1e-5, atol=0)
    assert (q - y / scale[..., None]).abs().max() <= 0.502


@pytest.mark.parametrize("shape", [(5, 33), (2, 3, 4096), (2, 40_000)], ids=str)
def test_fused_norm(either, shape):
    x, residual, weight = norm_operands(either, *shape)
    outputs = add_rmsnorm_quant(x, residual, weight, eps=0.25)
    assert_normalised(outputs, x, residual, weight, eps=0.25)
    assert torch.equal(outputs[2], x + residual)


def test_fused_norm_with_smoothing_uneven_rows_and_no_sum(either):
    x, residual, weight = norm_operands(either, 2, 3, 1000, dtype=torch.float32)
    x, residual, smooth = x[:, 0, None].expand(2, 2, -1), residual[:, :2], torch.rand_like(weight)
    outputs = add_rmsnorm_quant(x, residual, weight, smooth_scale=smooth, save_sum=False)
    assert_normalised(outputs, x, residual, weight * smooth)
    assert outputs[2] is None


@pytest.mark.parametrize("eps", [0, 1e-5])
def test_fused_norm_of_zero_and_non_finite_rows(either, eps):
    x, residual, weight = norm_operands(either, 5, 33)
    residual[0] = -x[0]
    x[1, 3] = math.nan
    residual[2, 32] = math.inf
    q, scale, _ = add_rmsnorm_quant(x, residual, weight, eps=eps)
    assert scale[0] == 0
    assert scale[1:3].isnan().all()
    assert not q[:3].any()
    assert_normalised((q[3:], scale[3:]), x[3:], residual[3:], weight, eps)


@pytest.mark.parametrize("shape", [(0, 8), (3, 0)])
def test_empty_fused_norm(either, shape):
    q, scale, total = add_rmsnorm_quant(*norm_operands(either, *shape))
    assert q.shape == total.shape == shape
    assert scale.tolist() == [0] * shape[0]
