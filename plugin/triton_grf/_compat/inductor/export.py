"""Keeps the register mode of a kernel that AOTInductor or `cpp_wrapper` ships as SPIR-V.

Their loader gives the driver no build flags. IGC also takes the mode from an annotation on the
kernel, the one that SYCL's `grf_size` property becomes.
"""

from __future__ import annotations

import struct
from dataclasses import replace
from typing import Any

from ..._core import log
from ..._core.devices import LARGE_GRF, SMALL_GRF, find_device
from ..._core.flags import mode_in
from ..._core.record import Build, Decision, Mode, decode
from ..._native import spirv
from ..triton.metadata import DECISION_KEY

_THREADS_PER_EU: dict[Mode, int] = {SMALL_GRF: 8, LARGE_GRF: 4, "auto": 0}
_OP_ENTRY_POINT = 15
_OP_DECORATE = 71
_USER_SEMANTIC = 5635


def with_mode_inside(module: bytes, mode: Mode) -> bytes:
    """Triton's SPIR-V, which always has decorations, with one more that asks for `mode`."""
    text = f"num-thread-per-eu {_THREADS_PER_EU[mode]}".encode()
    text += bytes(4 - len(text) % 4)
    position_words, kernel = spirv.HEADER_WORDS, None
    for opcode, operands in spirv.instructions(module):
        if opcode == _OP_DECORATE:
            break
        if opcode == _OP_ENTRY_POINT:
            kernel = operands[1]
        position_words += 1 + len(operands)
    length_words = 3 + len(text) // 4
    decoration = struct.pack("<3I", length_words << 16 | _OP_DECORATE, kernel, _USER_SEMANTIC)
    return module[: 4 * position_words] + decoration + text + module[4 * position_words :]


def _can_carry(decision: Decision, mode: Mode) -> bool:
    """False for a GPU with a 512 mode, where IGC's releases read a count of threads differently."""
    device = find_device(decision.device)
    return device is not None and device.large_modes == (LARGE_GRF,) and mode in _THREADS_PER_EU


def _ships_spirv() -> bool:
    from torch._inductor import config, utils

    is_format = getattr(utils, "XPU_KERNEL_FORMAT", "spv") == "spv"
    return is_format or bool(getattr(config.aot_inductor, "emit_multi_arch_kernel", False))


def _report_loss(decision: Decision) -> None:
    log.warn_once(
        f"SPIR-V cannot carry a register mode for {decision.device}, so kernels exported in that "
        "format run in the driver's default mode; export the zebin format to keep the policy"
    )
    defaults = (build for build in decision.builds if build.mode == "default")
    default = next(
        (build for build in defaults if build.num_warps == decision.num_warps),
        Build("default", decision.num_warps),
    )
    reason = f"exported as SPIR-V, which runs in the default mode; before that: {decision.reason}"
    shipped = replace(decision, reason=reason, grf=default.grf, spill_bytes=default.spill_bytes)
    log.publish(shipped.to_json())


def save_with_mode(
    save: Any, autotuner: Any, stream: Any, launcher: Any, *rest: Any, **named: Any
) -> Any:
    kernel = launcher.bin
    record = getattr(getattr(kernel, "metadata", None), DECISION_KEY, None)
    mode = mode_in(kernel.metadata.build_flags) if record else "default"
    # Up to 3.5 a native binary takes the place of the SPIR-V.
    if mode == "default" or not kernel.asm.get("spv", b"").startswith(spirv.MAGIC):
        return save(autotuner, stream, launcher, *rest, **named)
    decision, plain = decode(record, Decision), kernel.asm["spv"]
    if _can_carry(decision, mode):
        kernel.asm["spv"] = with_mode_inside(plain, mode)
    elif _ships_spirv():
        _report_loss(decision)
    try:
        return save(autotuner, stream, launcher, *rest, **named)
    finally:
        # The annotation beats any flag, so it is for the exported copy alone.
        kernel.asm["spv"] = plain
