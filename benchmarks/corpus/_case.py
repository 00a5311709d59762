"""What a corpus entry is, and how a kernel is spread over sizes and warps."""

from __future__ import annotations

import inspect
import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import triton
from triton.compiler import ASTSource

_DIVISIBLE = [["tt.divisibility", 16]]
_LARGEST_UNROLLED_DOT = 512
_POINTER_SUFFIXES = {"_f32": "*fp32", "_ids": "*i64", "_i8": "*i8"}
ROWS = {"BLOCK": (512, 1024, 2048, 4096, 8192, 16384, 32768), "warps": (2, 4, 8, 16, 32)}
# triton-xpu 3.3's pipeliner asserts on a block pointer that is made inside the loop.
UNPIPELINED = 1
HAS_DESCRIPTORS = hasattr(triton.language, "make_tensor_descriptor")


@dataclass(frozen=True)
class Case:
    """One specialisation of one kernel, ready for `triton.compile`."""

    family: str
    name: str
    # A path stands for a TTIR file.
    source: ASTSource | str
    options: dict[str, Any]
    # Scalar multiply-adds per lane that its dots unroll into where DPAS is not used.
    unrolled_dot_size: int = 0

    def suits(self, device: str) -> bool:
        """Triton has no DPAS on dg2, where a large dot then takes minutes to build."""
        return device != "dg2" or self.unrolled_dot_size <= _LARGEST_UNROLLED_DOT


def _signature(kernel: triton.JITFunction, dtype: str) -> dict[str, str]:
    """Types follow the parameters' names: `_ptr` points at `dtype`, and see `_POINTER_SUFFIXES`."""
    suffixes = {"_ptr": f"*{dtype}", **_POINTER_SUFFIXES}
    signature = {}
    for name, parameter in inspect.signature(kernel.fn).parameters.items():
        pointer = next((kind for end, kind in suffixes.items() if name.endswith(end)), None)
        scalar = "fp32" if parameter.annotation is float else "i32"
        signature[name] = "constexpr" if name.isupper() else pointer or scalar
    return signature


def variants(
    family: str,
    kernel: triton.JITFunction,
    count: int,
    *,
    keep: Callable[..., bool] = lambda **_: True,
    dot_size: Callable[..., int] = lambda **_: 0,
    stages: int = 2,
    dtype: tuple[str, ...] = ("bf16", "fp16", "fp32"),
    aligned: tuple[bool, ...] = (True, True, False),
    **axes: tuple[Any, ...],
) -> Iterator[Case]:
    """`count` seeded draws from the grid of `axes` (`warps` and the constexprs) that `keep` admits.

    Element type and alignment are drawn per case, so no two cases differ in those alone.
    """
    grid = [dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values())]
    grid = [point for point in grid if keep(**point)]
    draw = random.Random(kernel.__name__)

    for point in draw.sample(grid, min(count, len(grid))):
        element, is_aligned = draw.choice(dtype), draw.choice(aligned)
        signature = _signature(kernel, element)
        attributes = {
            (index,): _DIVISIBLE
            for index, kind in enumerate(signature.values())
            if kind.startswith("*") or (kind == "i32" and is_aligned)
        }
        constexprs = {name: value for name, value in point.items() if name != "warps"}
        sizes = "-".join(str(int(value)) for value in constexprs.values())
        yield Case(
            family,
            f"{kernel.__name__}-{element}-{sizes}-w{point['warps']}{'' if is_aligned else '-odd'}",
            ASTSource(kernel, signature, constexprs, attributes),
            {"num_warps": point["warps"], "num_stages": stages},
            dot_size(**point) // (point["warps"] * 32),
        )


def per_lane(low: int, high: int, *tile: str) -> Callable[..., bool]:
    """Admits the points whose tile gives each SIMD32 lane from `low` to `high` elements."""

    def admits(**point: int) -> bool:
        elements = 1
        for axis in tile:
            elements *= point[axis]
        return low * 32 * point["warps"] <= elements <= high * 32 * point["warps"]

    return admits
