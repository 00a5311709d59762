"""Makes one work-group run all of a kernel's programs, so that no result depends on timing."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ..llvm.emit import Body, Record, Value
from ..llvm.module import Module
from ..llvm.types import GLOBAL, SHARED, WORD
from .control import ADDRESS, Control, Status, control, program_count
from .turns import Turns

PROGRAM = "triton_grf_program"
# The number of parameters that `make_resumable` adds.
RESUMPTION_PARAMETERS = 2
_NEXT = "triton_grf_next"
_INDEPENDENT_CALL = re.compile(
    r"_Z\d+(get_(local_id|group_id|num_groups)j|__spirv_(ocl_|Predicated))|llvm\.(?!genx)"
)


class Observer(Protocol):
    """Adds code that tracks a launch. Its state is the kernel's last parameter."""

    def enter(self, state: Value) -> None: ...

    def begin_turn(self, program: Value, slot: Value, is_first: Value) -> Value:
        """Returns false if no more turns can be recorded. Each resident has its own `slot`."""

    def begin_work_item(self, item: Value) -> None: ...

    def end_launch(self, body: Body) -> None: ...


def can_emulate_work_items(module: Module) -> bool:
    """True if the kernel has no barrier, so one work-item can execute all of them in turn."""
    is_independent = all(map(_INDEPENDENT_CALL.match, module.external_calls()))
    return is_independent and "addrspace(3) global" not in module.preamble


@dataclass(frozen=True)
class Serial:
    # If set, one work-item executes this many, one after another.
    emulated_work_items: int | None
    turns: Turns | None
    observer: Observer | None

    def define_next(self) -> Body:
        """Sets up the next turn, or ends the launch. Its parameter is shared memory's address."""
        body = Body(_NEXT, "void", [WORD])
        (shared,), block = body.parameters, control(body)
        started = block[Control.STARTED]
        if self.turns:
            with body.when(started.differs(0)):
                self.turns.end_turn(block, shared)
        is_over = started.equals(program_count(block)) & block[Control.OCCUPIED].equals(0)
        with body.when(is_over | block[Control.STOP].differs(0)):
            block[Control.STATUS] = Status.ENDED
            body.leave()
        if self.turns:
            index = self.turns.begin_turn(block, shared)
        else:
            index, block[Control.STARTED] = started, started + 1
        if self.observer:
            is_first = block[Control.STARTED].differs(started)
            with body.when(~self.observer.begin_turn(index, block[Control.SLOT], is_first)):
                block[Control.STATUS] = Status.OUT_OF_TURNS
        for axis in range(3):
            size = block[Control.GRID_X + axis]
            block[Control.PROGRAM_X + axis], index = index % size, index // size
        return body

    def _run(self, block: Record, item: Value, arguments: Sequence[Value]) -> None:
        if self.observer:
            self.observer.begin_work_item(item)
        resumption = self.turns.resumption(block, item) if self.turns else []
        item.body.call("void", PROGRAM, *arguments, *resumption)

    def define_kernel(self, name: str, types: Sequence[str], shared_variable: str | None) -> Body:
        """Shared memory is `shared_variable`, or else a parameter."""
        body = Body(name, "void", [*types, GLOBAL, *[GLOBAL] * bool(self.observer)])
        arguments, block = body.parameters[: len(types)], Record(body.parameters[len(types)])
        Value(body, SHARED, ADDRESS).store(block.start.cast("ptrtoint", WORD))
        if self.observer:
            self.observer.enter(body.parameters[-1])
        passed = (each.name for each in arguments if each.type == SHARED)
        shared = Value(body, SHARED, shared_variable or next(passed, "null")).cast("ptrtoint", WORD)
        item = body.work_item().cast("zext", WORD)

        def has_turn() -> Value:
            if not self.emulated_work_items:
                body.barrier()
            # Work-items run one after another, so the first decides for all.
            with body.when(item.equals(0)):
                body.call("void", _NEXT, shared)
            return block[Control.STATUS].equals(Status.RUNNING.value)

        with body.repeat(has_turn):
            if self.emulated_work_items:
                with body.count(body.word(self.emulated_work_items)) as index:
                    block[Control.WORK_ITEM] = index
                    self._run(block, index, arguments)
            else:
                self._run(block, item, arguments)
        if self.observer:
            self.observer.end_launch(body)
        return body
