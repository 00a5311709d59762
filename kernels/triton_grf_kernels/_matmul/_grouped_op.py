"""`grouped_matmul`: the one-line, differentiable front of the grouped plans."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch import Tensor

from .._checks import check_same_device, check_shape
from .._library import autocast, define_op
from . import _front
from ._config import Epilogue, GroupedGemmConfig, MatrixLayout, Ragged, check_groups, result_shape
from ._problem import Problem

_OP = "grouped_matmul"
_SCHEMA = (
    "grouped_matmul(Tensor a, Tensor b, Tensor? bias, Tensor group_sizes, str ragged, "
    "str? activation, ScalarType dtype, bool keep_aux, bool tf32, bool tune) -> (Tensor, Tensor)"
)


def _check(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None,
    group_sizes: Tensor,
    ragged: str,
    activation: str | None,
    dtype: torch.dtype,
    keep_aux: bool,
    *unchecked: Any,
) -> tuple[tuple[int, ...], torch.dtype, Epilogue]:
    check_same_device(_OP, a=a, b=b, bias=bias, group_sizes=group_sizes)
    if group_sizes.dim() != 1:
        raise ValueError(f"{_OP}: group_sizes must have shape (G,), not {tuple(group_sizes.shape)}")
    groups = group_sizes.shape[0]
    per_group = bias is not None and bias.dim() == 2
    check_groups(ragged, groups, group_sizes.dtype, per_group)
    epilogue = _front.checked_epilogue(_OP, a, b, bias, activation, dtype, keep_aux)
    shape = result_shape(_OP, a.shape, b.shape, ragged, groups)
    if bias is not None:
        check_shape(_OP, "bias", bias, (groups, shape[-1]) if per_group else shape[-1:])
    return shape, dtype, epilogue


def _problem(*arguments: Any) -> Problem:
    shape, dtype, epilogue = _check(*arguments)
    a, b, bias, group_sizes, ragged, *_, tf32 = arguments
    config = GroupedGemmConfig(
        MatrixLayout.of(a),
        MatrixLayout.of(b),
        MatrixLayout(dtype, shape),
        groups=len(group_sizes),
        ragged=ragged,
        sizes_dtype=group_sizes.dtype,
        tf32=tf32,
        bias_dtype=None if bias is None else bias.dtype,
        bias_per_group=bias is not None and bias.dim() == 2,
    )
    return Problem(config, epilogue)


def _run(*arguments: Any) -> _front.Outputs:
    a, b, bias, group_sizes = tensors = arguments[:4]
    problem = _front.problem_of(_problem, tensors, *arguments[4:-1])
    return _front.run_problem(
        problem, a, b, arguments[-1], bias=_front.packed(bias), group_sizes=group_sizes.contiguous()
    )


def _fake(a: Tensor, *arguments: Any) -> _front.Outputs:
    return _front.new_outputs(a, *_check(a, *arguments))


def _setup_context(ctx: Any, inputs: tuple[Any, ...], output: _front.Outputs) -> None:
    ctx.ragged, ctx.activation, ctx.dtype, keep_aux, ctx.tf32, ctx.tune = inputs[4:]
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*inputs[:4], _front.kept_for_gradient(ctx.activation, keep_aux, output))


def _bias_gradient(grad: Tensor, bias: Tensor, group_sizes: Tensor, ragged: Ragged) -> Tensor:
    if ragged == "k":
        sums = grad.sum(1, dtype=torch.float32)
    else:
        # A product with ones sums each group's rows, and leaves out those that are in no group.
        ones = grad.new_ones(*grad.shape[:-2], 1, grad.shape[-2])
        along: Ragged = "k" if ragged == "m" else "batch"
        sums = grouped_matmul(ones, grad, group_sizes, ragged=along, out_dtype=torch.float32)[:, 0]
    return sums.sum_to_size(bias.shape).to(bias.dtype)


def _backward(ctx: Any, grad_d: Tensor | None, grad_aux: Tensor | None) -> tuple[Any, ...]:
    a, b, bias, group_sizes, kept = ctx.saved_tensors
    ragged = ctx.ragged
    product = functools.partial(
        grouped_matmul, group_sizes=group_sizes, tf32=ctx.tf32, tune=ctx.tune
    )
    grad = _front.gradient_before_activation(
        ctx.activation,
        (grad_d, grad_aux),
        kept,
        lambda: product(a, b, ragged=ragged, bias=bias, out_dtype=ctx.dtype),
    )
    grads: list[Tensor | None] = [None] * len(ctx.needs_input_grad)
    if grad is None:
        return tuple(grads)
    if ctx.needs_input_grad[0]:
        narrow = _front.as_operand(_OP, grad, a)
        if ragged == "k":
            grads[0] = product(b, narrow.mT, ragged="m").mT
        else:
            grads[0] = product(narrow, b.mT, ragged=ragged)
    if ctx.needs_input_grad[1]:
        along: Any = {"m": "k", "k": "m", "batch": "batch"}[ragged]
        grads[1] = product(a.mT, _front.as_operand(_OP, grad, b), ragged=along)
    if ctx.needs_input_grad[2]:
        grads[2] = _bias_gradient(grad, bias, group_sizes, ragged)
    return tuple(grads)


_call = define_op(_SCHEMA, _run, _fake, backward=_backward, setup_context=_setup_context)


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
) -> Tensor:
    """One product per group, in one launch. `group_sizes` [G] holds sizes and stays on the device.

    "m": [M, K] and [G, K, N] give [M, N]. "k": [M, K] and [K, N] give [G, M, N].
    "batch": [B, M, K] and [B, K, N] give [B, M, N]. Rows or matrices past the last group are zero.
    A negative size counts as 0, and groups are cut off where the dimension ends. `bias` is [N], or
    [G, N] for "m" and "k". The other options are `matmul`'s.
    """
    if not isinstance(a, Tensor):
        raise TypeError(f"grouped_matmul: a must be a tensor, not {type(a).__name__}")
    if torch._C._is_any_autocast_enabled():
        a, b, bias = autocast(a), autocast(b), autocast(bias)
    dtype = out_dtype or _front.default_result_dtype(a.dtype)
    keep_aux = _front.wants_aux(activation, a, b, bias)
    return _call(a, b, bias, group_sizes, ragged, activation, dtype, keep_aux, tf32, tune)[0]
