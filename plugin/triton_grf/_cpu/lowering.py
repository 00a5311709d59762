"""Finds the SPIR-V that stands for a compiled kernel on the CPU device."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import Any

from .._compat.triton.modules import parse_module
from .._compat.triton.targets import SPIRV_ONLY_KEY
from .._core.errors import BuildError
from . import models
from .check.instrument import instrument
from .llvm.conversions import with_scalar_conversions
from .llvm.emit import append
from .llvm.negation import without_fneg
from .models import bfloat
from .program import Code, Mode

_GPU_FEATURES = (
    "has_subgroup_matrix_multiply_accumulate",
    "has_subgroup_2d_block_io",
    "has_2d_block_io",
)
_GPU_ONLY_CALL = re.compile(
    r"^declare [^@]*@\S*(_matrix_mad_|_2d_block_|MatrixMultiplyAccumulate|2DBlock|\.GenISA\.)",
    re.MULTILINE,
)
_DOT = re.compile(r"tt\.dot\w* .* : tensor<((?:\d+x)+).* -> tensor<(?:\d+x)*?(\d+)x[a-z]")
_MULTIPLY_ADD = re.compile(
    r"%(\S+) = (?:tail )?call (?:\w+ )*?(\w+) @llvm\.fmuladd\.\w+"
    r"\(([^,]+), \w+ ([^,]+), \w+ (\S+)\)"
)
# How a dot without DPAS widens bf16. Triton 3.3 takes it through fp16, which loses its range.
_BF16_WIDENING = re.compile(r"tt\.fp_to_fp (%\S+ : tensor<[\dx]+xbf16,.*) -> (tensor<[\dx]+xf32,)")
_MEMORY_ACCESS = re.compile(r"^ *(?:%\S+ = )?tt\.\w*(?:load|store|atomic_\w+) .*", re.MULTILINE)
_SIMD = 32
# Without DPAS a dot is unrolled in full, and both compilers' time grows with a work-item's share.
_PRODUCTS_PER_WORK_ITEM = 256
_MOST_WARPS = 128


def _to_spirv(llir: str) -> bytes:
    from triton._C.libtriton import intel

    return bytes(intel.translate_to_spirv(llir)[0])


def lower(llir: str, metadata: dict[str, Any], mode: Mode, ttgir: str | None = None) -> Code | None:
    """A GPU's LLVM IR as code for the CPU device, unless it calls something that has no model.

    Races between warps are checked only if `ttgir` is given.
    """
    lanes, optimize, plan = metadata["threads_per_warp"], mode is Mode.OPTIMIZE, None
    work_items = metadata["num_warps"] * lanes
    if mode is Mode.CHECK:
        llir, plan = instrument(llir, lanes, work_items, ttgir)
    chosen = models.GPU_ONLY if optimize else models.ALL
    llir, additions = models.supply(llir, chosen, lanes, work_items)
    if _GPU_ONLY_CALL.search(llir):
        return None
    llir = bfloat.remove(with_scalar_conversions(append(llir, additions)))
    spirv = _to_spirv(without_fneg(llir))
    launched = 1 if plan and plan.has_one_work_item else work_items
    return Code(spirv, launched, metadata["shared"], optimize, plan)


def _warps_for(ttir: str, gpu_warps: int) -> int:
    products = [
        math.prod(map(int, left.rstrip("x").split("x"))) * int(columns)
        for left, columns in _DOT.findall(ttir)
    ]
    wanted = max(products, default=0) // (_PRODUCTS_PER_WORK_ITEM * _SIMD)
    return max(gpu_warps, min(wanted, _MOST_WARPS))


def _stages(metadata: dict[str, Any], **features: bool) -> tuple[Any, dict[str, Any]]:
    """Triton's backend and its stages, for the kernel's GPU but for `features`."""
    from triton.backends import compiler
    from triton.compiler import make_backend

    arch = {**metadata["target"].arch, **features, SPIRV_ONLY_KEY: True}
    backend = make_backend(replace(metadata["target"], arch=arch))
    # Up to 3.4 an ocloc on PATH overrides what the target says.
    backend.properties.update(features)
    # A register mode means nothing here, and the large ones limit the number of warps.
    options = backend.parse_options({**metadata, "grf_mode": "default", "large_grf": None})
    stages: dict[str, Any] = {}
    language = [compiler.Language.TRITON] if hasattr(compiler, "Language") else []
    backend.add_stages(stages, options, *language)
    return backend, stages


def _in_lock_step(ir: str) -> str:
    """On a GPU a lone warp's accesses are in order with no barrier, and kernels rely on it."""
    return _MEMORY_ACCESS.sub(r"\g<0>\ngpu.barrier", ir)


def _lone_warp(ttgir: str, metadata: dict[str, Any]) -> str:
    backend, stages = _stages(metadata)
    return str(stages["llir"](parse_module(backend, _in_lock_step(ttgir)), metadata))


def _second_compile(ttir: str, metadata: dict[str, Any]) -> str:
    """LLVM IR for a GPU with neither DPAS nor 2D block IO. `metadata` is updated to describe it."""
    if metadata["num_warps"] == 1:
        ttir = _in_lock_step(ttir)
    num_warps = _warps_for(ttir, metadata["num_warps"])
    metadata.update(num_warps=num_warps, num_stages=1, threads_per_warp=_SIMD, warp_size=_SIMD)
    backend, stages = _stages(metadata, **dict.fromkeys(_GPU_FEATURES, False))
    ttgir = str(stages["ttgir"](parse_module(backend, ttir), metadata))
    ttgir = _BF16_WIDENING.sub(r"arith.extf \1 to \2", ttgir)
    llir = stages["llir"](parse_module(backend, ttgir), metadata)
    # Unoptimised, each multiply-add would be a call: four times slower to run than the pair.
    pair = r"%product.\1 = fmul \3, \4\n  %\1 = fadd \2 %product.\1, \5"
    return _MULTIPLY_ADD.sub(pair, llir)


def _ir_after(kernel: Any, stage: str) -> str | None:
    """The kernel's IR after `stage`, which is its source if it was compiled from such a file."""
    if stage in kernel.asm:
        return str(kernel.asm[stage])
    return getattr(kernel.src, "src", None) if kernel.src.ext == stage else None


def stored_ir(kernel: Any, stage: str) -> str:
    """Raises `BuildError` if Triton did not keep it."""
    text = _ir_after(kernel, stage)
    if text is None:
        raise BuildError(
            f"its {stage.upper()} is needed and was not kept. Compile it from Python source, with "
            "TRITON_STORE_BINARY_ONLY unset"
        )
    return text


def code_for(kernel: Any, mode: Mode) -> Code:
    """The GPU's own code where the models cover it, else a second compile's."""
    llir, metadata = stored_ir(kernel, "llir"), kernel.metadata._asdict()
    if metadata["num_warps"] == 1 and mode is not Mode.OPTIMIZE:
        llir = _lone_warp(stored_ir(kernel, "ttgir"), metadata)
    if code := lower(llir, metadata, mode, _ir_after(kernel, "ttgir")):
        return code
    llir = _second_compile(stored_ir(kernel, "ttir"), metadata)
    if code := lower(llir, metadata, mode):
        return replace(code, second_compile=True)
    raise BuildError("it calls an intrinsic of Intel's GPU compiler that has no model here")
