"""`matmul`: the differentiable function that runs a `GemmConfig`'s plan."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._checks import check_dtype, check_shape
from .._compat import is_any_autocast_enabled
from .._library import autocast, eager_call_key, needs_gradient
from .._tuning import timing
from .config import GemmConfig, MatrixLayout, addend_dtypes, result_shape
from .handle import handle_of
from .product_op import ProductOp, backward_needs_aux, default_result_dtype, laid_out_as

_OP = "matmul"
_SCHEMA = (
    "matmul(Tensor a, Tensor b, Tensor? bias, Tensor? c, Tensor? a_scale, Tensor? b_scale, "
    "str? activation, ScalarType dtype, bool keep_aux, float alpha, float beta, bool tf32, "
    "bool tune, bool triton_only=False, bool fast_accum=False) -> (Tensor, Tensor)"
)


class _Call(NamedTuple):
    """The op's arguments, in the schema's order."""

    a: Tensor
    b: Tensor
    bias: Tensor | None
    c: Tensor | None
    a_scale: Tensor | None
    b_scale: Tensor | None
    activation: str | None
    dtype: torch.dtype
    keep_aux: bool
    alpha: float
    beta: float
    tf32: bool
    tune: bool
    triton_only: bool = False
    fast_accum: bool = False


class _MatmulOp(ProductOp):
    def check_shapes(self, call: _Call) -> tuple[tuple[int, ...], tuple[int, ...]]:
        shape = result_shape(_OP, call.a.shape, call.b.shape)
        if call.bias is not None:
            check_shape(_OP, "bias", call.bias, shape[-1:])
        if call.c is not None:
            check_dtype(_OP, "c", call.c.dtype, (*addend_dtypes(call.dtype), call.dtype))
            check_shape(_OP, "c", call.c, shape)
        return shape, shape[-1:]

    def config(self, call: _Call, *a_b_d: MatrixLayout, **common: Any) -> GemmConfig:
        if call.c is not None:
            common.update(c=MatrixLayout.of(call.c), beta=call.beta)
        return GemmConfig(*a_b_d, alpha=call.alpha, fast_accum=call.fast_accum, **common)

    def gradients(self, call: Any, grad: Tensor, needed: set[str]) -> dict[str, Tensor]:
        a, b, grads = call.a, call.b, {}
        product = functools.partial(
            matmul, alpha=call.alpha, tf32=call.tf32, tune=call.tune, triton_only=call.triton_only
        )
        if "a" in needed:
            grads["a"] = laid_out_as(a, product, grad.to(a.dtype), b.mT).sum_to_size(a.shape)
        if "b" in needed:
            grads["b"] = laid_out_as(b, product, a.mT, grad.to(b.dtype)).sum_to_size(b.shape)
        if "bias" in needed:
            sums = grad.sum(tuple(range(grad.dim() - 1)), dtype=torch.float32)
            grads["bias"] = sums.to(call.bias.dtype)
        if "c" in needed:
            grads["c"] = call.beta * grad.to(call.c.dtype)
        return grads


_op = _MatmulOp(_SCHEMA, _Call)


def _broadcast(name: str, tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    sizes = zip(reversed(tensor.shape), reversed(shape), strict=False)
    if tensor.dim() > len(shape) or any(size != 1 and size != full for size, full in sizes):
        raise ValueError(f"{_OP}: {name} of shape {tuple(tensor.shape)} does not expand to {shape}")
    return tensor.expand(shape)


def _flatten_batch(tensor: Tensor, batch: tuple[int, ...], name: str) -> Tensor:
    if tensor.dim() <= 2:
        return tensor
    matrix = tuple(tensor.shape[-2:])
    return _broadcast(name, tensor, (*batch, *matrix)).reshape(math.prod(batch), *matrix)


def matmul(
    a: Tensor,
    b: Tensor,
    *,
    bias: Tensor | None = None,
    activation: str | None = None,
    c: Tensor | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    a_scale: Tensor | None = None,
    b_scale: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    tf32: bool = False,
    tune: bool = False,
    triton_only: bool = False,
    fast_accum: bool = False,
) -> Tensor:
    """`activation(alpha * a @ b + beta * c + bias)` for `a` [..., M, K] and `b` [..., K, N].

    Batches and `c` broadcast; `bias` is [N]. `activation` is "relu", "gelu" (its tanh form) or
    "silu". int8 and fp8 operands take fp32 scales: one value, or one per row of `a` and per column
    of `b`. `tune` times the algorithms at the first call that finds no saved result. The vendor's
    library is used where it is not known to be slower, unless `triton_only` is set. `fast_accum`
    lets Hopper sum fp8 products in fewer bits than float32 has.
    """
    key = plan = None
    if c is None and not tune and a is not None:
        tensors = a, b, bias, a_scale, b_scale
        options = activation, alpha, beta, out_dtype, tf32, triton_only, fast_accum
        key = eager_call_key(tensors, *options)
        plan = None if key is None or timing.collections else handle_of(a.device)._plan_of_call(key)
        if plan is not None and (not needs_gradient(tensors) or plan._is_pytorchs_own(triton_only)):
            # A call with these layouts has passed the checks below, and needed no copies.
            if a.dim() == 2:
                return plan._run_eager(tensors, triton_only)
            problem = plan._problem
            d = plan._run_eager((a.reshape(problem.m, problem.k), *tensors[1:]), triton_only)
            return d.view(*a.shape[:-1], problem.n)
    if not (isinstance(a, Tensor) and isinstance(b, Tensor) and isinstance(c, Tensor | None)):
        raise TypeError(f"{_OP}: a and b must be tensors, and c a tensor or None")
    if is_any_autocast_enabled():
        a, b, bias, c = autocast(a), autocast(b), autocast(bias), autocast(c)
    shape = None
    if c is not None or a.dim() != 2 or b.dim() != 2:
        *_, m, n = result_shape(_OP, a.shape[-2:], b.shape[-2:])
        padding = (1,) * abs(a.dim() - b.dim())
        longer, shorter = (a, b) if a.dim() >= b.dim() else (b, a)
        pairs = zip(longer.shape[:-2], (*padding, *shorter.shape[:-2]), strict=True)
        batch = tuple(y if x == 1 else x for x, y in pairs)
        shape = (*batch, m, n)
        c = None if c is None else _broadcast("c", c, shape)
        if b.dim() == 2:
            # One tall matrix fills tiles better than a batch, and needs no sum in the gradient.
            rows = math.prod(a.shape[:-1])
            if isinstance(a_scale, Tensor) and a_scale.numel() != 1:
                a_scale = _broadcast("a_scale", a_scale, tuple(a.shape[:-1])).reshape(rows)
                key = None
            a = a.reshape(rows, a.shape[-1])
            c = None if c is None else c.reshape(rows, n)
        else:
            key = None
            a, b = _flatten_batch(a, batch, "a"), _flatten_batch(b, batch, "b")
            c = None if c is None else _flatten_batch(c, batch, "c")
    dtype = out_dtype or default_result_dtype(a, a_scale, b_scale)
    keep_aux = backward_needs_aux(activation, a, b, bias, c)
    arguments = (
        a, b, bias, c, a_scale, b_scale, activation, dtype, keep_aux, alpha, beta, tf32, tune,
        triton_only, fast_accum,
    )  # fmt: skip
    d, _ = _op.invoke(*arguments)
    is_new = key is not None and plan is None and not keep_aux
    if is_new and all(v is None or v.is_contiguous() for v in (bias, a_scale, b_scale)):
        _op.plan(_Call(*arguments), key)
    return d if shape is None else d.view(shape)


@torch.no_grad()
def warm_up_matmul(a: Tensor, b: Tensor, **options: Any) -> None:
    """Compile now the kernels that `matmul(a[:m], b, **options)` will need, for any m."""
    if a.dim() != 2:
        raise ValueError(f"warm_up_matmul: a must be [most rows, K], not {tuple(a.shape)}")
    c, a_scale = options.get("c"), options.get("a_scale")
    by_row = {"c": c} if c is not None and c.dim() == 2 else {}
    if a_scale is not None and a_scale.numel() > 1:
        by_row["a_scale"] = a_scale
    rows = 0
    while rows < len(a):
        # The choice of tile changes only every so often, and more rarely as m grows.
        rows += 1 + rows // 32
        matmul(a[:rows], b, **options | {name: each[:rows] for name, each in by_row.items()})
