"""Each vendor's tiles, and the rough rates by which they are ranked."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, replace
from typing import Literal

import torch

from .._backend import Backend
from .config import FNUZ_FP8, FP8, OCP_FP8
from .problem import Problem

Form = Literal["general", "pointer", "tma", "descriptor"]
Kind = Literal["16bit", "16bit_grouped", "int8", "fp8", "fp8_fast", "tf32", "fp32"]


@dataclass(frozen=True)
class Tile:
    """A tile's sizes, and the options with which its kernel is compiled.

    The form "tma" takes descriptors from the host, "descriptor" makes its own,
    and "general" is the pointer form with no specialisation on the arguments.
    """

    form: Form
    m: int
    n: int
    k: int
    num_warps: int
    num_stages: int
    large_grf: bool = False
    simd_width: int | None = None
    # Launch one program per core, which loops over tiles.
    persistent: bool = False
    # The sums fill half the registers, so a tile of c or aux would spill.
    no_c_or_aux: bool = False
    # Fitted to timings: the factor on the estimate of a tile's loop, and its time outside the loop.
    slowdown: float | None = None
    start_us: float = 0.0
    # The slowdown when no second program shares the core to hide this one's latency.
    lone_slowdown: float = 1.0

    @property
    def strip_n(self) -> int:
        """The columns past the largest power of two. Only the form "tma" may have any."""
        return self.n - 2 ** (self.n.bit_length() - 1)


@dataclass(frozen=True)
class Tuning:
    """A kind of GPU's tiles, and the rates from which their times are estimated."""

    # For 16-bit operands. Only Hopper's rates are measured; the others come from data sheets.
    core_flops_per_us: float
    core_cache_bytes_per_us: float
    memory_bytes_per_us: float
    general: Tile
    tiles: dict[Kind, tuple[Tile, ...]]
    # The tile that adds up the parts of split-K, where that is not the general one.
    summing: Tile | None = None
    # Where they were fitted: that launch's time, and the factor by which split-K must win.
    split_costs: dict[Kind, tuple[float, float]] = field(default_factory=dict)


_NVIDIA_GENERAL = Tile("general", 32, 32, 32, 4, 1)
_NVIDIA_FP32 = (Tile("pointer", 64, 128, 16, 8, 3), Tile("pointer", 16, 64, 32, 4, 3))
_NVIDIA_8BIT = (Tile("pointer", 128, 128, 64, 8, 4), Tile("pointer", 16, 64, 128, 4, 4))

_NVIDIA_TF32 = (Tile("pointer", 128, 128, 32, 8, 3), Tile("pointer", 16, 64, 64, 4, 4))

