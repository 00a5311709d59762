"""The part of a checked kernel that keeps time, and tells which accesses are unordered.

Programs run one at a time, and each access leaves a stamp in the shadow of its bytes. Within a
program, a barrier orders accesses, and so does being in one warp. An access of another program
is ordered if that program has released since, and this one has acquired that release, itself or
through others. Vector clocks tell the last.
"""

from __future__ import annotations

from ..llvm.emit import GLOBAL, SHARED, Body, Value
from ..llvm.records import WORD_BYTES, Record
from . import state
from .state import (
    PHASE_SHIFT,
    RELEASES_SHIFT,
    WARP_SHIFT,
    Cell,
    CellClock,
    Fault,
    Header,
    Note,
    Run,
    Turn,
)

# The state's address, and then each work-item's stamp.
CLOCKS = "@triton_grf_clocks"
TICK = "triton_grf_tick"
_NOTE, _RACE, _RELEASE = "triton_grf_note", "triton_grf_race", "triton_grf_release"
_OWNER, _JOIN, _ACQUIRE = "triton_grf_owner", "triton_grf_join", "triton_grf_acquire"
_CELL_CLOCK_BYTES = len(CellClock) * WORD_BYTES
_PHASE = 1 << PHASE_SHIFT
_WORD = "i64"


def header(body: Body) -> Record:
    return Record(Value(body, SHARED, CLOCKS).load(_WORD))


def slot(site: Value) -> Record:
    return header(site.body).after(site * state.SLOT_WORDS + len(Header))


def clock(body: Body) -> Value:
    """Where this work-item's stamp is."""
    return Value(body, SHARED, CLOCKS).at(body.work_item() + 1, _WORD)


def warp_of(stamp: Value) -> Value:
    return stamp >> WARP_SHIFT & state.MOST_WARPS


def run_of(index: Value) -> Record:
    return Record(header(index.body)[Header.RUNS]).after(index * len(Run))


def _same_phase(stamp: Value, other: Value) -> Value:
    return (stamp ^ other) < _PHASE


def last_not_above(table: Record, words: int, count: Value, key: Value) -> Record:
    """Of `count` records in rising order of their first word. The first, if all are above."""
    body = key.body
    low, size = body.variable(_WORD), body.variable(_WORD)
    low.store(body.constant(_WORD, 0))
    size.store(count)
    with body.repeat(lambda: size.load(_WORD) > 1):
        first, left = low.load(_WORD), size.load(_WORD)
        middle = first + (left >> 1)
        low.store((table.after(middle * words)[0] <= key).choose(middle, first))
        size.store(left - (left >> 1))
    return table.after(low.load(_WORD) * words)


def note(
    site: Value, fault: Value | Fault, address: Value, detail: Value, weight: Value | None = None
) -> None:
    kind = fault if isinstance(fault, Value) else f"i64 {fault.value}"
    site.body.call("void", _NOTE, site, kind, address, detail, weight or "i64 1")


def _define_note() -> Body:
    body = Body(_NOTE, "void", [_WORD] * 5)
    site, fault, address, detail, weight = body.parameters
    kept = slot(site).after(fault * len(Note) + state.NOTES_START)
    with body.when(weight > kept[Note.WEIGHT]):
        kept[Note.WEIGHT], kept[Note.STAMP] = weight, clock(body).load(_WORD)
        kept[Note.ADDRESS], kept[Note.DETAIL] = address, detail
    body.leave()
    return body


def _define_tick(gives_way: bool) -> Body:
    body = Body(TICK, "void", [])
    mine = clock(body)
    stamp = (mine.load(_WORD) & ~(state.MOST_RELEASES << RELEASES_SHIFT)) + _PHASE
    mine.store(stamp)
    shared = header(body)
    shared[Header.LATEST] = stamp
    if gives_way:
        shared[Header.BARRIER] = stamp & -_PHASE
    body.leave()
    return body


def _entry(vector_clock: Value, program: Value) -> Record:
    return Record(vector_clock).after(program % header(program.body)[Header.CLOCK_WIDTH])


def _raise_to(entry: Record, stamp: Value) -> None:
    with stamp.body.when(stamp > entry[0]):
        entry[0] = stamp


def _define_join() -> Body:
    """Raises one vector clock to another."""
    body = Body(_JOIN, "void", [_WORD] * 2)
    target, source = map(Record, body.parameters)
    with body.count(header(body)[Header.CLOCK_WIDTH]) as index:
        _raise_to(target.after(index), source.after(index)[0])
    body.leave()
    return body


