"""The row quantisers in plain PyTorch."""

from __future__ import annotations

import torch

# The largest finite value of each output type.
LIMITS = {
    torch.int8: 127.0,
    torch.float8_e4m3fn: 448.0,
    torch.float8_e4m3fnuz: 240.0,
    torch.float8_e5m2: 57344.0,
}
_SMALLEST_NORMAL = torch.finfo(torch.float32).tiny


def _round(values: torch.Tensor, dtype: torch.dtype, rounding: str) -> torch.Tensor:
    if dtype == torch.int8:
        return (values.round() if rounding == "half_even" else values).to(dtype)
    nearest = values.to(dtype)
    if rounding == "half_even":
        return nearest
    codes = nearest.view(torch.uint8) - (nearest.float().abs() > values.abs()).to(torch.uint8)
    if dtype == torch.float8_e4m3fnuz:
        # This format has no negative zero: that code means NaN.
        codes = codes.masked_fill(codes == 0x80, 0)
    return codes.view(dtype)


def _quantise(
    values: torch.Tensor, dtype: torch.dtype, rounding: str, row_factor: torch.Tensor | float = 1.0
) -> tuple[torch.Tensor, torch.Tensor]:
    """The codes and scales of `values * row_factor`."""
    peak = torch.nn.functional.pad(values.abs(), (0, 1)).amax(-1)
    # On a GPU, PyTorch would multiply by the reciprocal of a divisor that is not a tensor.
    divisor = peak / torch.full_like(peak, LIMITS[dtype])
    scale = divisor * row_factor
    scale = scale.masked_fill((divisor < _SMALLEST_NORMAL) | (scale < _SMALLEST_NORMAL), 0)
    usable = (scale > 0) & scale.isfinite()
    # Adding zero turns negative zero positive, as the kernel's division does.
    quotient = torch.where(usable[..., None], values / divisor[..., None] + 0.0, 0)
    return _round(quotient, dtype, rounding).contiguous(), scale.contiguous()


def smoothquant(
    x: torch.Tensor, smooth_scale: torch.Tensor, dtype: torch.dtype, rounding: str
) -> tuple[torch.Tensor, torch.Tensor]:
    return _quantise(x.float() * smooth_scale.float(), dtype, rounding)


def moe_smoothquant(
    x: torch.Tensor,
    smooth_scale: torch.Tensor,
    topk_ids: torch.Tensor,
    dtype: torch.dtype,
    rounding: str,
) -> tuple[torch.Tensor, torch.Tensor]:
    ids = topk_ids.flatten(0, -2).t() if topk_ids.dim() > 1 else topk_ids[:, None]
    known = (ids >= 0) & (ids < len(smooth_scale))
    values = x.reshape(ids.shape[1], x.shape[-1]).float() * smooth_scale[ids * known].float()
    return _quantise(values.masked_fill(~known[..., None], 0).flatten(0, 1), dtype, rounding)


def add_rmsnorm_quant(
    x: torch.Tensor,
    residual: torch.Tensor,
    weight: torch.Tensor,
    smooth_scale: torch.Tensor | None,
    eps: float,
    dtype: torch.dtype,
    rounding: str,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    total = x.float() + residual.float()
    values = total * weight.float()
    if smooth_scale is not None:
        values *= smooth_scale.float()
    mean_square = total.square().sum(-1) / max(x.shape[-1], 1)
    q, scale = _quantise(values, dtype, rounding, torch.rsqrt(mean_square + eps))
    return q, scale, total.to(x.dtype).contiguous()
