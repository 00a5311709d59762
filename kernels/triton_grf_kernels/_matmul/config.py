"""Frozen descriptions of a matrix product. They hold exactly what determines its result."""

from __future__ import annotations

import enum
import math
import numbers
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import torch

from .._checks import check_choice, check_dtype
from .._layouts import may_overlap

Ragged = Literal["m", "k", "batch"]
ScaleMode = Literal["tensor", "vector"]

FLOATS = (torch.float32, torch.float16, torch.bfloat16)
OCP_FP8 = (torch.float8_e4m3fn, torch.float8_e5m2)
FNUZ_FP8 = (torch.float8_e4m3fnuz, torch.float8_e5m2fnuz)
FP8 = (*OCP_FP8, *FNUZ_FP8)
# Each program holds all the group sizes in registers.
_MOST_GROUPS = 4096
# Tile coordinates are 32-bit and can pass the end of a dimension by a few tiles.
_LONGEST_DIMENSION = 2**31 - 2**16
_LARGEST_EXACT_FLOAT32 = 2**24
_SCALE_MODES = {
    **dict.fromkeys(("a_scale", "b_scale"), (None, "tensor", "vector")),
    **dict.fromkeys(("c_scale", "d_scale"), (None, "tensor")),
}
SCALES_AND_AMAX = (*_SCALE_MODES, "d_amax")
_OP = "matmul"
_GROUPED_OP = "grouped_matmul"


class Epilogue(enum.Enum):
    """A bias, then an activation, after the product. AUX also stores the activation's input."""

    DEFAULT = (False, None, False)
    RELU = (False, "relu", False)
    GELU = (False, "gelu", False)
    SILU = (False, "silu", False)
    GELU_AUX = (False, "gelu", True)
    SILU_AUX = (False, "silu", True)
    BIAS = (True, None, False)
    BIAS_RELU = (True, "relu", False)
    BIAS_GELU = (True, "gelu", False)
    BIAS_SILU = (True, "silu", False)
    BIAS_GELU_AUX = (True, "gelu", True)
    BIAS_SILU_AUX = (True, "silu", True)

    def __init__(self, has_bias: bool, activation: str | None, has_aux: bool) -> None:
        self.has_bias = has_bias
        self.activation = activation
        self.has_aux = has_aux


@dataclass(frozen=True)
class MatrixLayout:
    """A matrix, or with three dimensions a batch of them. Strides count elements.

    The default strides are contiguous and row-major. A batch stride of 0 repeats one matrix.
    """

    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        shape = tuple(self.shape)
        strides = tuple(self.strides) or [math.prod(shape[i + 1 :]) for i in range(len(shape))]
        if len(shape) not in (2, 3) or len(strides) != len(shape):
            raise ValueError(
                f"{_OP}: a layout needs 2 or 3 sizes and as many strides, not {shape} and {strides}"
            )
        if not all(isinstance(number, int) for number in (*shape, *strides)):
            raise TypeError(f"{_OP}: sizes and strides must be ints, not {shape} and {strides}")
        if min(*shape, *strides) < 0 or max(shape) > _LONGEST_DIMENSION:
            raise ValueError(
                f"{_OP}: sizes must be from 0 to {_LONGEST_DIMENSION} and strides not negative; "
                f"got {shape} and {strides}"
            )
        # Zero the strides that address nothing, so that equivalent layouts compare equal.
        used = [strides[i] if size > 1 and 0 not in shape else 0 for i, size in enumerate(shape)]
        object.__setattr__(self, "shape", shape)
        object.__setattr__(self, "strides", tuple(used))

    @classmethod
    def of(cls, tensor: torch.Tensor) -> MatrixLayout:
        return cls(tensor.dtype, tensor.shape, tensor.stride())


def check_dtypes(op: str, a: torch.dtype, b: torch.dtype, d: torch.dtype) -> None:
    check_dtype(op, "a", a, (*FLOATS, torch.int8, *FP8))
    check_dtype(op, "b", b, next((kind for kind in (OCP_FP8, FNUZ_FP8) if a in kind), (a,)))
    narrow = (torch.int32,) if a == torch.int8 else FP8 if a in FP8 else ()
    check_dtype(op, f"the result for {a}", d, (*FLOATS, *narrow))


def check_epilogue(op: str, epilogue: Epilogue, d: torch.dtype) -> None:
    if d == torch.int32 and epilogue.activation in ("gelu", "silu"):
        raise TypeError(f"{op}: {epilogue.activation} needs a floating-point result, not {d}")
    if d in FP8 and epilogue.has_aux:
        raise TypeError(f"{op}: aux has the dtype of the result, which must then be wider than fp8")


def check_scaled(a: torch.dtype, d: torch.dtype) -> None:
    if a in FLOATS or d == torch.int32:
        raise TypeError(
            f"{_OP}: scales need int8 or fp8 operands and a floating-point result, not {a} and {d}"
        )


def check_groups(ragged: str, groups: int, sizes: torch.dtype, bias_per_group: bool) -> None:
    op = _GROUPED_OP
    check_choice(op, "ragged", ragged, ("m", "k", "batch"))
    check_dtype(op, "group_sizes", sizes, (torch.int32, torch.int64))
    if not 0 <= groups <= _MOST_GROUPS:
        raise ValueError(f"{op}: there can be 0 to {_MOST_GROUPS} groups, not {groups}")
    if bias_per_group and ragged == "batch":
        raise ValueError(f"{op}: with ragged='batch' the groups share one bias of shape (N,)")