def _define_acquire() -> Body:
    body = Body(_ACQUIRE, "void", [_WORD])
    (released,), shared = body.parameters, header(body)
    with body.when(Record(released)[CellClock.TAKEN].differs(shared[Header.TURN_COUNT])):
        Record(released)[CellClock.TAKEN] = shared[Header.TURN_COUNT]
        body.call("void", _JOIN, shared[Header.ACQUIRED], released + _CELL_CLOCK_BYTES)
        shared[Header.HAS_ACQUIRED] = 1
        shared[Header.EDITION] += 1
    body.leave()
    return body


def _define_release() -> Body:
    body = Body(_RELEASE, "void", [GLOBAL])
    cell, shared, mine = Record(body.parameters[0]), header(body), clock(body)
    with body.when(cell[Cell.RELEASE].equals(0)):
        index = shared[Header.CELL_CLOCK_COUNT] % state.MOST_CELL_CLOCKS
        shared[Header.CELL_CLOCK_COUNT] += 1
        offset_bytes = index * (shared[Header.CLOCK_WIDTH] + len(CellClock)) * WORD_BYTES
        cell[Cell.RELEASE] = shared[Header.CELL_CLOCKS] + offset_bytes
    released, edition = cell[Cell.RELEASE], shared[Header.EDITION]
    is_new = Record(released)[CellClock.GIVEN].differs(edition)
    with body.when(is_new & shared[Header.HAS_ACQUIRED].differs(0)):
        Record(released)[CellClock.GIVEN] = edition
        body.call("void", _JOIN, released + _CELL_CLOCK_BYTES, shared[Header.ACQUIRED])
    program, stamp = shared[Header.PROGRAM], mine.load(_WORD)
    _raise_to(_entry(released + _CELL_CLOCK_BYTES, program), stamp)
    run = run_of(program)
    before = run[Run.RELEASED]
    warps = _same_phase(stamp, before).choose(run[Run.RELEASING_WARPS], body.constant(_WORD, 0))
    run[Run.RELEASING_WARPS] = warps | body.constant(_WORD, 1) << (warp_of(stamp) & 63)
    run[Run.RELEASED] = (stamp > before).choose(stamp, before)
    with body.when((stamp >> RELEASES_SHIFT & state.MOST_RELEASES) < state.MOST_RELEASES):
        mine.store(stamp + (1 << RELEASES_SHIFT))
    body.leave()
    return body


def _define_owner() -> Body:
    """The index of the program that a stamp is of."""
    body = Body(_OWNER, _WORD, [_WORD])
    shared = header(body)
    turns, count = Record(shared[Header.TURNS]), shared[Header.TURN_COUNT]
    body.leave(last_not_above(turns, len(Turn), count, body.parameters[0])[Turn.PROGRAM])
    return body


def _is_this_program(stamp: Value, gives_way: bool) -> Value:
    body, shared = stamp.body, header(stamp.body)
    is_this_turn = stamp >= shared[Header.FIRST]
    if not gives_way:
        return is_this_turn
    owner = body.variable(_WORD)
    owner.store(is_this_turn.choose(shared[Header.PROGRAM], body.constant(_WORD, -1)))
    with body.when(~is_this_turn & stamp.differs(0)):
        owner.store(body.call(_WORD, _OWNER, stamp))
    return owner.load(_WORD).equals(shared[Header.PROGRAM])


def _define_race(gives_way: bool) -> Body:
    """The `Fault` that two accesses would be, or 0 if they are ordered."""
    body = Body(_RACE, _WORD, [_WORD] * 2)
    earlier, now = body.parameters
    shared, ordered = header(body), body.constant(_WORD, 0)
    with body.when(_is_this_program(earlier, gives_way)):
        apart = warp_of(earlier ^ now).differs(0) | (earlier & state.SEVERAL).differs(0)
        racing = body.constant(_WORD, Fault.WARP_RACE.value)
        # Giving way starts a phase, but is no barrier.
        unparted = earlier >= shared[Header.BARRIER] if gives_way else _same_phase(earlier, now)
        body.leave((apart & unparted).choose(racing, ordered))
    racing = body.constant(_WORD, Fault.PROGRAM_RACE.value)
    with body.when(shared[Header.HAS_ACQUIRED].equals(0)):
        body.leave(racing)
    owner = body.call(_WORD, _OWNER, earlier)
    acquired = _entry(shared[Header.ACQUIRED], owner)[0]
    with body.when(earlier >> PHASE_SHIFT > acquired >> PHASE_SHIFT):
        body.leave(racing)
    run = run_of(owner)
    released = run[Run.RELEASED]
    # With no barrier between them, a release covers only the accesses of its own warp.
    by_its_warp = (run[Run.RELEASING_WARPS] >> (warp_of(earlier) & 63) & 1).differs(0)
    before = earlier >> RELEASES_SHIFT <= released >> RELEASES_SHIFT
    body.leave((before & (by_its_warp | ~_same_phase(earlier, released))).choose(ordered, racing))
    return body


