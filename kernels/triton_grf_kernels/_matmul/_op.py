"""`matmul`: the one-line, differentiable front of the regular plans."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from .._checks import check_dtype, check_same_device, check_shape
from .._library import autocast, define_op
from . import _front
from ._config import (
    Epilogue,
    GemmConfig,
    MatrixLayout,
    ScaleMode,
    addend_dtypes,
    check_scaled,
    result_shape,
)
from ._problem import Problem

_OP = "matmul"
_SCHEMA = (
    "matmul(Tensor a, Tensor b, Tensor? bias, Tensor? c, Tensor? a_scale, Tensor? b_scale, "
    "str? activation, ScalarType dtype, bool keep_aux, float alpha, float beta, bool tf32, "
    "bool tune) -> (Tensor, Tensor)"
)


def _check(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None,
    c: Tensor | None,
    a_scale: Tensor | None,
    b_scale: Tensor | None,
    activation: str | None,
    dtype: torch.dtype,
    keep_aux: bool,
    *unchecked: Any,
) -> tuple[tuple[int, ...], torch.dtype, Epilogue]:
    check_same_device(_OP, a=a, b=b, bias=bias, c=c, a_scale=a_scale, b_scale=b_scale)
    epilogue = _front.checked_epilogue(_OP, a, b, bias, activation, dtype, keep_aux)
    shape = result_shape(_OP, a.shape, b.shape)
    if bias is not None:
        check_shape(_OP, "bias", bias, shape[-1:])
    if c is not None:
        check_dtype(_OP, "c", c.dtype, (*addend_dtypes(dtype), dtype))
        check_shape(_OP, "c", c, shape)
    for name, scale, length in (("a_scale", a_scale, shape[-2]), ("b_scale", b_scale, shape[-1])):
        if scale is not None:
            check_scaled(a.dtype, dtype)
            check_dtype(_OP, name, scale.dtype, (torch.float32,))
            if scale.numel() != 1:
                check_shape(_OP, name, scale, (length,))
    return shape, dtype, epilogue


def _scale_mode(scale: Tensor | None) -> ScaleMode | None:
    return None if scale is None else "tensor" if scale.numel() == 1 else "vector"


def _problem(*arguments: Any) -> Problem:
    shape, dtype, epilogue = _check(*arguments)
    a, b, bias, c, a_scale, b_scale, *_, alpha, beta, tf32 = arguments
    config = GemmConfig(
        MatrixLayout.of(a),
        MatrixLayout.of(b),
        MatrixLayout(dtype, shape),
        c=None if c is None else MatrixLayout.of(c),
        alpha=alpha,
        beta=0 if c is None else beta,
        tf32=tf32,
        bias_dtype=None if bias is None else bias.dtype,
        a_scale=_scale_mode(a_scale),
        b_scale=_scale_mode(b_scale),
    )
    return Problem(config, epilogue)


def _run(*arguments: Any) -> _front.Outputs:
    a, b, bias, c, a_scale, b_scale = tensors = arguments[:6]
    problem = _front.problem_of(_problem, tensors, *arguments[6:-1])
    bias, a_scale, b_scale = map(_front.packed, (bias, a_scale, b_scale))
    tune = arguments[-1]
    return _front.run_problem(problem, a, b, tune, bias=bias, c=c, a_scale=a_scale, b_scale=b_scale)


def _fake(a: Tensor, *arguments: Any) -> _front.Outputs:
    return _front.new_outputs(a, *_check(a, *arguments))


def _setup_context(ctx: Any, inputs: tuple[Any, ...], output: _front.Outputs) -> None:
    ctx.activation, ctx.dtype, keep_aux, *ctx.options = inputs[6:]
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*inputs[:6], _front.kept_for_gradient(ctx.activation, keep_aux, output))


def _backward(ctx: Any, grad_d: Tensor | None, grad_aux: Tensor | None) -> tuple[Any, ...]:
    *tensors, kept = ctx.saved_tensors
    a, b, bias, c, _, _ = tensors
    alpha, beta, tf32, tune = ctx.options
    if any(ctx.needs_input_grad[4:6]):
        raise TypeError(f"{_OP}: scales have no gradient; detach them")
    grad = _front.gradient_before_activation(
        ctx.activation,
        (grad_d, grad_aux),
        kept,
        lambda: _call(*tensors, None, ctx.dtype, False, *ctx.options)[0],
    )
    grads: list[Tensor | None] = [None] * len(ctx.needs_input_grad)
    if grad is None:
        return tuple(grads)
    options = {"alpha": alpha, "tf32": tf32, "tune": tune}
    if ctx.needs_input_grad[0]:
        grads[0] = matmul(_front.as_operand(_OP, grad, a), b.mT, **options).sum_to_size(a.shape)
    if ctx.needs_input_grad[1]:
        grads[1] = matmul(a.mT, _front.as_operand(_OP, grad, b), **options).sum_to_size(b.shape)
    if ctx.needs_input_grad[2]:
        grads[2] = grad.sum(tuple(range(grad.dim() - 1)), dtype=torch.float32).to(bias.dtype)
    if ctx.needs_input_grad[3]:
        grads[3] = beta * grad.to(c.dtype)
    return tuple(grads)


_call = define_op(_SCHEMA, _run, _fake, backward=_backward, setup_context=_setup_context)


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
) -> Tensor:
    """`activation(alpha * a @ b + beta * c + bias)` for `a` [..., M, K] and `b` [..., K, N].

    Batches and `c` broadcast; `bias` is [N]. `activation` is "relu", "gelu" (its tanh form) or
    "silu". int8 and fp8 operands take fp32 scales: one value, or one per row of `a` and per column
    of `b`. `tune` times the algorithms at the first call that finds no saved result.
    """
    if not (isinstance(a, Tensor) and isinstance(b, Tensor) and isinstance(c, Tensor | None)):
        raise TypeError(f"{_OP}: a and b must be tensors, and c a tensor or None")
    if torch._C._is_any_autocast_enabled():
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
            a = a.reshape(rows, a.shape[-1])
            c = None if c is None else c.reshape(rows, n)
        else:
            a, b = _flatten_batch(a, batch, "a"), _flatten_batch(b, batch, "b")
            c = None if c is None else _flatten_batch(c, batch, "c")
    scaled = a_scale is not None or b_scale is not None
    dtype = out_dtype or _front.default_result_dtype(a.dtype, scaled)
    keep_aux = _front.wants_aux(activation, a, b, bias, c)
    d, _ = _call(
        a, b, bias, c, a_scale, b_scale, activation, dtype, keep_aux, alpha, beta, tf32, tune
    )
    return d if shape is None else d.view(shape)
