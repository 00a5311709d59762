"""Checks a direction's operands, chooses its instance, and prepares the copies around it."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._backend import Backend
from .._checks import check_shape
from .._choices import VENDOR, record
from .._compat import conv_memory_format
from .._layouts import allocator_like, cached_by_layout
from .._tuning.timing import timings_of
from . import vendor
from .copies import copier, empty_channels_last
from .instances import ConvInstance, runner_for, suitable_instances
from .problem import OP, ConvProblem, Direction, Layout, check_tensors, output_shape
from .tiles import estimated_saving_us

# Takes the direction's two operands and a contiguous bias or None.
Compute = Callable[[Tensor, Tensor, Tensor | None], Tensor]


class PreparedConv(NamedTuple):
    op: str
    algorithm: str
    compute: Compute
    # The device time that this saves beside the vendor's library, measured or estimated.
    saving_us: float

    def __call__(self, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
        record(self.op, self.algorithm)
        return self.compute(a, b, None if bias is None else bias.contiguous())


def _as_pytorch_would(x: Tensor, weight: Tensor, shape: Any, *geometry: Any) -> Tensor:
    """An empty result with the strides that `torch.convolution` gives."""
    stride, padding, dilation, groups = geometry
    if 0 in shape or x.numel() == 0:
        return x.new_empty(shape)
    pads = [max(pair) for pair in zip(padding[::2], padding[1::2], strict=True)]
    if x.dim() == 3:
        # PyTorch makes a signal contiguous, and takes it as an image of one row.
        image = (x if x.is_contiguous() else x.new_empty(()).expand(x.shape)).unsqueeze(2)
        lifted = [1, *stride], [0, 0, pads[0], pads[0]], [1, *dilation], groups
        row = (*shape[:2], 1, shape[2])
        return _as_pytorch_would(image, weight.unsqueeze(2), row, *lifted).squeeze(2).detach()
    order = conv_memory_format(x, weight, stride, pads, dilation, groups)
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=order)


def checked_result(direction: Direction, a: Tensor, b: Tensor, c: Any, *options: Any) -> Tensor:
    """Check the op's arguments and allocate the result. `c` is the bias, or the result's shape."""
    geometry, shape = options[:4], c
    if direction == "forward":
        shape = output_shape(a.shape, b.shape, *geometry)
        check_tensors(b.shape[0], x=a, weight=b, bias=c)
        if any(options[5:]):
            return _as_pytorch_would(a, b, shape, *geometry)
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


class _Call:
    """A call's operands and result, as they are given and as most kernels need them."""

    def __init__(self, direction: Direction, tensors: list[Tensor], *geometry: Any) -> None:
        self._direction, self._tensors, self._geometry = direction, tensors, geometry
        self.given = self._problem_of(tensors)

    def _problem_of(self, tensors: list[Tensor]) -> ConvProblem:
        stride, padding, dilation, groups = self._geometry
        pairs = list(zip(padding[::2], padding[1::2], strict=True))
        x, weight, y = _in_order(self._direction, *tensors)
        return ConvProblem.from_tensors(
            self._direction, x, weight, y, stride, pairs, dilation, groups
        )

    @functools.cached_property
    def _copies(self) -> list[Tensor]:
        """All kernels but `patch` need channels-last order, and a dense weight."""
        weight_at, copies = _in_order(self._direction, *range(3))[1], []
        for at, tensor in enumerate(self._tensors):
            layout = Layout.of(tensor)
            ready = layout.has_contiguous_channels
            if at == weight_at:
                ready = at == 2 or layout.is_dense_channels_last
            copies.append(tensor if ready else empty_channels_last(tensor, tensor.shape))
        return copies

    def kernels(self) -> dict[ConvInstance, list[Tensor]]:
        """Triton's instances, the heuristic's choice first, with the tensors that each takes."""
        direct = suitable_instances(self.given)
        patches = {one: self._tensors for one in direct if one.name.startswith("patch")}
        copied = dict.fromkeys(suitable_instances(self._problem_of(self._copies)), self._copies)
        return {**patches, **copied, **patches} if direct[0] in patches else {**copied, **patches}

    def by_kernel(self, instance: ConvInstance, tensors: list[Tensor], has_bias: bool) -> Compute:
        direction, backend, (a, b, result) = self._direction, instance._backend, self._tensors
        runner = runner_for(instance, self._problem_of(tensors), has_bias)
        new_written = allocator_like(tensors[2])
        copy_a, copy_b = copier(backend, a, tensors[0]), copier(backend, b, tensors[1])
        copy_back = copier(backend, tensors[2], result)

        in_order = operator.itemgetter(*_in_order(direction, *range(3)))

        def in_place(a: Tensor, b: Tensor, bias: Tensor | None) -> Tensor:
            written = new_written()
            x, weight, y = in_order((a, b, written))
            runner(x, weight, y, bias)
            return written

        if all(map(operator.is_, tensors, self._tensors)):
            return in_place
        return lambda a, b, bias: copy_back(in_place(copy_a(a), copy_b(b), bias))

    def by_library(self) -> Compute:
        direction, given, result = self._direction, self.given, self._tensors[2]
        new_result, strides, layout = allocator_like(result), result.stride(), Layout.of(result)

        def compute(a: Tensor, b: Tensor, bias: Tensor | None) -> Tensor:
            unwritten = a if direction == "forward" else new_result()
            found = vendor.compute(given, *_in_order(direction, a, b, unwritten), bias)
            fits = found.stride() == strides or Layout.of(found) == layout
            return found if fits else new_result().copy_(found)

        return compute


def _tuning_name(problem: ConvProblem) -> str:
    layouts = (f"{each.shape} by {each.strides}" for each in (problem.x, problem.weight, problem.y))
    geometry = f"stride {problem.stride}, padding {problem.padding}, dilation {problem.dilation}"
    return f"{problem.dtype}, {', '.join(layouts)}, {geometry}"


@cached_by_layout
def prepare(
    backend: Backend, a: Tensor, b: Tensor, c: Any, direction: Direction, *options: Any
) -> PreparedConv:
    """`options` are the op's, as tuples: the geometry, `triton_only` and `pytorch_strides`."""
    op = OP if direction == "forward" else f"{OP}_{direction}"
    with torch.no_grad():
        call = _Call(direction, [a, b, checked_result(direction, a, b, c, *options)], *options[:4])
        bias = c.contiguous() if isinstance(c, Tensor) else None
        kernels = call.kernels()
        ways: dict[str, Callable[[], Compute]] = {
            one.name: functools.partial(call.by_kernel, one, tensors, bias is not None)
            for one, tensors in kernels.items()
        }
        ours = next(iter(kernels))
        name, saving_us = ours.name, math.inf
        if backend.has_vendor_library and not options[4] and vendor.supports(call.given):
            ways[VENDOR] = call.by_library
            saving_us = estimated_saving_us(backend, ours._tile, call.given)
            name = name if saving_us > 0 else VENDOR

        def calls() -> dict[str, Callable[[], object]]:
            return {name: functools.partial(make(), a, b, bias) for name, make in ways.items()}

        timings = timings_of(op, _tuning_name(call.given), backend, calls) if a.numel() else {}
        if timed := ways.keys() & timings.keys():
            name = min(timed, key=timings.__getitem__)
            if VENDOR in timed:
                saving_us = timings[VENDOR] - timings[name]
        return PreparedConv(op, name, ways[name](), max(saving_us, 0))
