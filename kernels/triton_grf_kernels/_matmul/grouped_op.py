"""`grouped_matmul`: the differentiable function that runs a `GroupedGemmConfig`'s plan."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._checks import check_shape
from .._compat import is_any_autocast_enabled
from .._library import autocast
from .config import GroupedGemmConfig, MatrixLayout, Ragged, check_groups, result_shape
from .product_op import ProductOp, backward_needs_aux, default_result_dtype, laid_out_as

_OP = "grouped_matmul"
_SCHEMA = (
    "grouped_matmul(Tensor a, Tensor b, Tensor? bias, Tensor group_sizes, str ragged, "
    "str? activation, ScalarType dtype, bool keep_aux, bool tf32, bool tune, "
    "Tensor? a_scale=None, Tensor? b_scale=None) -> (Tensor, Tensor)"
)


class _Call(NamedTuple):
    """The op's arguments, in the schema's order."""

    a: Tensor
    b: Tensor
    bias: Tensor | None
    group_sizes: Tensor
    ragged: Ragged
    activation: str | None
    dtype: torch.dtype
    keep_aux: bool
    tf32: bool
    tune: bool
    a_scale: Tensor | None = None
    b_scale: Tensor | None = None

    @property
    def has_bias_per_group(self) -> bool:
        return self.bias is not None and self.bias.dim() == 2


class _GroupedMatmulOp(ProductOp):
    def check_shapes(self, call: _Call) -> tuple[tuple[int, ...], tuple[int, ...]]:
        sizes = call.group_sizes
        if sizes.dim() != 1:
            raise ValueError(f"{_OP}: group_sizes must have shape (G,), not {tuple(sizes.shape)}")
        groups = sizes.shape[0]
        check_groups(call.ragged, groups, sizes.dtype, call.has_bias_per_group)
        shape = result_shape(_OP, call.a.shape, call.b.shape, call.ragged, groups)
        shared, per_group = shape[-1:], (groups, shape[-1])
        if call.bias is not None:
            check_shape(_OP, "bias", call.bias, per_group if call.has_bias_per_group else shared)
        return shape, per_group if call.ragged == "m" else shared

    def config(self, call: _Call, *a_b_d: MatrixLayout, **common: Any) -> GroupedGemmConfig:
        common.update(ragged=call.ragged, bias_per_group=call.has_bias_per_group)
        sizes = call.group_sizes
        return GroupedGemmConfig(*a_b_d, groups=len(sizes), sizes_dtype=sizes.dtype, **common)

    def gradients(self, call: _Call, grad: Tensor, needed: set[str]) -> dict[str, Tensor]:
        a, b, ragged, grads = call.a, call.b, call.ragged, {}

        def along(ragged: Ragged) -> functools.partial[Tensor]:
            options: Any = {"ragged": ragged, "tf32": call.tf32, "tune": call.tune}
            return functools.partial(grouped_matmul, group_sizes=call.group_sizes, **options)

        if "a" in needed:
            cast = grad.to(a.dtype)
            if ragged == "batch":
                grads["a"] = laid_out_as(a, along("batch"), cast, b.mT)
            else:
                grads["a"] = along("m")(cast, b.mT) if ragged == "m" else along("m")(b, cast.mT).mT
        if "b" in needed:
            cast = grad.to(b.dtype)
            if ragged == "k":
                grads["b"] = along("m")(a.mT, cast)
            else:
                grads["b"] = laid_out_as(b, along("k" if ragged == "m" else ragged), a.mT, cast)
        if "bias" in needed:
            grads["bias"] = _bias_gradient(grad, call.bias, call.group_sizes, ragged)
        return grads


def _bias_gradient(grad: Tensor, bias: Tensor, group_sizes: Tensor, ragged: Ragged) -> Tensor:
    if ragged == "k":
        sums = grad.sum(1, dtype=torch.float32)
    else:
        # A product with ones sums each group's rows, and leaves out those that are in no group.
        ones = grad.new_ones(*grad.shape[:-2], 1, grad.shape[-2])
        along: Ragged = "k" if ragged == "m" else "batch"
        sums = grouped_matmul(ones, grad, group_sizes, ragged=along, out_dtype=torch.float32)[:, 0]
    return sums.sum_to_size(bias.shape).to(bias.dtype)


_op = _GroupedMatmulOp(_SCHEMA, _Call)


def grouped_matmul(
    a: Tensor,
    b: Tensor,
    group_sizes: Tensor,
    *,
    ragged: Ragged = "m",
    bias: Tensor | None = None,
    activation: str | None = None,
    out_dtype: torch.dtype | None = None,
    tf32: bool = False,
    tune: bool = False,
    a_scale: Tensor | None = None,
    b_scale: Tensor | None = None,
) -> Tensor:
    """Compute a product per group, in one launch. The host never reads `group_sizes` [G].

    "m": [M, K] and [G, K, N] give [M, N]. "k": [M, K] and [K, N] give [G, M, N].
    "batch": [B, M, K] and [B, K, N] give [B, M, N]. Rows or matrices past the last group are zero.
    A negative size counts as 0, and groups are cut off where the dimension ends. `bias` is [N], or
    [G, N] for "m" and "k". With "m", a `b_scale` of more than one value is [G, N]. The other
    options are `matmul`'s.
    """
    if not isinstance(a, Tensor):
        raise TypeError(f"grouped_matmul: a must be a tensor, not {type(a).__name__}")
    if is_any_autocast_enabled():
        a, b, bias = autocast(a), autocast(b), autocast(bias)
    dtype = out_dtype or default_result_dtype(a, a_scale, b_scale)
    keep_aux = backward_needs_aux(activation, a, b, bias)
    d, _ = _op.invoke(
        a, b, bias, group_sizes, ragged, activation, dtype, keep_aux, tf32, tune, a_scale, b_scale
    )
    return d