def result_shape(
    op: str, a: tuple[int, ...], b: tuple[int, ...], ragged: str | None = None, groups: int = 0
) -> tuple[int, ...]:
    """Check the shapes of `a` and `b`, which may be symbolic, and return their product's."""
    if ragged is None:
        wanted = "[M, K] and [K, N], each with or without a batch that is equal or 1"
        batches = [shape[0] for shape in (a, b) if len(shape) == 3]
        leading = [size for size in batches if size != 1][:1] or batches[:1]
        fits = {len(a), len(b)} <= {2, 3} and all(size in (1, *leading) for size in batches)
    elif ragged == "m":
        wanted, leading = f"[M, K] and [{groups}, K, N]", []
        fits = len(a) == 2 and len(b) == 3 and b[0] == groups
    elif ragged == "k":
        wanted, leading = "[M, K] and [K, N]", [groups]
        fits = len(a) == len(b) == 2
    else:
        wanted, leading = "[B, M, K] and [B, K, N]", list(a[:1])
        fits = len(a) == len(b) == 3 and a[0] == b[0]
    if not fits or a[-1] != b[-2]:
        raise ValueError(f"{op}: a and b must be {wanted}, not {tuple(a)} and {tuple(b)}")
    return (*leading, a[-2], b[-1])


def addend_dtypes(d: torch.dtype) -> tuple[torch.dtype, ...]:
    """The dtypes allowed for `c` and the bias, given the result's. The first is the default."""
    if d == torch.int32:
        return (d,)
    return tuple(dict.fromkeys((torch.bfloat16 if d in FP8 else d, *FLOATS)))


@dataclass(frozen=True)
class _BaseConfig:
    a: MatrixLayout
    b: MatrixLayout
    d: MatrixLayout
    _: KW_ONLY
    c: MatrixLayout | None = None
    alpha: float = 1.0
    beta: float = 0.0
    tf32: bool = False
    bias_dtype: torch.dtype | None = None

    def _check(self, op: str, ragged: str | None = None, groups: int = 0) -> None:
        for name in ("a", "b", "d") if self.c is None else ("a", "b", "d", "c"):
            if not isinstance(getattr(self, name), MatrixLayout):
                raise TypeError(f"{op}: {name} must be a MatrixLayout; see MatrixLayout.of")
        check_dtypes(op, self.a.dtype, self.b.dtype, self.d.dtype)
        shape = result_shape(op, self.a.shape, self.b.shape, ragged, groups)
        for name, layout in (("d", self.d), ("c", self.c)):
            if layout is not None and layout.shape != shape:
                raise ValueError(f"{op}: {name} must have shape {shape}, not {layout.shape}")
        if may_overlap(self.d.shape, self.d.strides):
            raise ValueError(f"{op}: elements of d overlap with strides {self.d.strides}")
        addends = addend_dtypes(self.d.dtype)
        bias_dtype = self.bias_dtype or addends[0]
        check_dtype(op, "bias", bias_dtype, addends)
        if self.c is not None:
            check_dtype(op, "c", self.c.dtype, (*addends, self.d.dtype))
        elif self.beta != 0:
            raise ValueError(f"{op}: beta is {self.beta}, so c is needed")
        for name in ("alpha", "beta"):
            if not isinstance(getattr(self, name), numbers.Real):
                raise TypeError(f"{op}: {name} is fixed in the plan, so it must be a number")
            factor = float(getattr(self, name))
            whole = factor.is_integer() and abs(factor) <= _LARGEST_EXACT_FLOAT32
            if not (whole if self.d.dtype == torch.int32 else math.isfinite(factor)):
                raise ValueError(
                    f"{op}: {name} must be finite, and for an int32 result a whole number up to "
                    f"2**24, not {factor}"
                )
            object.__setattr__(self, name, factor)
        for name, modes in _SCALE_MODES.items():
            check_choice(op, name, getattr(self, name, None), modes)
        if any(getattr(self, name, None) for name in SCALES_AND_AMAX):
            check_scaled(self.a.dtype, self.d.dtype)
        object.__setattr__(self, "bias_dtype", bias_dtype)
        object.__setattr__(self, "tf32", bool(self.tf32) and self.a.dtype == torch.float32)


@dataclass(frozen=True, kw_only=True)
class GemmConfig(_BaseConfig):
    """`d = d_scale * epilogue(alpha * a_scale * b_scale * (a @ b) + beta * c_scale * c)`.

    A scale of "tensor" is one value; "vector" is one per row of `a` or column of `b`. `d_amax`
    asks for the largest magnitude before `d_scale`. With `beta` 0, `c` is not read. `fast_accum`
    lets Hopper keep the sums of fp8 products in its matrix unit, in fewer bits than float32 has.
    """

    a_scale: ScaleMode | None = None
    b_scale: ScaleMode | None = None
    c_scale: Literal["tensor"] | None = None
    d_scale: Literal["tensor"] | None = None
    d_amax: bool = False
    fast_accum: bool = False

    def __post_init__(self) -> None:
        self._check(_OP)
        object.__setattr__(self, "fast_accum", bool(self.fast_accum) and self.a.dtype in FP8)


@dataclass(frozen=True, kw_only=True)
class GroupedGemmConfig(_BaseConfig):
    """A product whose `ragged` dimension is split among `groups` by sizes kept on the device.

    "m": [M, K] and [G, K, N] give [M, N]. "k": [M, K] and [K, N] give [G, M, N].
    "batch": [B, M, K] and [B, K, N] give [B, M, N]. The scales are `GemmConfig`'s, but with "m" a
    "vector" `b_scale` is [G, N].
    """

    groups: int
    ragged: Ragged = "m"
    sizes_dtype: torch.dtype = torch.int32
    bias_per_group: bool = False
    a_scale: ScaleMode | None = None
    b_scale: ScaleMode | None = None

    def __post_init__(self) -> None:
        check_groups(self.ragged, self.groups, self.sizes_dtype, self.bias_per_group)
        self._check(_GROUPED_OP, self.ragged, self.groups)
