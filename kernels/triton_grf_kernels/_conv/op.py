"""`grouped_conv`, and one `torch.library` op per direction. Each is the others' gradient."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._backend import Backend
from .._checks import check_shape
from .._layouts import cached_by_layout
from .._library import autocast, define_op
from .instances import Runner, choose_conv_instance, runner_for
from .problem import (
    OP,
    ConvProblem,
    Direction,
    Layout,
    Padding,
    PerAxis,
    check_tensors,
    output_shape,
    parse_geometry,
)

_GEOMETRY = "int[] stride, SymInt[] padding, int[] dilation, int groups"


class _Plan(NamedTuple):
    shape: Sequence[int]
    strides: Sequence[int]
    runner: Runner
    # Which operands are first copied into channels-last order.
    copy_a: bool
    copy_b: bool


def _empty_channels_last(like: Tensor, shape: Sequence[int]) -> Tensor:
    order = (0, *range(2, len(shape)), 1)
    return torch.empty_permuted(shape, order, dtype=like.dtype, device=like.device)


def _channels_last(tensor: Tensor) -> Tensor:
    return _empty_channels_last(tensor, tensor.shape).copy_(tensor)


def _checked_result(direction: Direction, a: Tensor, b: Tensor, c: Any, *geometry: Any) -> Tensor:
    """An op's result, unwritten. `c` is the bias in forward, else the result's shape."""
    if direction == "forward":
        shape = output_shape(a.shape, b.shape, *geometry)
        check_tensors(b.shape[0], x=a, weight=b, bias=c)
        return _empty_channels_last(a, shape)
    if direction == "backward_data":
        check_tensors(0, gradient=a, weight=b)
        check_shape(OP, "gradient", a, output_shape(c, b.shape, *geometry))
    else:
        check_tensors(0, x=a, gradient=b)
        check_shape(OP, "gradient", b, output_shape(a.shape, c, *geometry))
    return _empty_channels_last(a, c)


def _in_order(direction: Direction, a: Tensor, b: Tensor, result: Tensor) -> tuple[Tensor, ...]:
    """An op's two operands and its result as x, weight, y."""
    if direction == "forward":
        return a, b, result
    return (result, b, a) if direction == "backward_data" else (a, result, b)


@cached_by_layout
def _plan(_: Backend, a: Tensor, b: Tensor, c: Any, direction: Direction, *geometry: Any) -> _Plan:
    result = _checked_result(direction, a, b, c, *geometry)
    copy_a = not Layout.of(a).has_contiguous_channels
    if direction == "backward_weight":
        copy_b = not Layout.of(b).has_contiguous_channels
    else:
        copy_b = not Layout.of(b).is_dense_channels_last
    a = _empty_channels_last(a, a.shape) if copy_a else a
    b = _empty_channels_last(b, b.shape) if copy_b else b
    stride, padding, dilation, groups = geometry
    pairs = list(zip(padding[::2], padding[1::2], strict=True))
    x, weight, y = _in_order(direction, a, b, result)
    problem = ConvProblem.from_tensors(direction, x, weight, y, stride, pairs, dilation, groups)
    runner = runner_for(choose_conv_instance(problem), problem, isinstance(c, Tensor))
    return _Plan(result.shape, result.stride(), runner, copy_a, copy_b)


def _run(
    direction: Direction,
    a: Tensor,
    b: Tensor,
    c: Any,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
) -> Tensor:
    bias = c if isinstance(c, Tensor) else None
    third = tuple(c) if isinstance(c, list) else c
    plan = _plan(a, b, third, direction, tuple(stride), tuple(padding), tuple(dilation), groups)
    shape, strides, runner, copy_a, copy_b = plan
    result = a.new_empty_strided(shape, strides)
    x, weight, y = _in_order(
        direction, _channels_last(a) if copy_a else a, _channels_last(b) if copy_b else b, result
    )
    runner(x, weight, y, None if bias is None else bias.contiguous())
    return result


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.geometry = inputs[3:]


def _forward_gradients(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    x, weight = ctx.saved_tensors
    for_x, for_weight, for_bias = ctx.needs_input_grad[:3]
    return (
        _backward_data(gradient, weight, x.shape, *ctx.geometry) if for_x else None,
        _backward_weight(x, gradient, weight.shape, *ctx.geometry) if for_weight else None,
        gradient.sum((0, *range(2, gradient.ndim))) if for_bias else None,
        *(None,) * 4,
    )


def _backward_data_gradients(ctx: Any, x: Tensor) -> tuple[Tensor | None, ...]:
    y, weight = ctx.saved_tensors
    for_y, for_weight = ctx.needs_input_grad[:2]
    return (
        _forward(x, weight, None, *ctx.geometry) if for_y else None,
        _backward_weight(x, y, weight.shape, *ctx.geometry) if for_weight else None,
        *(None,) * 5,
    )


def _backward_weight_gradients(ctx: Any, weight: Tensor) -> tuple[Tensor | None, ...]:
    x, y = ctx.saved_tensors
    for_x, for_y = ctx.needs_input_grad[:2]
    return (
        _backward_data(y, weight, x.shape, *ctx.geometry) if for_x else None,
        _forward(x, weight, None, *ctx.geometry) if for_y else None,
        *(None,) * 5,
    )


def _define(direction: Direction, name: str, operands: str, gradients: Any) -> Any:
    return define_op(
        f"{name}({operands}, {_GEOMETRY}) -> Tensor",
        functools.partial(_run, direction),
        functools.partial(_checked_result, direction),
        backward=gradients,
        setup_context=_save,
    )


_forward = _define("forward", OP, "Tensor x, Tensor weight, Tensor? bias", _forward_gradients)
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


def grouped_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """`torch.nn.functional.conv1d`, `conv2d` or `conv3d`, by the rank of `weight`.

    An axis's padding may also be a pair (before, after). Sums are taken in fp32. If the channels
    of `x` have stride 1, it is read in place and the result is channels-last; otherwise it is
    copied and the result is contiguous.
    """
    geometry = parse_geometry(weight.shape, stride, padding, dilation, groups)
    if torch._C._is_any_autocast_enabled():
        x, weight, bias = autocast(x), autocast(weight), autocast(bias)
    unbatched = x.ndim == weight.ndim - 1
    x = x.unsqueeze(0) if unbatched else x
    y = _forward(x, weight, bias, *geometry)
    y = y if x.stride(1) == 1 else y.contiguous()
    return y.squeeze(0) if unbatched else y
