"""The pressure estimate in the terms of the kernel's source, for people to read."""

from __future__ import annotations

from dataclasses import dataclass

from ..ir.model import Module, Op
from .machine import Machine
from .pressure import LiveRange, Pressure


@dataclass(frozen=True)
class OpPressure:
    """`live_bytes` per hardware thread, just after the op. IR without locations has no `file`."""

    op: str
    live_bytes: int
    file: str | None
    line: int | None


@dataclass(frozen=True)
class LiveTensor:
    """Sizes are per hardware thread. `bytes` is `full_bytes` times the weight of its `kind`."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    bytes: int
    full_bytes: int
    kind: str
    file: str | None
    line: int | None


@dataclass(frozen=True)
class Profile:
    """`ops` in program order, a loop or branch once before its body and once after.

    `tensors` are those live at `ops[peak_index]`, largest first. They add up to the peak.
    """

    ops: tuple[OpPressure, ...]
    peak_index: int
    peak_bytes_per_thread: int
    peak_registers: int
    tensors: tuple[LiveTensor, ...]


def pressure_profile(module: Module, machine: Machine) -> Profile:
    """Live bytes along a kernel's TTGIR, and the tensors that make up their peak."""
    return profile_of(module, Pressure(module, machine))


def profile_of(module: Module, pressure: Pressure) -> Profile:
    def place(op: Op) -> tuple[str | None, int | None]:
        return module.source_of(op) or (None, None)

    def described(live: LiveRange) -> LiveTensor:
        value = live.tensor.value
        return LiveTensor(
            value.name,
            value.type.shape,
            value.type.element.removeprefix("!tt."),
            live.weighted_bytes,
            live.bytes,
            live.kind.value,
            *place(live.tensor.op),
        )

    ops = (
        OpPressure(step.op.name, live, *place(step.op))
        for step, live in zip(pressure.steps, pressure.live_bytes, strict=True)
    )
    peak_index, ranges = pressure.at_peak()
    peak = pressure.peak_bytes
    registers = -(-peak // pressure.machine.register_bytes)
    return Profile(tuple(ops), peak_index, peak, registers, tuple(map(described, ranges)))
