"""The race detector that is compiled into a checked kernel.

Programs run one at a time, and each access leaves a stamp in the shadow of its bytes. Within a
program, a barrier orders accesses, and so does being in one warp. An access of another program
is ordered if that program has released since, and this one has acquired that release, itself or
through other programs. Vector clocks record that.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..llvm.emit import Body, Record, Value
from ..llvm.types import GLOBAL, SHARED, WORD, WORD_BYTES
from . import state
from .state import PHASE, Cell, CellClock, Fault, FaultRecord, Header, ProgramState, Turn

# The state's address, and then each work-item's stamp.
STAMPS = "@triton_grf_stamps"
NEXT_PHASE = "triton_grf_next_phase"
_RECORD_FAULT, _RACE, _RELEASE = "triton_grf_record_fault", "triton_grf_race", "triton_grf_release"
_PROGRAM_OF, _JOIN, _ACQUIRE = "triton_grf_program_of", "triton_grf_join", "triton_grf_acquire"
_CELL_CLOCK_BYTES = len(CellClock) * WORD_BYTES


def header(body: Body) -> Record:
    return Record(Value(body, SHARED, STAMPS).load(WORD))


def site_state(site: Value) -> Record:
    return header(site.body).after(site * state.SITE_WORDS + len(Header))


def stamp_address(body: Body) -> Value:
    """The address of this work-item's stamp."""
    return Value(body, SHARED, STAMPS).at(body.work_item() + 1, WORD)


def warp_of(stamp: Value) -> Value:
    return stamp >> state.WARP_SHIFT & state.MOST_WARPS


def program_state(index: Value) -> Record:
    return Record(header(index.body)[Header.PROGRAMS]).after(index * len(ProgramState))


def _same_phase(stamp: Value, other: Value) -> Value:
    return (stamp ^ other) < PHASE


def last_not_above(table: Record, words: int, count: Value, key: Value) -> Record:
    """Binary search of `count` records, sorted by their first word. The first if all are above."""
    body = key.body
    low, size = body.variable(WORD), body.variable(WORD)
    low.store(body.word(0))
    size.store(count)
    with body.repeat(lambda: size.load(WORD) > 1):
        first, left = low.load(WORD), size.load(WORD)
        middle = first + (left >> 1)
        low.store((table.after(middle * words)[0] <= key).choose(middle, first))
        size.store(left - (left >> 1))
    return table.after(low.load(WORD) * words)


def record_fault(
    site: Value, fault: Value | Fault, address: Value, detail: Value, priority: Value | None = None
) -> None:
    code = fault if isinstance(fault, Value) else f"i64 {fault.value}"
    site.body.call("void", _RECORD_FAULT, site, code, address, detail, priority or "i64 1")


def _define_record_fault() -> Body:
    body = Body(_RECORD_FAULT, "void", [WORD] * 5)
    site, fault, address, detail, priority = body.parameters
    kept = site_state(site).after(fault * len(FaultRecord) + state.FAULTS_START)
    with body.when(priority > kept[FaultRecord.PRIORITY]):
        stamp = stamp_address(body).load(WORD)
        for word, value in zip(FaultRecord, (priority, stamp, address, detail), strict=True):
            kept[word] = value
    return body


def _define_next_phase(yields: bool) -> Body:
    body = Body(NEXT_PHASE, "void", [])
    own = stamp_address(body)
    stamp = (own.load(WORD) & ~(state.MOST_RELEASES << state.RELEASES_SHIFT)) + PHASE
    own.store(stamp)
    head = header(body)
    head[Header.LATEST] = stamp
    if yields:
        head[Header.BARRIER] = stamp & -PHASE
    return body


def _entry(vector_clock: Value, program: Value) -> Record:
    return Record(vector_clock).after(program % header(program.body)[Header.CLOCK_WIDTH])


def _raise_to(entry: Record, stamp: Value) -> None:
    with stamp.body.when(stamp > entry[0]):
        entry[0] = stamp


def _define_join() -> Body:
    """Raises one vector clock to another."""
    body = Body(_JOIN, "void", [WORD] * 2)
    target, source = map(Record, body.parameters)
    with body.count(header(body)[Header.CLOCK_WIDTH]) as index:
        _raise_to(target.after(index), source.after(index)[0])
    return body


