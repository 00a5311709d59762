"""A config and an epilogue, flattened into what kernels, estimates and checks read."""

from __future__ import annotations

import functools
from typing import NamedTuple

import torch

from .._block_io import BLOCK_IO_BYTES, is_surface
from .config import (
    SCALES_AND_AMAX,
    Epilogue,
    GemmConfig,
    GroupedGemmConfig,
    MatrixLayout,
    check_epilogue,
)

# Descriptors need every stride but the innermost, and the address, to be a multiple of this.
DESCRIPTOR_ALIGNMENT_BYTES = 16


class Operands(NamedTuple):
    """The tensors of one call, in the order of the kernel's parameters."""

    a: torch.Tensor
    b: torch.Tensor
    d: torch.Tensor
    bias: torch.Tensor | None = None
    group_sizes: torch.Tensor | None = None
    aux: torch.Tensor | None = None
    c: torch.Tensor | None = None
    a_scale: torch.Tensor | None = None
    b_scale: torch.Tensor | None = None
    c_scale: torch.Tensor | None = None
    d_scale: torch.Tensor | None = None
    d_amax: torch.Tensor | None = None


class Vector(NamedTuple):
    """A contiguous operand. The shape () matches any shape with one element."""

    dtype: torch.dtype
    shape: tuple[int, ...]


class Strides(NamedTuple):
    batch: int
    row: int
    col: int

    @classmethod
    def of(cls, layout: MatrixLayout | None) -> Strides:
        if layout is None:
            return cls(0, 0, 0)
        batch, row, col = (0, *layout.strides)[-3:]
        rows, cols = layout.shape[-2:]
        if rows == col == 1:
            # The stride of a single row is arbitrary, so choose one that a descriptor accepts.
            row = cols + -cols % DESCRIPTOR_ALIGNMENT_BYTES
        return cls(batch, row, col)

    @property
    def by_columns(self) -> bool:
        return self.row == 1 and self.col != 1


def fits_descriptor(layout: MatrixLayout) -> bool:
    strides = Strides.of(layout)
    inner, leading = sorted((strides.row, strides.col))
    width = layout.shape[-2 if strides.by_columns else -1]
    step = DESCRIPTOR_ALIGNMENT_BYTES // layout.dtype.itemsize
    return inner == 1 and leading >= width and leading % step == 0 and strides.batch % step == 0


def fits_block_io(layout: MatrixLayout) -> bool:
    """True if Intel's 2D block IO can access the matrix from an aligned address."""
    strides, element_bytes = Strides.of(layout), layout.dtype.itemsize
    height, width = layout.shape[-2:][:: -1 if strides.by_columns else 1]
    return (
        fits_descriptor(layout)
        and is_surface(height, width, max(strides.row, strides.col), element_bytes)
        and strides.batch * element_bytes % BLOCK_IO_BYTES == 0
    )


class Problem:
    """A config with its epilogue: the key of a plan in its device's cache."""

    def __init__(self, config: GemmConfig | GroupedGemmConfig, epilogue: Epilogue) -> None:
        if not isinstance(config, GemmConfig | GroupedGemmConfig):
            raise TypeError(f"a plan needs a GemmConfig or a GroupedGemmConfig, not {config!r}")
        if not isinstance(epilogue, Epilogue):
            raise TypeError(f"epilogue must be a member of Epilogue, not {epilogue!r}")
        self.config = config
        self.epilogue = epilogue
        self._hash = hash((config, epilogue))
        self.batch, self.m, self.n = (1, *config.d.shape)[-3:]
        self.k = config.a.shape[-1]
        self.ragged = config.ragged if isinstance(config, GroupedGemmConfig) else None
        self.groups = config.groups if isinstance(config, GroupedGemmConfig) else 0
        self.fast_accum = isinstance(config, GemmConfig) and config.fast_accum
        self.op = "grouped_matmul" if self.ragged else "matmul"
        self.sum_dtype = torch.int32 if config.a.dtype == torch.int8 else torch.float32
        check_epilogue(self.op, epilogue, config.d.dtype)
        self.operands = self._operands()

    def _operands(self) -> dict[str, MatrixLayout | Vector]:
        config = self.config
        wanted: dict[str, MatrixLayout | Vector] = {"a": config.a, "b": config.b, "d": config.d}
        bias_shape: tuple[int, ...] = (self.n,)
        if isinstance(config, GroupedGemmConfig):
            wanted["group_sizes"] = Vector(config.sizes_dtype, (self.groups,))
            if config.bias_per_group:
                bias_shape = (self.groups, self.n)
        vectors = {
            "a_scale": (self.m,),
            "b_scale": (self.groups, self.n) if self.ragged == "m" else (self.n,),
        }
        for name in SCALES_AND_AMAX:
            if mode := getattr(config, name, None):
                wanted[name] = Vector(torch.float32, vectors[name] if mode == "vector" else ())
        if config.c is not None:
            wanted["c"] = config.c
        if self.epilogue.has_bias:
            wanted["bias"] = Vector(config.bias_dtype, bias_shape)
        if self.epilogue.has_aux:
            wanted["aux"] = config.d
        return wanted

    @functools.cached_property
    def block_operands(self) -> frozenset[str]:
        """The names, among a, b, c and d, of the matrices that 2D block IO can access."""
        config = self.config
        # The values of `by_columns` that are ruled out. Block IO transposes only a dot's operands.
        # A group can end anywhere, but a surface's width cannot.
        banned = {
            "a": {"m": [True], "k": [False]}.get(self.ragged or "", []),
            "b": [True] if self.ragged == "k" else [],
            "c": [True],
            "d": [True],
        }
        if config.a.dtype.itemsize == 1:
            # A transposing load moves 32-bit elements, which suits 8-bit `b` but not 8-bit `a`.
            banned["a"] = [*banned["a"], True]
        return frozenset(
            name
            for name, by_columns in banned.items()
            if (layout := getattr(config, name)) is not None
            and fits_block_io(layout)
            and Strides.of(layout).by_columns not in by_columns
        )

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Problem)
            and self.epilogue is other.epilogue
            and self.config == other.config
        )

    def check(self, operands: Operands, device: torch.device) -> None:
        """Raise unless these are the tensors that the problem describes."""
        for name, tensor in operands._asdict().items():
            wanted = self.operands.get(name)
            if wanted is None and tensor is None:
                continue
            if wanted is None or tensor is None:
                verb = "takes no" if wanted is None else "needs"
                raise ValueError(f"{self.op}: this plan {verb} {name}; see its config and epilogue")
            if tensor.device != device:
                raise ValueError(f"{self.op}: {name} is on {tensor.device}; move it to {device}")
            if tensor.dtype != wanted.dtype:
                raise TypeError(f"{self.op}: {name} must be {wanted.dtype}, not {tensor.dtype}")
            shape = tuple(tensor.shape)
            if shape != wanted.shape and (wanted.shape or tensor.numel() != 1):
                raise ValueError(f"{self.op}: {name} must have shape {wanted.shape}, not {shape}")
            if isinstance(wanted, Vector):
                if not tensor.is_contiguous():
                    raise ValueError(f"{self.op}: {name} must be contiguous")
            elif MatrixLayout.of(tensor) != wanted:
                raise ValueError(
                    f"{self.op}: {name} has strides {tensor.stride()}, and the plan was made for "
                    f"{wanted.strides}"
                )
