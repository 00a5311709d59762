"""Convolution problems for tests, and an oracle that shares no code with the kernels."""

import itertools
import math
from dataclasses import dataclass

import torch

from triton_grf_kernels import ConvProblem

DIRECTIONS = ("forward", "backward_data", "backward_weight")
DTYPES = (torch.float16, torch.bfloat16, torch.float32)
# Where each direction's result is among (x, weight, y).
WRITTEN = {"forward": 2, "backward_data": 0, "backward_weight": 1}
# It keeps a view aligned for Intel's block IO.
_GUARD = 32


@dataclass(frozen=True)
class Case:
    """Channels are per group. `padding` has a pair for each axis."""

    groups: int
    batch: int
    outs: int
    ins: int
    filter: tuple
    size: tuple
    stride: tuple
    dilation: tuple
    padding: tuple

    @classmethod
    def plain(cls, groups, batch, outs, ins, filter, size, stride=1, dilation=1, padding=0):
        """With a number standing for the same value on every axis and side."""
        stride, dilation, padding = (
            (value,) * len(size) if isinstance(value, int) else value
            for value in (stride, dilation, padding)
        )
        pairs = tuple((pad, pad) if isinstance(pad, int) else pad for pad in padding)
        return cls(groups, batch, outs, ins, filter, size, stride, dilation, pairs)

    @property
    def geometry(self):
        return self.stride, self.padding, self.dilation, self.groups

    @property
    def shapes(self):
        axes = zip(self.size, self.filter, *self.geometry[:3], strict=True)
        out = [(n + sum(p) - d * (f - 1) - 1) // s + 1 for n, f, s, p, d in axes]
        return (
            (self.batch, self.groups * self.ins, *self.size),
            (self.groups * self.outs, self.ins, *self.filter),
            (self.batch, self.groups * self.outs, *out),
        )

    def empty(self, dtype, device="cpu"):
        """Dense channels-last x, weight and y."""
        return [
            torch.empty((n, *size, c), dtype=dtype, device=device).movedim(-1, 1)
            for n, c, *size in self.shapes
        ]

    def problem(self, direction, tensors):
        return ConvProblem.from_tensors(direction, *tensors, *self.geometry)


def integers(tensor):
    """Fill it so that sums are exact in fp32, and soon not in 16 bits."""
    return tensor.copy_(torch.randint(-3, 7, tensor.shape))


def guarded(shape, dtype, device, *, dense=False):
    """(view, buffer): a channels-last view of integers with NaN on every side of every axis.

    A dense one has NaN only before and after it.
    """
    n, c, *size = shape
    inner = (math.prod(shape),) if dense else (n, *size, c)
    margins = [1] * (len(inner) - 1) + [_GUARD]
    outer = [length + 2 * margin for length, margin in zip(inner, margins, strict=True)]
    outer[-1] += -outer[-1] % _GUARD
    buffer = torch.full(outer, torch.nan, dtype=dtype, device=device)
    view = buffer[tuple(slice(m, m + length) for length, m in zip(inner, margins, strict=True))]
    return integers(view.view(n, *size, c).movedim(-1, 1)), buffer


def _taps(case):
    """For each tap that meets the image: its index, and the slices of x and y that it joins."""
    per_axis = []
    axes = zip(case.size, case.shapes[2][2:], case.filter, *case.geometry[:3], strict=True)
    for size, out, taps, stride, (before, _), dilation in axes:
        found = []
        for tap in range(taps):
            shift = tap * dilation - before
            used = [o for o in range(out) if 0 <= o * stride + shift < size]
            if used:
                read = slice(used[0] * stride + shift, used[-1] * stride + shift + 1, stride)
                found.append((tap, read, slice(used[0], used[-1] + 1)))
        per_axis.append(found)
    for choice in itertools.product(*per_axis):
        yield [(..., *part) for part in zip(*choice, strict=True)]


def oracle(case, direction, x, weight, y, bias=None, dtype=torch.float64):
    """The direction's result, as a sum over the taps of products of slices, in `dtype`."""
    groups = case.groups
    operands = [x.unflatten(1, (groups, -1)), weight.unflatten(0, (groups, -1))]
    operands.append(y.unflatten(1, (groups, -1)))
    written = WRITTEN[direction]
    result = torch.zeros_like(operands[written], dtype=dtype)
    first, second = (i for i in range(3) if i != written)
    axes = "dhw"[: len(case.size)]
    letters = [f"ngc{axes}", "gkc", f"ngk{axes}"]
    # A weight gradient is taken image by image, as BLAS is slow at one very long sum.
    target = "ngkc" if written == 1 else letters[written]
    formula = f"{letters[first]},{letters[second]}->{target}"
    for tap, read, out in _taps(case):
        parts = [read, tap, out]
        factors = (operands[i][parts[i]].to(dtype) for i in (first, second))
        term = torch.einsum(formula, *factors)
        result[parts[written]] += term.sum(0) if written == 1 else term
    result = result.flatten(0, 1) if written == 1 else result.flatten(1, 2)
    if bias is not None:
        result.movedim(1, -1).add_(bias)
    return result


def case_for(instance, rng):
    """A random awkward problem that `instance` serves. All share one compiled kernel per rank."""
    family, tile, *rest = instance.name.split("_")
    rank = instance.rank
    width = int(tile.split("x")[-1])
    stride = dilation = (1,) * rank
    if family == "depthwise":
        groups, outs, ins, filter = width + 3, 1, 1, (2, 3)[-rank:]
    elif family == "patch":
        groups, outs, ins, filter = width + 2, 1, 1, (3, 4)[-rank:]
        filter = filter if instance._tile.most_taps > 9 else (2, 4)[-rank:]
        stride = (2, 1 if instance.index_bits == 64 else 2)[-rank:]
    elif family in ("slide", "strided"):
        # The first leaves the last tile short of groups, the second leaves every tile part empty.
        choices = {16: [(12, 2, 2), (3, 8, 16)], 32: [(12, 2, 4), (6, 12, 4)]}
        choices[64] = [(3, 32, 24), (2, 40, 56)]
        groups, outs, ins = choices[width][instance.index_bits == 64]
        filter = (3, 2)[-rank:]
        stride = stride if family == "slide" else (2,) * rank
    elif family == "block":
        packed, wide = (
            [(16, 4, 4), (2, 16, 16), (12, 8, 8)],
            [(2, 32, 32), (3, 40, 56), (1, 136, 72)],
        )
        groups, outs, ins = rng.choice(packed if rest[0] == "packed" else wide)
        filter, dilation = (tuple(rng.randint(1, most) for _ in range(rank)) for most in (3, 2))
        # The stride along a tile is compiled in.
        stride = tuple(rng.randint(1, 2) for _ in range(rank))
    else:
        unit = int(rest[0].removeprefix("v"))
        groups, outs, ins = rng.choice([(1, 9, 5), (2, 3, 2), (5, 1, 1), (7, 2, 1), (1, 37, 19)])
        if family == "direct" and unit > 1:
            groups, outs, ins = unit * rng.choice([1, 5, 9]), 1, 1
        elif outs * unit < 200:
            outs, ins = outs * unit, ins * unit
        else:
            outs, ins = 136, 72
        filter, stride, dilation = (
            tuple(rng.randint(1, most) for _ in range(rank)) for most in (3, 4, 2)
        )
    padding = tuple((rng.randint(0, 3), rng.randint(0, 3)) for _ in range(rank))
    if family in ("patch", "strided"):
        # The parity of the padding before an axis is compiled in.
        pairs = enumerate(padding, instance.index_bits // 32)
        padding = tuple((before & 2 | axis % 2, after) for axis, (before, after) in pairs)
    longest = {1: 70, 2: 14, 3: 4}[rank]
    # At least two outputs on each axis, as a size of 1 has kernels of its own.
    size = tuple(
        d * (f - 1) + rng.randint(2, longest) for f, d in zip(filter, dilation, strict=True)
    )
    return Case(groups, rng.randint(1, 5), outs, ins, filter, size, stride, dilation, padding)
