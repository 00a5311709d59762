"""Tells a checked kernel's guards which program and which warp is running."""

from __future__ import annotations

from dataclasses import dataclass

from ..llvm.emit import SHARED, Body, Value
from ..llvm.records import WORD, WORD_BYTES, Record
from .races import CLOCKS, clock, header, run_of
from .state import MOST_TURNS, PHASE_SHIFT, WARP_SHIFT, Header, Plan, Run, Turn
from .views import SETTLE

_PHASE = 1 << PHASE_SHIFT
# What a program takes from one of its turns to the next.
_KEPT = ("BARRIER", "HAS_ACQUIRED")


@dataclass(frozen=True)
class Clocks:
    # So many work-items count as one warp.
    lanes: int
    plan: Plan

    def enter(self, state: Value) -> None:
        Value(state.body, SHARED, CLOCKS).store(state.cast("ptrtoint", WORD))

    def begin_turn(self, program: Value, place: Value, is_first: Value) -> Value:
        body, shared = program.body, header(program.body)
        count, first = shared[Header.TURN_COUNT], (shared[Header.LATEST] & -_PHASE) + _PHASE
        turn = Record(shared[Header.TURNS]).after(count * len(Turn))
        shared[Header.FIRST] = shared[Header.LATEST] = turn[Turn.FIRST] = first
        turn[Turn.PROGRAM], shared[Header.TURN_COUNT] = program, count + 1
        if self.plan.gives_way:
            last, this = run_of(shared[Header.PROGRAM]), run_of(program)
            for name in _KEPT:
                last[Run[name]] = shared[Header[name]]
                shared[Header[name]] = this[Run[name]]
        width = shared[Header.CLOCK_WIDTH]
        acquired = shared[Header.PROGRAM_CLOCKS] + place * width * WORD_BYTES
        shared[Header.ACQUIRED] = acquired
        shared[Header.EDITION] += 1
        with body.when(is_first):
            shared[Header.BARRIER], shared[Header.HAS_ACQUIRED] = first, 0
            with body.count(width) as index:
                Record(acquired).after(index)[0] = 0
        shared[Header.PROGRAM] = program
        return count + 1 < MOST_TURNS if self.plan.gives_way else body.constant("i1", 1)

    def begin_work_item(self, item: Value) -> None:
        clock(item.body).store(header(item.body)[Header.FIRST] | item // self.lanes << WARP_SHIFT)

    def end_launch(self, body: Body) -> None:
        body.call("void", SETTLE)
