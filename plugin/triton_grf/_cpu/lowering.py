"""Builds, for the CPU device, the code that stands for a compiled kernel."""

from __future__ import annotations

import re

import triton_grf_passes as passes
from triton_grf_passes.analysis.summary import most_multiplications_in_a_dot
from triton_grf_passes.ir.verify import verify
from triton_grf_passes.miscompiles.conversions import ExtendBf16
from triton_grf_passes.transforms.barriers import EmulateLockStep

from .._compat.offline.kernel import Kernel
from .._compat.offline.stages import Shape, to_spirv
from .._core.errors import BuildError
from . import builder, models, spirv, workarounds
from .check.clocks import Clocks
from .check.instrument import instrument
from .check.normalize import acquire_in_polls
from .llvm.debug_info import DebugInfo
from .llvm.module import Module
from .models import bfloat
from .program import Mode, Program
from .schedule.control import WaitInfo
from .schedule.resumable import make_resumable
from .schedule.rewrite import add_control
from .schedule.serial import Serial, can_emulate_work_items
from .schedule.turns import Turns
from .schedule.waits import find_waits

_GPU_ONLY = re.compile(r"_matrix_mad_|_2d_block_|MatrixMultiplyAccumulate|2DBlock|\.GenISA\.")
_SIMD = 32
# Without DPAS a dot is unrolled in full, and both compilers' time grows with a work-item's part.
_MULTIPLICATIONS_PER_WORK_ITEM = 256
_MOST_WARPS = 128


def lower(
    llir: str, shape: Shape, mode: Mode, ttgir: str | None = None, *, second_compile: bool = False
) -> Program | None:
    """Build a GPU's LLVM IR for the CPU device. None if it calls something that has no model.

    Races between warps are checked only if `ttgir` is given.
    """
    module, lanes, work_items = Module(llir), shape.lanes, shape.num_warps * shape.lanes
    emulated = work_items if can_emulate_work_items(module) else None
    is_straight = len(module.functions) == 1 and not module.kernel.loops()
    most_instructions = len([*module.kernel.instructions()]) * work_items if is_straight else None
    if second_compile:
        module.rewrite(workarounds.split_multiply_add)
    waits = find_waits(module)
    optimize = mode is Mode.OPTIMIZE and not waits
    check = clocks = turns = waiting = None
    if mode is Mode.CHECK:
        acquire_in_polls(module.kernel)
        check = instrument(module, lanes, work_items, ttgir, yields=bool(waits))
        clocks = Clocks(lanes if ttgir else work_items, check)
    if waits:
        kernel_file, frame = DebugInfo(module).kernel_file, make_resumable(module, waits)
        turns = Turns(frame, work_items, shape.shared_bytes, any(each.only_polls for each in waits))
        waiting = WaitInfo(frame.sites, turns.saved_bytes, kernel_file)
    models.substitute(module, models.GPU_ONLY if optimize else models.ALL, lanes, work_items)
    if any(map(_GPU_ONLY.search, module.external_calls())):
        return None
    serial = Serial(emulated, turns, clocks) if turns or clocks else None
    add_control(module, serial)
    if "bfloat" in llir:
        bfloat.replace_arithmetic(module)
    workarounds.avoid_compiler_faults(module)
    code = spirv.adapt(to_spirv(bfloat.rename_type(str(module))))
    # Unoptimised, each work-item is a sub-group of its own, and results would be silently wrong.
    flags = "" if optimize or code.uses_subgroups else "-cl-opt-disable"
    if check and not flags:
        raise BuildError("it has a sub-group operation that cannot be checked")
    binary, launched = builder.build(code.spirv, flags), 1 if serial and emulated else work_items
    interface = (launched, shape.shared_bytes, code.parameters, check, waiting)
    return Program(code.name, flags, binary, *interface, most_instructions, second_compile)


def _rewritten(ir: str, step: passes.Pass) -> str:
    step.run(module := passes.parse(ir))
    return str(module)


def _second_compile(kernel: Kernel) -> tuple[str, Shape]:
    """LLVM IR for a GPU with neither DPAS nor 2D block IO."""
    ttir, gpu_warps = verify(stored_ir(kernel, "ttir")), kernel.shape.num_warps
    if gpu_warps == 1:
        ttir = _rewritten(ttir, EmulateLockStep())
    per_warp = _MULTIPLICATIONS_PER_WORK_ITEM * _SIMD
    wanted = min(most_multiplications_in_a_dot(passes.parse(ttir)) // per_warp, _MOST_WARPS)
    stages = kernel.stages_without_dpas(max(gpu_warps, wanted), _SIMD)
    return stages.run("llir", _rewritten(stages.run("ttgir", ttir), ExtendBf16())), stages.shape


def stored_ir(kernel: Kernel, stage: str) -> str:
    """Raises `BuildError` if Triton did not keep the IR of that stage."""
    text = kernel.ir_after(stage)
    if text is None:
        raise BuildError(
            f"its {stage.upper()} is needed and was not kept. Compile it from Python source, with "
            "TRITON_STORE_BINARY_ONLY unset"
        )
    return text


def in_lock_step(kernel: Kernel) -> Kernel:
    """The kernel with a barrier after each memory access."""
    # IR that was written by hand may not be in the form that the pass library reads.
    return kernel.with_ttgir(_rewritten(verify(stored_ir(kernel, "ttgir")), EmulateLockStep()))


def build(kernel: Kernel, mode: Mode) -> Program:
    """Build the GPU's own code if the models cover it, and otherwise that of a second compile."""
    llir, shape = stored_ir(kernel, "llir"), kernel.shape
    # On a GPU the accesses of a single warp are in order with no barrier, and kernels rely on it.
    # Only an optimised build has lock step too, and a kernel that waits is never optimised.
    if shape.num_warps == 1 and (mode is not Mode.OPTIMIZE or find_waits(Module(llir))):
        ordered = in_lock_step(kernel)
        llir, shape = stored_ir(ordered, "llir"), ordered.shape
    program = lower(llir, shape, mode, kernel.ir_after("ttgir"))
    if not (program := program or lower(*_second_compile(kernel), mode, second_compile=True)):
        raise BuildError("it calls an intrinsic of Intel's GPU compiler that has no model here")
    return program
