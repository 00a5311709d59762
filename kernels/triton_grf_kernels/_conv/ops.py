"""One `torch.library` op per direction. Each is the others' gradient."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from .._library import define_op
from .prepared import checked_result, prepare
from .problem import OP, Direction

_OPTIONS = "int[] stride, SymInt[] padding, int[] dilation, int groups, bool triton_only=False"


def _run(
    direction: Direction,
    a: Tensor,
    b: Tensor,
    c: Any,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
    triton_only: bool = False,
    pytorch_strides: bool = False,
) -> Tensor:
    options = tuple(stride), tuple(padding), tuple(dilation), groups, triton_only
    if direction == "forward":
        return prepare(a, b, c, direction, *options, pytorch_strides)(a, b, c)
    return prepare(a, b, tuple(c), direction, *options)(a, b)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.options = inputs[3:8]


def forward_gradients(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    x, weight = ctx.saved_tensors
    for_x, for_weight, for_bias = ctx.needs_input_grad[:3]
    return (
        _backward_data(gradient, weight, x.shape, *ctx.options) if for_x else None,
        _backward_weight(x, gradient, weight.shape, *ctx.options) if for_weight else None,
        gradient.sum((0, *range(2, gradient.ndim))) if for_bias else None,
        *[None] * (len(ctx.needs_input_grad) - 3),
    )


def _backward_data_gradients(ctx: Any, x: Tensor) -> tuple[Tensor | None, ...]:
    y, weight = ctx.saved_tensors
    for_y, for_weight = ctx.needs_input_grad[:2]
    return (
        forward(x, weight, None, *ctx.options) if for_y else None,
        _backward_weight(x, y, weight.shape, *ctx.options) if for_weight else None,
        *[None] * (len(ctx.needs_input_grad) - 2),
    )


def _backward_weight_gradients(ctx: Any, weight: Tensor) -> tuple[Tensor | None, ...]:
    x, y = ctx.saved_tensors
    for_x, for_y = ctx.needs_input_grad[:2]
    return (
        _backward_data(y, weight, x.shape, *ctx.options) if for_x else None,
        forward(x, weight, None, *ctx.options) if for_y else None,
        *[None] * (len(ctx.needs_input_grad) - 2),
    )


def _define(direction: Direction, name: str, operands: str, gradients: Any) -> Any:
    options = f"{_OPTIONS}, bool pytorch_strides=False" if direction == "forward" else _OPTIONS
    return define_op(
        f"{name}({operands}, {options}) -> Tensor",
        functools.partial(_run, direction),
        functools.partial(checked_result, direction),
        backward=gradients,
        setup_context=_save,
    )


forward = _define("forward", OP, "Tensor x, Tensor weight, Tensor? bias", forward_gradients)
_backward_data = _define(
    "backward_data",
    f"{OP}_backward_data",
    "Tensor gradient, Tensor weight, SymInt[] x_shape",
    _backward_data_gradients,
)
_backward_weight = _define(
    "backward_weight",
    f"{OP}_backward_weight",
    "Tensor x, Tensor gradient, SymInt[] weight_shape",
    _backward_weight_gradients,
)
