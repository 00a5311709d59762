"""A convolution's description, and the checks on its arguments."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import torch

from .._checks import check_choice, check_dtype, check_same_device, check_shape
from .._layouts import may_overlap

Direction = Literal["forward", "backward_data", "backward_weight"]
PerAxis = int | Sequence[int]
Padding = int | str | Sequence[int | Sequence[int]]
_Any = TypeVar("_Any")

OP = "grouped_conv"
DIRECTIONS: tuple[Direction, ...] = ("forward", "backward_data", "backward_weight")
DTYPES = (torch.float32, torch.float16, torch.bfloat16)
RANKS = (1, 2, 3)
_INT32_MAX = 2**31 - 1
# Lanes past the end of a count are masked by comparing with it, so they must not wrap either.
_LARGEST_COUNT = _INT32_MAX - 2**16


def _one_per_axis(name: str, value: Padding, rank: int) -> list[Any]:
    values = list(value) if isinstance(value, (tuple, list)) else [value]
    if len(values) not in (1, rank):
        raise ValueError(f"{OP}: {name} must have one value or one per axis ({rank}), not {value}")
    return values * rank if len(values) == 1 else values


def _integer(name: str, value: Any, least: int) -> int:
    if not isinstance(value, (int, torch.SymInt)):
        if not isinstance(value, numbers.Integral):
            raise TypeError(f"{OP}: {name} must be given as integers, not as {value!r}")
        value = int(value)
    if value < least:
        raise ValueError(f"{OP}: {name} must be at least {least}, not {value}")
    return value


def parse_geometry(
    weight_shape: Sequence[int], stride: PerAxis, padding: Padding, dilation: PerAxis, groups: int
) -> tuple[list[int], list[int], list[int], int]:
    """Check the four options and expand them per axis. Padding is flat: before, after, ..."""
    rank = len(weight_shape) - 2
    if rank not in RANKS:
        raise ValueError(
            f"{OP}: weight must be [out channels, channels per group, *filter] with 1 to 3 filter "
            f"axes, not {tuple(weight_shape)}"
        )
    strides = [_integer("stride", value, 1) for value in _one_per_axis("stride", stride, rank)]
    dilations = [_integer("dilation", gap, 1) for gap in _one_per_axis("dilation", dilation, rank)]
    groups = _integer("groups", groups, 1)
    pads: list[int] = []
    if isinstance(padding, str):
        check_choice(OP, "padding", padding, ("same", "valid"))
        if padding == "same" and any(step != 1 for step in strides):
            raise ValueError(f"{OP}: padding 'same' needs stride 1; give the padding as numbers")
        for axis in range(rank):
            total = dilations[axis] * (weight_shape[2 + axis] - 1) if padding == "same" else 0
            pads += [total // 2, total - total // 2]
        return strides, pads, dilations, groups
    for pad in _one_per_axis("padding", padding, rank):
        pair = list(pad) if isinstance(pad, (tuple, list)) else [pad, pad]
        if len(pair) != 2:
            raise ValueError(f"{OP}: an axis's padding is one value or (before, after), not {pad}")
        pads += [_integer("padding", side, 0) for side in pair]
    return strides, pads, dilations, groups


def output_shape(
    x_shape: Sequence[int],
    weight_shape: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
) -> tuple[int, ...]:
    """The shape of `y`, from `parse_geometry`'s values. Raises if the shapes do not agree."""
    pairs = [padding[i : i + 2] for i in range(0, len(padding), 2)]
    stride, padding, dilation, _ = parse_geometry(weight_shape, stride, pairs, dilation, groups)
    if len(x_shape) != len(weight_shape):
        raise ValueError(
            f"{OP}: x must be [batch, channels, *size] with {len(weight_shape)} dimensions, as "
            f"weight has, not {tuple(x_shape)}"
        )
    if x_shape[1] != weight_shape[1] * groups:
        raise ValueError(
            f"{OP}: x has {x_shape[1]} channels, but weight {tuple(weight_shape)} with "
            f"groups={groups} takes {weight_shape[1] * groups}"
        )
    if weight_shape[0] % groups:
        raise ValueError(
            f"{OP}: groups={groups} must divide weight's {weight_shape[0]} output channels"
        )
    sizes = []
    for axis, (size, taps) in enumerate(zip(x_shape[2:], weight_shape[2:], strict=True)):
        padded = size + padding[2 * axis] + padding[2 * axis + 1]
        extent = dilation[axis] * (taps - 1) + 1
        if taps < 1:
            raise ValueError(f"{OP}: weight {tuple(weight_shape)} has an empty filter")
        if padded >= extent:
            sizes.append((padded - extent) // stride[axis] + 1)
        elif size == 0:
            sizes.append(0)
        else:
            raise ValueError(
                f"{OP}: on axis {axis} the filter spans {extent}, more than the padded input's "
                f"{padded}; add padding or use a smaller filter or dilation"
            )
    return (x_shape[0], weight_shape[0], *sizes)


def check_tensors(bias_length: int, **tensors: torch.Tensor | None) -> torch.device:
    """Check that all have one device and the first one's dtype, and any `bias`'s shape."""
    given = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    allowed: tuple[torch.dtype, ...] = DTYPES
    for name, tensor in given.items():
        check_dtype(OP, name, tensor.dtype, allowed)
        allowed = (tensor.dtype,)
    if "bias" in given:
        check_shape(OP, "bias", given["bias"], (bias_length,))
    return check_same_device(OP, **given)


@dataclass(frozen=True)
class Layout:
    """A tensor's shape and strides. A dimension of size 1 has stride 0."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def of(cls, tensor: torch.Tensor) -> Layout:
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        return cls(tuple(tensor.shape), tuple(stride if size > 1 else 0 for size, stride in steps))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def largest_offset(self) -> int:
        steps = zip(self.shape, self.strides, strict=True)
        return sum((size - 1) * stride for size, stride in steps) if self.size else 0

    @property
    def has_contiguous_channels(self) -> bool:
        return self.shape[1] == 1 or self.strides[1] == 1

    @property
    def is_dense_channels_last(self) -> bool:
        expected = 1
        for dim in (1, *range(len(self.shape) - 1, 1, -1), 0):
            if self.shape[dim] > 1 and self.strides[dim] != expected:
                return False
            expected *= self.shape[dim]
        return True


@dataclass(frozen=True)
class ConvProblem:
    """A direction of `y = conv(x, weight)`, for tensors of given shapes and strides.

    Make one with `from_tensors`. In the backward directions, `y` and the tensor that is written
    hold gradients.
    """

    direction: Direction
    dtype: torch.dtype
    device: torch.device
    x: Layout
    weight: Layout
    y: Layout
    stride: tuple[int, ...]
    # (before, after) for each axis.
    padding: tuple[tuple[int, int], ...]
    dilation: tuple[int, ...]
    groups: int

    @classmethod
    def from_tensors(
        cls,
        direction: Direction,
        x: torch.Tensor,
        weight: torch.Tensor,
        y: torch.Tensor,
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
    ) -> ConvProblem:
        """Describe and check the problem. The tensors are neither read nor kept."""
        check_choice(OP, "direction", direction, DIRECTIONS)
        device = check_tensors(0, x=x, weight=weight, y=y)
        geometry = parse_geometry(weight.shape, stride, padding, dilation, groups)
        check_shape(OP, "y", y, output_shape(x.shape, weight.shape, *geometry))
        strides, pads, dilations, groups = geometry
        written = written_by(direction, x, weight, y)
        if may_overlap(written.shape, written.stride()):
            raise ValueError(
                f"{OP}: elements of the tensor to be written may overlap (shape "
                f"{tuple(written.shape)}, strides {written.stride()}); do not pass an expanded one"
            )
        pairs = tuple(zip(pads[::2], pads[1::2], strict=True))
        layouts = Layout.of(x), Layout.of(weight), Layout.of(y)
        return cls(
            direction, x.dtype, device, *layouts, tuple(strides), pairs, tuple(dilations), groups
        )

    @property
    def rank(self) -> int:
        return len(self.stride)

    @property
    def largest_offset(self) -> int:
        """The largest offset, in elements, that is read or written in any of the tensors."""
        return max(layout.largest_offset for layout in (self.x, self.weight, self.y))

    @property
    def index_bits(self) -> int:
        """32 if every offset and pixel number fits in as many bits, else 64."""
        return 32 if self.largest_offset <= _INT32_MAX and self._has_small_counts else 64

    @property
    def _has_small_counts(self) -> bool:
        counts = [self.weight.size, self.x.shape[1], self.y.shape[1], *self.dilation]
        counts += [layout.shape[0] * math.prod(layout.shape[2:]) for layout in (self.x, self.y)]
        axes = zip(self.x.shape[2:], self.padding, self.stride, strict=True)
        counts += [size + sum(pads) + stride for size, pads, stride in axes]
        return max(counts) <= _LARGEST_COUNT


def oriented(problem: ConvProblem) -> tuple[Layout, Layout]:
    """The layouts of the kernels' `src` and `dst`. Backward-data reads `y` and writes `x`."""
    backward = problem.direction == "backward_data"
    return (problem.y, problem.x) if backward else (problem.x, problem.y)


def written_by(direction: Direction, x: _Any, weight: _Any, y: _Any) -> _Any:
    return y if direction == "forward" else x if direction == "backward_data" else weight
