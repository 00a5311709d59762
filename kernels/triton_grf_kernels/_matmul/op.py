"""`matmul`: the one-line, differentiable front of the regular plans."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._backend import Backend, backend_of
from .._checks import check_dtype, check_same_device, check_shape
from .._compat import (
    is_any_autocast_enabled,
)
from .._layouts import BoundedCache, cached_by_layout
from .._library import autocast, define_op, plain_call
from . import front
from .config import (
    Epilogue,
    GemmConfig,
    MatrixLayout,
    addend_dtypes,
    result_shape,
)
from .handle import handle_of
from .problem import Problem

_OP = "matmul"
_SCHEMA = (
    "matmul(Tensor a, Tensor b, Tensor? bias, Tensor? c, Tensor? a_scale, Tensor? b_scale, "
    "str? activation, ScalarType dtype, bool keep_aux, float alpha, float beta, bool tf32, "
    "bool tune, bool triton_only=False) -> (Tensor, Tensor)"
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


_TENSORS = ("a", "b", "bias", "c", "a_scale", "b_scale")


def _check(call: _Call) -> tuple[tuple[int, ...], Epilogue]:
    a, b, bias, c, dtype = call.a, call.b, call.bias, call.c, call.dtype
    check_same_device(_OP, **{name: getattr(call, name) for name in _TENSORS})
    epilogue = front.checked_epilogue(_OP, a, b, bias, call.activation, dtype, call.keep_aux)
    shape = result_shape(_OP, a.shape, b.shape)
    if bias is not None:
        check_shape(_OP, "bias", bias, shape[-1:])
    if c is not None:
        check_dtype(_OP, "c", c.dtype, (*addend_dtypes(dtype), dtype))
        check_shape(_OP, "c", c, shape)
    front.check_scales(
        _OP, a.dtype, dtype, (call.a_scale, shape[-2:-1]), (call.b_scale, shape[-1:])
    )
    return shape, epilogue


@cached_by_layout
def _problem(_: Backend, *arguments: Any) -> Problem:
    call = _Call(*arguments)
    shape, epilogue = _check(call)
    config = GemmConfig(
        MatrixLayout.of(call.a),
        MatrixLayout.of(call.b),
        MatrixLayout(call.dtype, shape),
        c=None if call.c is None else MatrixLayout.of(call.c),
        alpha=call.alpha,
        beta=0 if call.c is None else call.beta,
        tf32=call.tf32,
        bias_dtype=None if call.bias is None else call.bias.dtype,
        a_scale=front.scale_mode(call.a_scale),
        b_scale=front.scale_mode(call.b_scale),
    )
    return Problem(config, epilogue)


def _run(*arguments: Any) -> tuple[Tensor, Tensor | None]:
    call = _Call(*arguments)
    return front.run_problem(
        _problem(*arguments),
        call,
        bias=front.packed(call.bias),
        c=call.c,
        a_scale=front.packed(call.a_scale),
        b_scale=front.packed(call.b_scale),
    )


def _fake(*arguments: Any) -> front.Outputs:
    call = _Call(*arguments)
    shape, epilogue = _check(call)
    return front.new_outputs(call.a, shape, call.dtype, epilogue)


def _setup_context(ctx: Any, inputs: tuple[Any, ...], output: front.Outputs) -> None:
    front.save_call(ctx, _Call(*inputs), _TENSORS, output)


def _backward(ctx: Any, grad_d: Tensor | None, grad_aux: Tensor | None) -> tuple[Any, ...]:
    call, kept, needed = front.saved_call(ctx, _OP, _TENSORS)
    a, b = call.a, call.b
    grad = front.gradient_before_activation(
        call.activation,
        (grad_d, grad_aux),
        kept,
        lambda: _call(*call._replace(activation=None, keep_aux=False))[0],
    )
    grads: dict[str, Tensor] = {}
    if grad is None:
        return front.in_order(ctx, grads)
    product = functools.partial(
        matmul, alpha=call.alpha, tf32=call.tf32, tune=call.tune, triton_only=call.triton_only
    )
    if "a" in needed:
        narrow = front.as_operand(_OP, grad, a)
        grads["a"] = front.laid_out_as(a, product, narrow, b.mT).sum_to_size(a.shape)
    if "b" in needed:
        narrow = front.as_operand(_OP, grad, b)
        grads["b"] = front.laid_out_as(b, product, a.mT, narrow).sum_to_size(b.shape)
    if "bias" in needed:
        sums = grad.sum(tuple(range(grad.dim() - 1)), dtype=torch.float32)
        grads["bias"] = sums.to(call.bias.dtype)
    if "c" in needed:
        grads["c"] = call.beta * grad.to(call.c.dtype)
    return front.in_order(ctx, grads)


_call = define_op(
    _SCHEMA,
    lambda *arguments: front.as_outputs(*_run(*arguments)),
    _fake,
    backward=_backward,
    setup_context=_setup_context,
    direct=_run,
)


# Eager calls that have passed the checks once, by `plain_call`'s key.
_repeats: BoundedCache[Callable[..., Tensor]] = BoundedCache()


def _repeat(call: _Call, shape: tuple[int, ...] | None) -> Callable[..., Tensor]:
    """The same product of other tensors. With a `shape`, the rows of `a` are in a batch."""
    problem, device, rows, triton_only = _problem(*call), call.a.device, call.a.shape, call[-1]
    # What serves the CPU can change.
    handle = None if device.index is None else handle_of(backend_of(device))

    def repeat(tensors: tuple[Any, ...]) -> Tensor:
        plan = (handle or handle_of(backend_of(device)))._plan(problem)
        if shape is None:
            return plan._product(tensors, triton_only)
        return plan._product((tensors[0].reshape(*rows), *tensors[1:]), triton_only).view(*shape)

    return repeat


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
) -> Tensor:
    """`activation(alpha * a @ b + beta * c + bias)` for `a` [..., M, K] and `b` [..., K, N].

    Batches and `c` broadcast; `bias` is [N]. `activation` is "relu", "gelu" (its tanh form) or
    "silu". int8 and fp8 operands take fp32 scales: one value, or one per row of `a` and per column
    of `b`. `tune` times the algorithms at the first call that finds no saved result. The vendor's
    library serves where it is not known to be slower, unless `triton_only` is set.
    """
    key = None
    if c is None and not tune:
        tensors = a, b, bias, a_scale, b_scale
        key = plain_call(tensors, activation, alpha, beta, out_dtype, tf32, triton_only)
        if key is not None and (repeat := _repeats.get(key)) is not None:
            return repeat(tensors)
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
    scaled = a_scale is not None or b_scale is not None
    dtype = out_dtype or front.default_result_dtype(a.dtype, scaled)
    keep_aux = front.wants_aux(activation, a, b, bias, c)
    arguments = (
        a, b, bias, c, a_scale, b_scale, activation, dtype, keep_aux, alpha, beta, tf32, tune,
        triton_only,
    )  # fmt: skip
    d, _ = _call(*arguments)
    if key is not None and all(v is None or v.is_contiguous() for v in (bias, a_scale, b_scale)):
        _repeats.keep(key, _repeat(_Call(*arguments), shape))
    return d if shape is None else d.view(shape)


@torch.no_grad()
def warm_up_matmul(a: Tensor, b: Tensor, **options: Any) -> None:
    """Build now the kernels that `matmul(a[:m], b, **options)` will need, for any m."""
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
