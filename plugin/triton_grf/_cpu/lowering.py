"""Finds the SPIR-V that stands for a compiled kernel on the CPU device."""

from __future__ import annotations

import math
import re
from dataclasses import replace

from .._compat.offline.kernel import Kernel, Shape, to_spirv
from .._core.errors import BuildError
from . import models
from .check.clocks import Clocks
from .check.instrument import instrument
from .llvm.conversions import with_scalar_conversions
from .llvm.emit import append
from .llvm.function import has_loops
from .llvm.negation import without_fneg
from .llvm.origins import Lines
from .llvm.polls import with_acquiring_polls
from .models import bfloat
from .program import Code, Mode
from .schedule import waits
from .schedule.control import Waiting
from .schedule.rewrite import under_control, with_resumable_kernel
from .schedule.serial import Serial, needs_no_group
from .schedule.turns import Turns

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


def lower(llir: str, shape: Shape, mode: Mode, ttgir: str | None = None) -> Code | None:
    """A GPU's LLVM IR as code for the CPU device, unless it calls something that has no model.

    Races between warps are checked only if `ttgir` is given.
    """
    lanes, work_items = shape.lanes, shape.num_warps * shape.lanes
    played = work_items if needs_no_group(llir) else None
    most_instructions = None if has_loops(llir) else llir.count("\n  ") * work_items
    llir, found = waits.find(with_acquiring_polls(llir) if mode is Mode.CHECK else llir)
    optimize = mode is Mode.OPTIMIZE and not found
    plan = clocks = turns = waiting = None
    if mode is Mode.CHECK:
        llir, plan = instrument(llir, lanes, work_items, ttgir, gives_way=bool(found))
        clocks = Clocks(lanes if ttgir else work_items, plan)
    if found:
        kernel_file = Lines(llir).kernel_file
        llir, frame = with_resumable_kernel(llir, found)
        turns = Turns(frame, work_items, shape.shared_bytes, any(each.only_polls for each in found))
        waiting = Waiting(frame.origins, turns.saved_bytes, kernel_file)
    chosen = models.GPU_ONLY if optimize else models.ALL
    llir, additions = models.supply(llir, chosen, lanes, work_items)
    if _GPU_ONLY_CALL.search(llir):
        return None
    serial = Serial(played, turns, clocks) if turns or clocks else None
    llir = under_control(append(llir, additions), serial)
    spirv = to_spirv(without_fneg(bfloat.remove(with_scalar_conversions(llir))))
    launched = 1 if serial and played else work_items
    return Code(spirv, launched, shape.shared_bytes, optimize, plan, waiting, most_instructions)


def _warps_for(ttir: str, gpu_warps: int) -> int:
    products = [
        math.prod(map(int, left.rstrip("x").split("x"))) * int(columns)
        for left, columns in _DOT.findall(ttir)
    ]
    wanted = max(products, default=0) // (_PRODUCTS_PER_WORK_ITEM * _SIMD)
    return max(gpu_warps, min(wanted, _MOST_WARPS))


def _in_lock_step(ir: str) -> str:
    """On a GPU a lone warp's accesses are in order with no barrier, and kernels rely on it."""
    return _MEMORY_ACCESS.sub(r"\g<0>\ngpu.barrier", ir)


def _second_compile(kernel: Kernel) -> tuple[str, Shape]:
    """LLVM IR for a GPU with neither DPAS nor 2D block IO."""
    ttir = stored_ir(kernel, "ttir")
    if kernel.shape.num_warps == 1:
        ttir = _in_lock_step(ttir)
    stages = kernel.stages_without_dpas(_warps_for(ttir, kernel.shape.num_warps), _SIMD)
    ttgir = _BF16_WIDENING.sub(r"arith.extf \1 to \2", stages.run("ttgir", ttir))
    # Unoptimised, each multiply-add would be a call: four times slower to run than the pair.
    pair = r"%product.\1 = fmul \3, \4\n  %\1 = fadd \2 %product.\1, \5"
    return _MULTIPLY_ADD.sub(pair, stages.run("llir", ttgir)), stages.shape


def stored_ir(kernel: Kernel, stage: str) -> str:
    """Raises `BuildError` if Triton did not keep it."""
    text = kernel.ir_after(stage)
    if text is None:
        raise BuildError(
            f"its {stage.upper()} is needed and was not kept. Compile it from Python source, with "
            "TRITON_STORE_BINARY_ONLY unset"
        )
    return text


def code_for(kernel: Kernel, mode: Mode) -> Code:
    """The GPU's own code where the models cover it, else a second compile's."""
    llir, shape = stored_ir(kernel, "llir"), kernel.shape
    # A kernel that waits is never optimised.
    if shape.num_warps == 1 and (mode is not Mode.OPTIMIZE or waits.find(llir)[1]):
        stages = kernel.stages()
        llir, shape = stages.run("llir", _in_lock_step(stored_ir(kernel, "ttgir"))), stages.shape
    if code := lower(llir, shape, mode, kernel.ir_after("ttgir")):
        return code
    if code := lower(*_second_compile(kernel), mode):
        return replace(code, second_compile=True)
    raise BuildError("it calls an intrinsic of Intel's GPU compiler that has no model here")
