"""The passes that `triton-grf-opt` can run. Each is a dataclass whose fields are its options."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import ClassVar, Protocol

from ._ir import Module, Op
from ._live_ranges import shorten
from ._machine import Machine
from ._pressure import Pressure
from ._profile import profile_of
from ._select import select
from ._spread import spread
from ._warps import fitting_warps

_WARPS_ATTRIBUTE = '"ttg.num-warps"'


class Pass(Protocol):
    name: ClassVar[str]
    # Whether it changes more than comments, so that Triton must verify its result.
    rewrites: ClassVar[bool]

    def run(self, module: Module) -> None: ...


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
class RegisterPressure:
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
class SelectGrf:
    """Mark the module with `grf.verdict`: "clean", "spills" or "unsure"."""

    name: ClassVar[str] = "select-grf"
    rewrites: ClassVar[bool] = True
    register_bytes: int = 64
    grf: int = 128
    threshold_bytes: int = 0

    def run(self, module: Module) -> None:
        machine = Machine(self.register_bytes)
        forecast = select(Pressure(module, machine), self.grf, self.threshold_bytes)
        _mark(module, "grf.verdict", forecast.verdict)


@dataclass(frozen=True)
class FitWarps:
    """Mark the module with `grf.proposed-warps`: the fewest that should fit, or "none"."""

    name: ClassVar[str] = "fit-warps"
    rewrites: ClassVar[bool] = True
    register_bytes: int = 64
    grf: int = 256
    max_warps: int = 32

    def run(self, module: Module) -> None:
        warps = fitting_warps(module, Machine(self.register_bytes), self.grf, self.max_warps)
        _mark(module, "grf.proposed-warps", warps or "none")


@dataclass(frozen=True)
class ShortenLiveRanges:
    """Move loads and arithmetic down to where their results are first needed."""

    name: ClassVar[str] = "shorten-live-ranges"
    rewrites: ClassVar[bool] = True

    def run(self, module: Module) -> None:
        shorten(module)


@dataclass(frozen=True)
class SpreadWarps:
    """Share a dot's columns among the warps that would only repeat other warps' rows."""

    name: ClassVar[str] = "spread-warps"
    rewrites: ClassVar[bool] = True

    def run(self, module: Module) -> None:
        spread(module)


PASSES = {
    kind.name: kind
    for kind in (RegisterPressure, SelectGrf, FitWarps, ShortenLiveRanges, SpreadWarps)
}
