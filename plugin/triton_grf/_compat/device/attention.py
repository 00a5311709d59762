"""The fused attention operator that an XPU build of torch chooses, computed by the CPU's."""

from __future__ import annotations

from typing import Any

import torch

_aten = torch.ops.aten
_FUSED_DTYPES = (torch.float32, torch.float16, torch.bfloat16)


def _can_fuse(query: Any, key: Any, value: Any, mask: Any, grouped: bool) -> bool:
    operands = (query, key, value)
    if any(each.dim() != 4 or each.dtype != query.dtype or each.is_nested for each in operands):
        return False
    if mask is not None and (mask.requires_grad or mask.dtype != query.dtype):
        return False
    return bool(
        query.dtype in _FUSED_DTYPES
        and torch._C._get_overrideable_sdp_enabled()
        and all(each.numel() > 0 and each.stride(-1) == 1 for each in operands)
        and key.shape == value.shape
        and (query.size(0), query.size(3)) == (key.size(0), key.size(3))
        and (query.size(1) % key.size(1) == 0 if grouped else query.size(1) == key.size(1))
    )


def choose(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """`scaled_dot_product_attention`: fused if possible. The CPU's fused kernel has no dropout."""
    if attn_mask is not None and is_causal:
        raise RuntimeError("Explicit attn_mask should not be set when is_causal=True")
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, query.new_zeros(()), float("-inf"))
    if not dropout_p and _can_fuse(query, key, value, attn_mask, enable_gqa):
        return _aten._scaled_dot_product_fused_attention_overrideable(
            query, key, value, attn_mask, 0.0, is_causal, scale=scale
        )[0]
    return _aten._scaled_dot_product_attention_math(
        query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    )[0]


def _for_cpu(bias: Any, query: Any, key: Any) -> Any:
    return None if bias is None else bias.expand(*query.shape[:3], key.size(2))


def _like(model: Any, result: Any) -> Any:
    """The result with the strides that the GPU's kernel gives, which compiled graphs assert."""
    return torch.empty_like(model).copy_(result)


def _forward(
    query: Any,
    key: Any,
    value: Any,
    attn_bias: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    bias = _for_cpu(attn_bias, query, key)
    out, logsumexp = _aten._scaled_dot_product_flash_attention_for_cpu(
        query, key, value, dropout_p, is_causal, attn_mask=bias, scale=scale
    )
    seed, offset = (torch.zeros((), dtype=torch.long, device="cpu") for _ in range(2))
    lengths = query.size(2), key.size(2)
    return _like(query, out), logsumexp.contiguous(), None, None, *lengths, seed, offset, None


def _backward(*arguments: Any, scale: float | None = None) -> tuple[Any, ...]:
    gradient, query, key, value, bias, _, out, logsumexp, *_, dropout_p, is_causal, _, _ = arguments
    gradients = _aten._scaled_dot_product_flash_attention_for_cpu_backward(
        *(gradient, query, key, value, out, logsumexp, dropout_p, is_causal),
        attn_mask=_for_cpu(bias, query, key),
        scale=scale,
    )
    # The bias has no gradient, but a compiled graph expects a tensor in its place.
    unused = None if bias is None else torch.empty_like(bias)
    return *map(_like, (query, key, value), gradients), unused


KERNELS: dict[str, Any] = {
    "_scaled_dot_product_fused_attention_overrideable": _forward,
    "_scaled_dot_product_fused_attention_overrideable_backward": _backward,
}