_persistent = functools.partial(Tile, "tma", persistent=True)
_HOPPER = Tuning(
    5.3e6, 9e4, 2.8e6, replace(_NVIDIA_GENERAL, start_us=3.0),
    {
        "16bit": (
            _persistent(128, 256, 64, 8, 3, slowdown=0.65, start_us=1.1),
            _persistent(128, 128, 64, 4, 5, slowdown=0.66, start_us=0.9, lone_slowdown=1.06),
            Tile("tma", 128, 192, 64, 4, 5, slowdown=0.73, start_us=1.7),
            Tile("tma", 64, 320, 64, 4, 4, slowdown=0.65, start_us=1.9),
            Tile("tma", 64, 256, 64, 4, 5, slowdown=0.60, start_us=1.8),
            Tile("tma", 64, 192, 64, 4, 6, slowdown=0.63, start_us=1.3),
            Tile("tma", 64, 128, 128, 4, 4, slowdown=0.64, start_us=1.0),
            Tile("tma", 64, 64, 128, 4, 6, slowdown=0.72, start_us=0.7),
            Tile("tma", 64, 32, 256, 4, 4, slowdown=0.84, start_us=0.1, lone_slowdown=1.12),
            Tile("pointer", 128, 128, 64, 8, 3, slowdown=0.91, start_us=0.4, lone_slowdown=1.34),
            Tile("pointer", 64, 128, 64, 4, 4, slowdown=0.77, start_us=0.7, lone_slowdown=1.40),
            Tile("pointer", 16, 32, 256, 4, 5, slowdown=0.97, start_us=0.7, lone_slowdown=1.50),
            Tile("pointer", 16, 16, 512, 2, 4, slowdown=0.99, start_us=1.0, lone_slowdown=1.18),
        ),
        "16bit_grouped": (
            _persistent(128, 256, 64, 8, 3, slowdown=0.68, start_us=1.6),
            _persistent(128, 128, 64, 4, 5, slowdown=0.7, start_us=0.9),
            Tile("tma", 64, 128, 128, 4, 4, slowdown=0.76, start_us=0.5),
            Tile("tma", 64, 64, 128, 4, 6, slowdown=0.82, start_us=0.3),
            Tile("pointer", 128, 128, 64, 8, 3, slowdown=0.96, start_us=0.9),
            Tile("pointer", 64, 128, 64, 4, 4, slowdown=0.96, start_us=0.5),
            Tile("pointer", 16, 32, 256, 4, 5, slowdown=1.1, start_us=0.7),
        ),
        "int8": (
            Tile("tma", 128, 128, 128, 4, 3, slowdown=0.70, start_us=1.0, lone_slowdown=1.76),
            Tile("tma", 64, 128, 128, 4, 4, slowdown=0.71, start_us=1.1, lone_slowdown=1.36),
            Tile("tma", 64, 128, 256, 4, 4, slowdown=0.75, start_us=1.5),
            Tile("tma", 64, 32, 512, 4, 4, slowdown=0.83, start_us=1.0, lone_slowdown=1.04),
            Tile("pointer", 128, 128, 128, 8, 3, slowdown=0.81, start_us=1.5, lone_slowdown=1.66),
            Tile("pointer", 64, 32, 256, 4, 6, slowdown=1.08, start_us=1.2),
            Tile("pointer", 16, 32, 512, 4, 6, slowdown=1.25, start_us=1.1),
        ),
        "fp8": (
            _persistent(128, 128, 256, 8, 3, slowdown=0.82, start_us=1.8, lone_slowdown=1.28),
            Tile("tma", 64, 128, 256, 4, 4, slowdown=0.72, start_us=1.9),
            Tile("tma", 64, 128, 128, 4, 4, slowdown=0.77, start_us=0.9, lone_slowdown=1.36),
            Tile("tma", 64, 64, 256, 4, 6, slowdown=0.75, start_us=1.7),
            Tile("pointer", 64, 128, 128, 4, 4, slowdown=1.09, start_us=1.0, lone_slowdown=1.24),
            Tile("pointer", 64, 32, 256, 4, 6, slowdown=1.19, start_us=1.1),
            Tile("pointer", 16, 32, 512, 4, 5, slowdown=1.39, start_us=0.7, lone_slowdown=1.30),
        ),
        "fp8_fast": (
            _persistent(128, 256, 128, 8, 3, slowdown=0.63, start_us=3.1),
            _persistent(128, 128, 128, 4, 5, slowdown=0.64, start_us=1.8, lone_slowdown=1.08),
            Tile("tma", 128, 192, 128, 4, 5, slowdown=0.76, start_us=3.0),
            Tile("tma", 64, 128, 256, 4, 4, slowdown=0.65, start_us=1.7),
            Tile("tma", 64, 64, 256, 4, 6, slowdown=0.70, start_us=1.8),
            Tile("tma", 64, 32, 512, 4, 4, slowdown=0.68, start_us=1.1),
            Tile("pointer", 64, 128, 128, 4, 4, slowdown=0.81, start_us=0.8, lone_slowdown=1.12),
            Tile("pointer", 64, 32, 256, 4, 6, slowdown=0.84, start_us=1.1),
            Tile("pointer", 16, 32, 512, 4, 5, slowdown=1.37, start_us=0.7, lone_slowdown=1.56),
        ),
        "tf32": _NVIDIA_TF32,
        "fp32": _NVIDIA_FP32,
    },
    summing=Tile("pointer", 16, 64, 32, 4, 1),
    split_costs={"16bit": (1.5, 1.03)},
)  # fmt: skip

# These stay within the 99 KiB of shared memory that the smallest parts since Ampere have.
_NVIDIA = Tuning(
    2.5e6, 5e4, 1.5e6, _NVIDIA_GENERAL,
    {
        "int8": _NVIDIA_8BIT,
        "fp8": _NVIDIA_8BIT,
        "tf32": _NVIDIA_TF32,
        "fp32": _NVIDIA_FP32,
        "16bit": (
            Tile("pointer", 128, 128, 64, 8, 3),
            Tile("pointer", 64, 128, 64, 4, 4),
            Tile("pointer", 16, 64, 128, 4, 4),
        ),
    },
)  # fmt: skip

