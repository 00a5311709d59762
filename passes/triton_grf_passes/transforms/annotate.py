"""The passes that write an analysis' result into the IR, for people and FileCheck to read."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import ClassVar

from ..analysis.forecast import forecast
from ..analysis.machine import Machine
from ..analysis.pressure import Pressure
from ..analysis.profile import profile_of
from ..analysis.warps import propose_warps
from ..ir.model import Module, Op
from .base import Pass

_WARPS_ATTRIBUTE = '"ttg.num-warps"'


def _comment(op: Op, piece: int, comment: str) -> None:
    """Put `comment` at the end of that piece of the op's text."""
    text = op.text[piece]
    line = text.rstrip("\r\n")
    op.text[piece] = f"{line}  // {comment}{text[len(line) :]}"


def _mark(module: Module, name: str, value: str | int) -> None:
    """Set an attribute of a module that is known to have a warp count."""
    top = module.top()
    written = f'"{value}"' if isinstance(value, str) else f"{value} : i64"
    earlier = re.compile(rf'"?{re.escape(name)}"? = (?:"\w*"|\d+ : i64), ')
    piece = max(index for index, text in enumerate(top.text) if "ttg.num-warps" in text)
    before, anchor, after = earlier.sub("", top.text[piece]).rpartition(_WARPS_ATTRIBUTE)
    top.text[piece] = f'{before}"{name}" = {written}, {anchor}{after}'


@dataclass(frozen=True)
class RegisterPressure(Pass):
    """Note the estimated live bytes per hardware thread at each op, and what makes the peak."""

    name: ClassVar[str] = "register-pressure"
    rewrites: ClassVar[bool] = False
    register_bytes: int = 64

    def run(self, module: Module) -> None:
        pressure = Pressure(module, Machine(self.register_bytes))
        profile = profile_of(module, pressure)
        seen: set[Op] = set()
        for index, (step, live) in enumerate(zip(pressure.steps, profile.ops, strict=True)):
            peak = ", the peak" if index == profile.peak_index else ""
            _comment(step.op, -1 if step.op in seen else 0, f"live {live.live_bytes} B{peak}")
            seen.add(step.op)
        peak = f"{pressure.peak_bytes} B per thread, {profile.peak_registers} registers"
        lines = [f"estimated peak: {peak} at SIMD{pressure.simd}"]
        for tensor in profile.tensors:
            shape = "x".join(map(str, (*tensor.shape, tensor.dtype)))
            place = f" at {tensor.file!r}:{tensor.line}" if tensor.file else ""
            size = f"{tensor.bytes} B of {tensor.full_bytes}"
            lines.append(f"  {tensor.name} {shape}: {size}, {tensor.kind}{place}")
        _comment(module.kernel(), 0, "\n  // ".join(lines))


@dataclass(frozen=True)
class SelectGrf(Pass):
    """Mark the module with `grf.verdict`: "clean", "spills" or "unsure"."""

    name: ClassVar[str] = "select-grf"
    register_bytes: int = 64
    grf: int = 128
    threshold_bytes: int = 0

    def run(self, module: Module) -> None:
        machine = Machine(self.register_bytes)
        result = forecast(module, machine, grf=self.grf, threshold_bytes=self.threshold_bytes)
        _mark(module, "grf.verdict", result.verdict)


@dataclass(frozen=True)
class FitWarps(Pass):
    """Mark the module with `grf.proposed-warps`: the fewest that should fit, or "none"."""

    name: ClassVar[str] = "fit-warps"
    register_bytes: int = 64
    grf: int = 256
    max_warps: int = 32

    def run(self, module: Module) -> None:
        machine = Machine(self.register_bytes)
        warps = propose_warps(module, machine, grf=self.grf, max_warps=self.max_warps)
        _mark(module, "grf.proposed-warps", warps or "none")
