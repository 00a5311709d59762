"""Tells a checked kernel's guards which program and which warp is running."""

from __future__ import annotations

from dataclasses import dataclass

from ..llvm.emit import Body, Record, Value
from ..llvm.types import SHARED, WORD, WORD_BYTES
from .races import STAMPS, header, program_state, stamp_address
from .state import MOST_TURNS, PHASE, WARP_SHIFT, CheckInfo, Header, ProgramState, Turn
from .views import CHECK_STRAY_WRITE

# The header's words that a program keeps from one of its turns to the next.
_KEPT = ("BARRIER", "HAS_ACQUIRED")


@dataclass(frozen=True)
class Clocks:
    # This many work-items count as one warp.
    lanes: int
    info: CheckInfo

    def enter(self, state: Value) -> None:
        Value(state.body, SHARED, STAMPS).store(state.cast("ptrtoint", WORD))

    def begin_turn(self, program: Value, slot: Value, is_first: Value) -> Value:
        body, head = program.body, header(program.body)
        count, first = head[Header.TURN_COUNT], (head[Header.LATEST] & -PHASE) + PHASE
        turn = Record(head[Header.TURNS]).after(count * len(Turn))
        head[Header.FIRST] = head[Header.LATEST] = turn[Turn.FIRST] = first
        turn[Turn.PROGRAM], head[Header.TURN_COUNT] = program, count + 1
        if self.info.yields:
            last, this = program_state(head[Header.PROGRAM]), program_state(program)
            for name in _KEPT:
                last[ProgramState[name]] = head[Header[name]]
                head[Header[name]] = this[ProgramState[name]]
        width = head[Header.CLOCK_WIDTH]
        acquired = head[Header.PROGRAM_CLOCKS] + slot * width * WORD_BYTES
        head[Header.ACQUIRED] = acquired
        head[Header.CLOCK_VERSION] += 1
        with body.when(is_first):
            head[Header.BARRIER], head[Header.HAS_ACQUIRED] = first, 0
            with body.count(width) as index:
                Record(acquired).after(index)[0] = 0
        head[Header.PROGRAM] = program
        return count + 1 < MOST_TURNS if self.info.yields else body.constant("i1", 1)

    def begin_work_item(self, item: Value) -> None:
        warp = item // self.lanes
        stamp_address(item.body).store(header(item.body)[Header.FIRST] | warp << WARP_SHIFT)

    def end_launch(self, body: Body) -> None:
        body.call("void", CHECK_STRAY_WRITE)
