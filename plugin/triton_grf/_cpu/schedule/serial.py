"""Makes one work-group run all of a kernel's programs, so that no result is by chance."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ..llvm.emit import GLOBAL, SHARED, Body, Value
from ..llvm.records import WORD, Record
from .control import ADDRESS, Control, Status, control, program_count
from .turns import Turns

PROGRAM = "triton_grf_program"
# Those that `make_resumable` adds.
RESUMPTION_PARAMETERS = 2
_NEXT = "triton_grf_next"
_SOLITARY = re.compile(
    r"_Z\d+(get_(local_id|group_id|num_groups)j|__spirv_(ocl_|Predicated))|llvm\.(?!genx)"
)


class Observer(Protocol):
    """Writes the code that follows a launch. The kernel takes its state after the control block."""

    def enter(self, state: Value) -> None: ...

    def begin_turn(self, program: Value, place: Value, is_first: Value) -> Value:
        """Whether there is room to follow it. No two resident programs have one `place`."""

    def begin_work_item(self, item: Value) -> None: ...

    def end_launch(self, body: Body) -> None: ...


def needs_no_group(llir: str) -> bool:
    """Whether it has no barrier, so that one work-item can execute them all, which is quicker."""
    called = re.findall(r"^declare [^@]*@([^(]+)", llir, re.MULTILINE)
    return "addrspace(3) global" not in llir and all(map(_SOLITARY.match, called))


@dataclass(frozen=True)
class Serial:
    # Set if one work-item executes so many.
    played: int | None
    turns: Turns | None
    observer: Observer | None

    def define_next(self) -> Body:
        """Sets up the next turn, or a status that ends it all. Takes shared memory's address."""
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
            with body.when(~self.observer.begin_turn(index, block[Control.PLACE], is_first)):
                block[Control.STATUS] = Status.OUT_OF_TURNS
        for axis in range(3):
            size = block[Control.GRID_X + axis]
            block[Control.PROGRAM_X + axis], index = index % size, index // size
        body.leave()
        return body

    def _run(self, block: Record, item: Value, arguments: Sequence[Value]) -> None:
        if self.observer:
            self.observer.begin_work_item(item)
        resumption = self.turns.resumption(block, item) if self.turns else []
        item.body.call("void", PROGRAM, *arguments, *resumption)

    def define_kernel(self, name: str, kinds: Sequence[str], shared_variable: str | None) -> str:
        """Shared memory is `shared_variable`, or else a parameter."""
        body = Body(name, "void", [*kinds, GLOBAL, *[GLOBAL] * bool(self.observer)])
        arguments, block = body.parameters[: len(kinds)], Record(body.parameters[len(kinds)])
        Value(body, SHARED, ADDRESS).store(block.start.cast("ptrtoint", WORD))
        if self.observer:
            self.observer.enter(body.parameters[-1])
        passed = (each.name for each in arguments if each.kind == SHARED)
        shared = Value(body, SHARED, shared_variable or next(passed, "null")).cast("ptrtoint", WORD)
        item = body.work_item().cast("zext", WORD)

        def has_turn() -> Value:
            if not self.played:
                body.barrier()
            # Work-items run one after another, so the first decides for all.
            with body.when(item.equals(0)):
                body.call("void", _NEXT, shared)
            return block[Control.STATUS].equals(Status.RUNNING.value)

        with body.repeat(has_turn):
            if self.played:
                with body.count(body.constant(WORD, self.played)) as index:
                    block[Control.WORK_ITEM] = index
                    self._run(block, index, arguments)
            else:
                self._run(block, item, arguments)
        if self.observer:
            self.observer.end_launch(body)
        body.leave()
        return str(body).replace("internal spir_func", "spir_kernel", 1)