_AMD_MATRIX = (Tile("pointer", 128, 128, 64, 8, 2), Tile("pointer", 16, 64, 128, 4, 2))
_AMD_FP32 = (Tile("pointer", 128, 64, 32, 4, 2), Tile("pointer", 16, 64, 64, 4, 2))
_AMD = Tuning(
    2e6, 6e4, 4e6, Tile("general", 32, 32, 32, 4, 1),
    {
        "16bit": _AMD_MATRIX,
        "int8": _AMD_MATRIX,
        "fp8": _AMD_MATRIX,
        "tf32": _AMD_FP32,
        "fp32": _AMD_FP32,
    },
)  # fmt: skip


def _both_forms(*shapes: tuple[int, int, int, int, int, bool]) -> tuple[Tile, ...]:
    """2D block IO needs no addresses in registers, so what fits with pointers fits with it."""
    forms: tuple[Form, ...] = ("descriptor", "pointer")
    return tuple(Tile(form, *shape) for form in forms for shape in shapes)


_XE_OTHER = _both_forms((128, 128, 32, 32, 2, True))
_XE_HPC = Tuning(
    4e6, 6e4, 6e5, Tile("general", 16, 32, 32, 4, 1),
    {
        "16bit": (
            # These three are tiles of Intel's own GEMM benchmark, for prefill and for decoding.
            Tile("descriptor", 256, 256, 32, 32, 3, True, no_c_or_aux=True),
            Tile("descriptor", 256, 128, 32, 32, 3, True),
            Tile("descriptor", 8, 512, 64, 32, 3, True),
            *_both_forms(
                (128, 128, 32, 32, 3, True), (64, 64, 32, 16, 3, False), (8, 128, 32, 8, 3, True)
            ),
        ),
        "int8": _XE_OTHER,
        "fp8": _XE_OTHER,
        "tf32": _XE_OTHER,
        # Triton gives each warp of chained dots whole rows, so this tile is narrow.
        "fp32": _both_forms((128, 64, 16, 16, 2, True)),
    },
)  # fmt: skip

# Triton does not use these parts' DPAS, and its FMA dot keeps whole rows of K in registers.
_XE_FMA = (Tile("pointer", 32, 32, 16, 16, 2, True),)
_XE_FMA_8BIT = (Tile("pointer", 16, 32, 32, 16, 2, True),)
_XE_HPG = Tuning(
    3e5, 6e4, 5e5, Tile("general", 8, 16, 32, 8, 1, True, simd_width=16),
    {"16bit": _XE_FMA, "int8": _XE_FMA_8BIT, "fp8": _XE_FMA_8BIT, "fp32": _XE_FMA},
)  # fmt: skip


def tuning_for(backend: Backend) -> Tuning:
    if backend.name == "xpu":
        return _XE_HPC if backend.arch == "xe_hpc" else _XE_HPG
    if backend.name == "rocm":
        return _AMD
    return _HOPPER if backend.arch == "sm_90" else _NVIDIA


def nvidia_capability(backend: Backend) -> int:
    """The compute capability: 90 for sm_90, and 0 for another vendor's device."""
    return int(backend.arch.removeprefix("sm_")) if backend.name == "cuda" else 0


def fp8_dtypes(backend: Backend) -> tuple[torch.dtype, ...]:
    """The fp8 formats that the device multiplies. Intel's GPUs widen them to fp16 first."""
    if backend.name == "cuda":
        return OCP_FP8 if nvidia_capability(backend) >= 89 else ()
    if backend.name == "rocm":
        return {"gfx942": FNUZ_FP8, "gfx950": OCP_FP8}.get(backend.arch, ())
    return OCP_FP8 if backend.name == "xpu" else FP8


def kind_of(problem: Problem, backend: Backend) -> Kind:
    """The key of `Tuning.tiles` for a problem. A device ignores a shortcut that it lacks."""
    dtype = problem.config.a.dtype
    if dtype == torch.float32:
        has_tf32 = backend.arch in ("xe_hpc", "gfx942") or nvidia_capability(backend) >= 80
        return "tf32" if problem.config.tf32 and has_tf32 else "fp32"
    if dtype in FP8:
        return "fp8_fast" if problem.fast_accum and backend.arch == "sm_90" else "fp8"
    if dtype == torch.int8:
        return "int8"
    return "16bit_grouped" if problem.ragged and backend.arch == "sm_90" else "16bit"
