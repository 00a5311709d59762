"""The passes that write the register estimate into the IR, for people and FileCheck to read."""

from __future__ import annotations

from dataclasses import dataclass

from ..analysis.estimate import forecast, propose_warps
from ..analysis.machine import Machine
from ..analysis.pressure import Pressure
from ..analysis.profile import profile_of
from ..ir.edit import add_comment, set_module_attribute
from ..ir.model import Module, Op
from ..ir.passes import Pass


@dataclass(frozen=True)
class RegisterPressure(Pass):
    """Note the estimated live bytes per hardware thread at each op, and the tensors at the peak."""

    name = "register-pressure"
    rewrites = False
    register_bytes: int = 64

    def run(self, module: Module) -> None:
        pressure = Pressure(module, Machine(self.register_bytes))
        profile = profile_of(module, pressure)
        seen: set[Op] = set()
        for index, (step, live) in enumerate(zip(pressure.steps, profile.ops, strict=True)):
            peak = ", the peak" if index == profile.peak_index else ""
            add_comment(step.op, f"live {live.live_bytes} B{peak}", -1 if step.op in seen else 0)
            seen.add(step.op)
        peak = f"{pressure.peak_bytes} B per thread, {profile.peak_registers} registers"
        lines = [f"estimated peak: {peak} at SIMD{pressure.simd}"]
        for tensor in profile.tensors:
            shape = "x".join(map(str, (*tensor.shape, tensor.dtype)))
            place = f" at {tensor.file!r}:{tensor.line}" if tensor.file else ""
            size = f"{tensor.bytes} B of {tensor.full_bytes}"
            lines.append(f"  {tensor.name} {shape}: {size}, {tensor.kind}{place}")
        add_comment(module.kernel(), "\n  // ".join(lines))


@dataclass(frozen=True)
class SelectGrf(Pass):
    """Set the module's `grf.verdict` to "clean", "spills" or "unsure"."""

    name = "select-grf"
    register_bytes: int = 64
    grf: int = 128
    threshold_bytes: int = 0

    def run(self, module: Module) -> None:
        machine = Machine(self.register_bytes)
        result = forecast(module, machine, grf=self.grf, threshold_bytes=self.threshold_bytes)
        set_module_attribute(module, "grf.verdict", result.verdict)


@dataclass(frozen=True)
class FitWarps(Pass):
    """Set the module's `grf.proposed-warps` to the fewest warps that should fit, or to "none"."""

    name = "fit-warps"
    register_bytes: int = 64
    grf: int = 256
    max_warps: int = 32

    def run(self, module: Module) -> None:
        machine = Machine(self.register_bytes)
        warps = propose_warps(module, machine, grf=self.grf, max_warps=self.max_warps)
        set_module_attribute(module, "grf.proposed-warps", warps or "none")