def _define_acquire() -> Body:
    body = Body(_ACQUIRE, "void", [WORD])
    (released,), head = body.parameters, header(body)
    with body.when(Record(released)[CellClock.ACQUIRED_IN].differs(head[Header.TURN_COUNT])):
        Record(released)[CellClock.ACQUIRED_IN] = head[Header.TURN_COUNT]
        body.call("void", _JOIN, head[Header.ACQUIRED], released + _CELL_CLOCK_BYTES)
        head[Header.HAS_ACQUIRED] = 1
        head[Header.CLOCK_VERSION] += 1
    return body


def _define_release() -> Body:
    body = Body(_RELEASE, "void", [GLOBAL])
    cell, head, own = Record(body.parameters[0]), header(body), stamp_address(body)
    with body.when(cell[Cell.RELEASE].equals(0)):
        index = head[Header.CELL_CLOCK_COUNT] % state.MOST_CELL_CLOCKS
        head[Header.CELL_CLOCK_COUNT] += 1
        offset_bytes = index * (head[Header.CLOCK_WIDTH] + len(CellClock)) * WORD_BYTES
        cell[Cell.RELEASE] = head[Header.CELL_CLOCKS] + offset_bytes
    released, version = cell[Cell.RELEASE], head[Header.CLOCK_VERSION]
    is_new = Record(released)[CellClock.RELEASED_AT].differs(version)
    with body.when(is_new & head[Header.HAS_ACQUIRED].differs(0)):
        Record(released)[CellClock.RELEASED_AT] = version
        body.call("void", _JOIN, released + _CELL_CLOCK_BYTES, head[Header.ACQUIRED])
    program, stamp = head[Header.PROGRAM], own.load(WORD)
    _raise_to(_entry(released + _CELL_CLOCK_BYTES, program), stamp)
    saved = program_state(program)
    before = saved[ProgramState.RELEASED]
    warps = _same_phase(stamp, before).choose(saved[ProgramState.RELEASING_WARPS], body.word(0))
    saved[ProgramState.RELEASING_WARPS] = warps | body.word(1) << (warp_of(stamp) & 63)
    saved[ProgramState.RELEASED] = (stamp > before).choose(stamp, before)
    with body.when((stamp >> state.RELEASES_SHIFT & state.MOST_RELEASES) < state.MOST_RELEASES):
        own.store(stamp + (1 << state.RELEASES_SHIFT))
    return body


def _define_program_of() -> Body:
    """Returns the index of the program that made a stamp."""
    body = Body(_PROGRAM_OF, WORD, [WORD])
    head = header(body)
    turns, count = Record(head[Header.TURNS]), head[Header.TURN_COUNT]
    body.leave(last_not_above(turns, len(Turn), count, body.parameters[0])[Turn.PROGRAM])
    return body


def _is_this_program(stamp: Value, yields: bool) -> Value:
    body, head = stamp.body, header(stamp.body)
    is_this_turn = stamp >= head[Header.FIRST]
    if not yields:
        return is_this_turn
    program = body.variable(WORD)
    program.store(is_this_turn.choose(head[Header.PROGRAM], body.word(-1)))
    with body.when(~is_this_turn & stamp.differs(0)):
        program.store(body.call(WORD, _PROGRAM_OF, stamp))
    return program.load(WORD).equals(head[Header.PROGRAM])


def _define_race(yields: bool) -> Body:
    """The `Fault` that two accesses would be, or 0 if they are ordered."""
    body = Body(_RACE, WORD, [WORD] * 2)
    earlier, now = body.parameters
    head, ordered = header(body), body.word(0)
    with body.when(_is_this_program(earlier, yields)):
        other_warp = warp_of(earlier ^ now).differs(0) | (earlier & state.SEVERAL).differs(0)
        racing = body.word(Fault.WARP_RACE.value)
        # A yield starts a phase, but is not a barrier.
        no_barrier = earlier >= head[Header.BARRIER] if yields else _same_phase(earlier, now)
        body.leave((other_warp & no_barrier).choose(racing, ordered))
    racing = body.word(Fault.PROGRAM_RACE.value)
    with body.when(head[Header.HAS_ACQUIRED].equals(0)):
        body.leave(racing)
    program = body.call(WORD, _PROGRAM_OF, earlier)
    acquired = _entry(head[Header.ACQUIRED], program)[0]
    with body.when(earlier >> state.PHASE_SHIFT > acquired >> state.PHASE_SHIFT):
        body.leave(racing)
    saved = program_state(program)
    released = saved[ProgramState.RELEASED]
    # With no barrier between them, a release covers only the accesses of its own warp.
    by_its_warp = (saved[ProgramState.RELEASING_WARPS] >> (warp_of(earlier) & 63) & 1).differs(0)
    before = earlier >> state.RELEASES_SHIFT <= released >> state.RELEASES_SHIFT
    body.leave((before & (by_its_warp | ~_same_phase(earlier, released))).choose(ordered, racing))
    return body


