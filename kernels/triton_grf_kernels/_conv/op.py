"""`grouped_conv`, and one `torch.library` op per direction. Each is the others' gradient."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from .._backend import Backend
from .._checks import check_shape
from .._choices import VENDOR, record
from .._compat import is_any_autocast_enabled
from .._layouts import allocator_like, cached_by_layout
from .._library import autocast, define_op
from . import vendor
from .copies import copier, empty_channels_last
from .instances import choose_conv_instance, rounds_operands, runner_for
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

_OPTIONS = "int[] stride, SymInt[] padding, int[] dilation, int groups, bool triton_only=False"


class _PreparedConv(NamedTuple):
    algorithm: str
    # Takes the op's two operands and a contiguous bias or None.
    compute: Callable[[Tensor, Tensor, Tensor | None], Tensor]


def _checked_result(direction: Direction, a: Tensor, b: Tensor, c: Any, *options: Any) -> Tensor:
    """Check the arguments and allocate the result. `c` is the bias, or the result's shape."""
    geometry, shape = options[:4], c
    if direction == "forward":
        shape = output_shape(a.shape, b.shape, *geometry)
        check_tensors(b.shape[0], x=a, weight=b, bias=c)
    elif direction == "backward_data":
        check_tensors(0, gradient=a, weight=b)
        check_shape(OP, "gradient", a, output_shape(c, b.shape, *geometry))
    else:
        check_tensors(0, x=a, gradient=b)
        check_shape(OP, "gradient", b, output_shape(a.shape, c, *geometry))
    return empty_channels_last(a, shape) if a.stride(1) == 1 else a.new_empty(shape)


def _in_order(direction: Direction, a: Any, b: Any, result: Any) -> tuple[Any, Any, Any]:
    """An op's two operands and its result as x, weight, y."""
    if direction == "forward":
        return a, b, result
    return (result, b, a) if direction == "backward_data" else (a, result, b)


@cached_by_layout
def _prepare(
    backend: Backend,
    a: Tensor,
    b: Tensor,
    c: Any,
    direction: Direction,
    triton_only: bool,
    *geometry: Any,
) -> _PreparedConv:
    stride, padding, dilation, groups = geometry
    pairs = list(zip(padding[::2], padding[1::2], strict=True))
    result = _checked_result(direction, a, b, c, *geometry)
    new_result = allocator_like(result)

    def problem_of(*tensors: Tensor) -> ConvProblem:
        x, weight, y = _in_order(direction, *tensors)
        return ConvProblem.from_tensors(direction, x, weight, y, stride, pairs, dilation, groups)

    given = problem_of(a, b, result)
    tensors = [a, b, result]
    # All kernels but `patch` need channels-last order, and a dense weight.
    if not choose_conv_instance(given, triton_only=True).name.startswith("patch"):
        weight_at = _in_order(direction, *range(3))[1]
        for at, tensor in enumerate(tensors):
            layout = Layout.of(tensor)
            ready = (
                layout.is_dense_channels_last if at == weight_at else layout.has_contiguous_channels
            )
            if not ready and not at == weight_at == 2:
                tensors[at] = empty_channels_last(tensor, tensor.shape)
    problem = problem_of(*tensors)
    instance = choose_conv_instance(problem, triton_only=triton_only)

    if instance.name == VENDOR:
        layout = Layout.of(result)

        def by_library(a: Tensor, b: Tensor, bias: Tensor | None) -> Tensor:
            unwritten = a if direction == "forward" else new_result()
            found = vendor.compute(given, *_in_order(direction, a, b, unwritten), bias)
            return found if Layout.of(found) == layout else new_result().copy_(found)

        return _PreparedConv(VENDOR, by_library)

    runner = runner_for(instance, problem, isinstance(c, Tensor))
    new_written = allocator_like(tensors[2])
    copy_a, copy_b = copier(backend, a, tensors[0]), copier(backend, b, tensors[1])
    copy_back = copier(backend, tensors[2], result)

    def by_kernel(a: Tensor, b: Tensor, bias: Tensor | None) -> Tensor:
        written = new_written()
        runner(*_in_order(direction, copy_a(a), copy_b(b), written), bias)
        return copy_back(written)

    return _PreparedConv(instance.name, by_kernel)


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
) -> Tensor:
    third = tuple(c) if isinstance(c, list) else c
    triton_only = triton_only or rounds_operands(a.dtype, a.device)
    geometry = tuple(stride), tuple(padding), tuple(dilation), groups
    prepared = _prepare(a, b, third, direction, triton_only, *geometry)
    record(OP if direction == "forward" else f"{OP}_{direction}", prepared.algorithm)
    return prepared.compute(a, b, c.contiguous() if isinstance(c, Tensor) else None)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.options = inputs[3:]


def _forward_gradients(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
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
        _forward(x, weight, None, *ctx.options) if for_y else None,
        _backward_weight(x, y, weight.shape, *ctx.options) if for_weight else None,
        *[None] * (len(ctx.needs_input_grad) - 2),
    )


def _backward_weight_gradients(ctx: Any, weight: Tensor) -> tuple[Tensor | None, ...]:
    x, y = ctx.saved_tensors
    for_x, for_y = ctx.needs_input_grad[:2]
    return (
        _backward_data(y, weight, x.shape, *ctx.options) if for_x else None,
        _forward(x, weight, None, *ctx.options) if for_y else None,
        *[None] * (len(ctx.needs_input_grad) - 2),
    )


def _define(direction: Direction, name: str, operands: str, gradients: Any) -> Any:
    return define_op(
        f"{name}({operands}, {_OPTIONS}) -> Tensor",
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
    *,
    triton_only: bool = False,
) -> Tensor:
    """`torch.nn.functional.conv1d`, `conv2d` or `conv3d`, by the rank of `weight`.

    An axis's padding may also be a pair (before, after). Sums are taken in fp32. If the channels
    of `x` have stride 1, the result is channels-last; otherwise it is contiguous. The vendor's
    library is used where it is not known to be slower, unless `triton_only` is set.
    """
    geometry = parse_geometry(weight.shape, stride, padding, dilation, groups)
    if is_any_autocast_enabled():
        x, weight, bias = autocast(x), autocast(weight), autocast(bias)
    unbatched = x.ndim == weight.ndim - 1
    x = x.unsqueeze(0) if unbatched else x
    y = _forward(x, weight, bias, *geometry, triton_only)
    return y.squeeze(0) if unbatched else y
