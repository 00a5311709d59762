"""`grouped_matmul`: the one-line, differentiable front of the grouped plans."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._backend import Backend
from .._checks import check_same_device, check_shape
from .._compat import (
    is_any_autocast_enabled,
)
from .._layouts import cached_by_layout
from .._library import autocast, define_op
from . import front
from .config import Epilogue, GroupedGemmConfig, MatrixLayout, Ragged, check_groups, result_shape
from .problem import Problem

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


_TENSORS = ("a", "b", "bias", "group_sizes", "a_scale", "b_scale")


def _check(call: _Call) -> tuple[tuple[int, ...], Epilogue]:
    a, b, bias, group_sizes, ragged = call.a, call.b, call.bias, call.group_sizes, call.ragged
    check_same_device(_OP, **{name: getattr(call, name) for name in _TENSORS})
    if group_sizes.dim() != 1:
        raise ValueError(f"{_OP}: group_sizes must have shape (G,), not {tuple(group_sizes.shape)}")
    groups = group_sizes.shape[0]
    per_group = bias is not None and bias.dim() == 2
    check_groups(ragged, groups, group_sizes.dtype, per_group)
    epilogue = front.checked_epilogue(_OP, a, b, bias, call.activation, call.dtype, call.keep_aux)
    shape = result_shape(_OP, a.shape, b.shape, ragged, groups)
    if bias is not None:
        check_shape(_OP, "bias", bias, (groups, shape[-1]) if per_group else shape[-1:])
    b_scale_shape = (groups, shape[-1]) if ragged == "m" else shape[-1:]
    scales = (call.a_scale, shape[-2:-1]), (call.b_scale, b_scale_shape)
    front.check_scales(_OP, a.dtype, call.dtype, *scales)
    return shape, epilogue


@cached_by_layout
def _problem(_: Backend, *arguments: Any) -> Problem:
    call = _Call(*arguments)
    shape, epilogue = _check(call)
    config = GroupedGemmConfig(
        MatrixLayout.of(call.a),
        MatrixLayout.of(call.b),
        MatrixLayout(call.dtype, shape),
        groups=len(call.group_sizes),
        ragged=call.ragged,
        sizes_dtype=call.group_sizes.dtype,
        tf32=call.tf32,
        bias_dtype=None if call.bias is None else call.bias.dtype,
        bias_per_group=call.bias is not None and call.bias.dim() == 2,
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
        group_sizes=call.group_sizes.contiguous(),
        a_scale=front.packed(call.a_scale),
        b_scale=front.packed(call.b_scale),
    )


def _fake(*arguments: Any) -> front.Outputs:
    call = _Call(*arguments)
    shape, epilogue = _check(call)
    return front.new_outputs(call.a, shape, call.dtype, epilogue)


def _setup_context(ctx: Any, inputs: tuple[Any, ...], output: front.Outputs) -> None:
    front.save_call(ctx, _Call(*inputs), _TENSORS, output)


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
    call, kept, needed = front.saved_call(ctx, _OP, _TENSORS)
    a, b, ragged = call.a, call.b, call.ragged
    grad = front.gradient_before_activation(
        call.activation,
        (grad_d, grad_aux),
        kept,
        lambda: _call(*call._replace(activation=None, keep_aux=False))[0],
    )
    grads: dict[str, Tensor] = {}
    if grad is None:
        return front.in_order(ctx, grads)

    def along(ragged: Ragged) -> functools.partial[Tensor]:
        options = {"ragged": ragged, "tf32": call.tf32, "tune": call.tune}
        return functools.partial(grouped_matmul, group_sizes=call.group_sizes, **options)

    if "a" in needed:
        narrow = front.as_operand(_OP, grad, a)
        if ragged == "batch":
            grads["a"] = front.laid_out_as(a, along("batch"), narrow, b.mT)
        else:
            grads["a"] = along("m")(narrow, b.mT) if ragged == "m" else along("m")(b, narrow.mT).mT
    if "b" in needed:
        narrow = front.as_operand(_OP, grad, b)
        if ragged == "k":
            grads["b"] = along("m")(a.mT, narrow)
        else:
            grads["b"] = front.laid_out_as(b, along("k" if ragged == "m" else ragged), a.mT, narrow)
    if "bias" in needed:
        grads["bias"] = _bias_gradient(grad, call.bias, call.group_sizes, ragged)
    return front.in_order(ctx, grads)


_call = define_op(
    _SCHEMA,
    lambda *arguments: front.as_outputs(*_run(*arguments)),
    _fake,
    backward=_backward,
    setup_context=_setup_context,
    direct=_run,
)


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
    """One product per group, in one launch. `group_sizes` [G] holds sizes and stays on the device.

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
    scaled = a_scale is not None or b_scale is not None
    dtype = out_dtype or front.default_result_dtype(a.dtype, scaled)
    keep_aux = front.wants_aux(activation, a, b, bias)
    d, _ = _call(
        a, b, bias, group_sizes, ragged, activation, dtype, keep_aux, tf32, tune, a_scale, b_scale
    )
    return d
