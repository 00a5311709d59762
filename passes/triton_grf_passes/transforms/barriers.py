"""The passes that keep a kernel's memory accesses in order by inserting barriers."""

from __future__ import annotations

from ..analysis.accesses import unordered_accesses
from ..ir.edit import new_barrier, replace_ops
from ..ir.effects import LOADS, STORES
from ..ir.model import Module, Op
from ..ir.passes import Pass


class OrderAccesses(Pass):
    """Put a barrier between any two memory accesses of which one is a write."""

    name = "order-accesses"

    def run(self, module: Module) -> None:
        unordered = {op for function in module.functions() for op in unordered_accesses(function)}
        replace_ops(module.top(), lambda op: [new_barrier(), op] if op in unordered else [op])


class EmulateLockStep(Pass):
    """Put a barrier after every memory access, for a device whose lanes do not run in lock step."""

    name = "emulate-lock-step"

    def run(self, module: Module) -> None:
        def with_barrier(op: Op) -> list[Op]:
            is_access = op.name in LOADS or op.name in STORES or op.name.startswith("tt.atomic_")
            return [op, new_barrier()] if is_access else [op]

        replace_ops(module.top(), with_barrier)