def functions(work_items: int, gives_way: bool) -> list[object]:
    clocks = f"{CLOCKS} = internal addrspace(3) global [{work_items + 1} x i64] undef, align 8"
    fixed = (_define_note(), _define_acquire(), _define_release(), _define_owner(), _define_join())
    return [clocks, *fixed, _define_tick(gives_way), _define_race(gives_way)]


class Visit:
    """One access's dealings with one cell."""

    def __init__(
        self, cell: Record, site: Value, address: Value, stamp: Value, gives_way: bool
    ) -> None:
        self._cell, self._site, self._address, self._stamp = cell, site, address, stamp
        self._body, self._gives_way = site.body, gives_way

    def _race_with(self, earlier: Value) -> Value:
        return self._body.call(_WORD, _RACE, earlier, self._stamp)

    def _follow(self, earlier: Value) -> None:
        fault = self._race_with(earlier)
        with self._body.when(fault.differs(0)):
            note(self._site, fault, self._address, earlier)

    def _is_this_program(self, stamp: Value) -> Value:
        return _is_this_program(stamp, self._gives_way)

    def _must_follow(self, kind: Cell) -> None:
        earlier = self._cell[kind]
        with self._body.when(earlier.differs(0)):
            self._follow(earlier & ~state.REPEATED if kind is Cell.STORE else earlier)

    def load(self, has_atomics: bool) -> None:
        stored = self._cell[Cell.STORE]
        with self._body.when(stored.differs(0)):
            # A warp may read what it has itself written, though another wrote the same after it.
            repeated = (stored & state.REPEATED).differs(0) & ~self._is_this_program(stored)
            with self._body.when((stored & state.UNCHANGED).equals(0) | repeated):
                self._follow(stored)
        if has_atomics:
            self._must_follow(Cell.ATOMIC)
        # Of two unordered loads the earlier stays: whatever follows it well, follows this one.
        earlier = self._cell[Cell.LOAD]
        self._cell[Cell.LOAD] = self._stamp
        with self._body.when(earlier.differs(0)):
            fault = self._race_with(earlier)
            with self._body.when(fault.differs(0)):
                several = fault.equals(Fault.WARP_RACE.value).cast("zext", _WORD) * state.SEVERAL
                self._cell[Cell.LOAD] = earlier | several

    def store(self, changes: Value, has_atomics: bool) -> None:
        earlier = self._cell[Cell.STORE]
        with self._body.when(changes & (earlier | self._cell[Cell.LOAD]).differs(0)):
            self._must_follow(Cell.STORE)
            self._must_follow(Cell.LOAD)
        if has_atomics:
            self._must_follow(Cell.ATOMIC)
        self._cell[Cell.STORE] = changes.choose(self._stamp, self._stamp | state.UNCHANGED)
        with self._body.when(~changes & earlier.differs(0)):
            repeats = (earlier & (state.UNCHANGED | state.REPEATED)).differs(state.UNCHANGED)
            if has_atomics:
                # A later load may be ordered after the other program's store, and not this one.
                repeats &= self._is_this_program(earlier)
            with self._body.when(repeats):
                self._cell[Cell.STORE] = self._stamp | (state.UNCHANGED | state.REPEATED)

    def synchronize(self, *, acquires: bool, writes: bool, releases: bool) -> None:
        released = self._cell[Cell.RELEASE]
        if writes:
            # What an atomic acquires orders the accesses after it, and not itself.
            self._must_follow(Cell.STORE)
        if acquires:
            with self._body.when(released.differs(0)):
                self._body.call("void", _ACQUIRE, released)
        if writes:
            self._must_follow(Cell.LOAD)
            self._cell[Cell.ATOMIC] = self._stamp
        if releases:
            self._body.call("void", _RELEASE, self._cell.start)