def functions(yields: bool) -> list[Body]:
    clocks = [_define_acquire(), _define_release(), _define_join(), _define_next_phase(yields)]
    return [*clocks, _define_record_fault(), _define_program_of(), _define_race(yields)]


@dataclass(frozen=True)
class ShadowCheck:
    """Checks one access against the stamps in one cell, and records it there."""

    _body: Body
    _cell: Record
    _site: Value
    _address: Value
    _stamp: Value
    _yields: bool

    def _race_with(self, earlier: Value) -> Value:
        return self._body.call(WORD, _RACE, earlier, self._stamp)

    def _check(self, earlier: Value) -> None:
        fault = self._race_with(earlier)
        with self._body.when(fault.differs(0)):
            record_fault(self._site, fault, self._address, earlier)

    def _check_against(self, kind: Cell) -> None:
        earlier = self._cell[kind]
        with self._body.when(earlier.differs(0)):
            self._check(earlier & ~state.REPEATED if kind is Cell.STORE else earlier)

    def load(self, has_atomics: bool) -> None:
        stored = self._cell[Cell.STORE]
        with self._body.when(stored.differs(0)):
            # A warp may read what it has itself written, though another wrote the same after it.
            repeated = (stored & state.REPEATED).differs(0) & ~_is_this_program(
                stored, self._yields
            )
            with self._body.when((stored & state.UNCHANGED).equals(0) | repeated):
                self._check(stored)
        if has_atomics:
            self._check_against(Cell.ATOMIC)
        # Of two unordered loads keep the earlier, which a later write is likelier to race with.
        earlier = self._cell[Cell.LOAD]
        self._cell[Cell.LOAD] = self._stamp
        with self._body.when(earlier.differs(0)):
            fault = self._race_with(earlier)
            with self._body.when(fault.differs(0)):
                several = fault.equals(Fault.WARP_RACE.value).cast("zext", WORD) * state.SEVERAL
                self._cell[Cell.LOAD] = earlier | several

    def store(self, changes: Value, has_atomics: bool) -> None:
        earlier = self._cell[Cell.STORE]
        with self._body.when(changes & (earlier | self._cell[Cell.LOAD]).differs(0)):
            self._check_against(Cell.STORE)
            self._check_against(Cell.LOAD)
        if has_atomics:
            self._check_against(Cell.ATOMIC)
        self._cell[Cell.STORE] = changes.choose(self._stamp, self._stamp | state.UNCHANGED)
        with self._body.when(~changes & earlier.differs(0)):
            repeats = (earlier & (state.UNCHANGED | state.REPEATED)).differs(state.UNCHANGED)
            if has_atomics:
                # A later load may be ordered after the other program's store, and not this one.
                repeats &= _is_this_program(earlier, self._yields)
            with self._body.when(repeats):
                self._cell[Cell.STORE] = self._stamp | (state.UNCHANGED | state.REPEATED)

    def synchronize(self, *, acquires: bool, writes: bool, releases: bool) -> None:
        released = self._cell[Cell.RELEASE]
        if writes:
            # What an atomic acquires orders the accesses after it, and not itself.
            self._check_against(Cell.STORE)
        if acquires:
            with self._body.when(released.differs(0)):
                self._body.call("void", _ACQUIRE, released)
        if writes:
            self._check_against(Cell.LOAD)
            self._cell[Cell.ATOMIC] = self._stamp
        if releases:
            self._body.call("void", _RELEASE, self._cell.start)
