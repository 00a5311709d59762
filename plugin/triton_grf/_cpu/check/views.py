"""The part of a checked kernel that tells whether an access stays in its argument's view."""

from __future__ import annotations

from ..llvm.emit import GLOBAL, Body, Value
from ..llvm.records import Record
from . import state
from .races import clock, header, note, slot
from .state import Fault, Header, Note, Region, Slot, View

_WORD = "i64"
_FIND = "triton_grf_find_view"
# Judges the last write that no argument covers. Only another such write can touch those bytes, so
# it is called before the next one, and at the end.
SETTLE = "triton_grf_settle"


def _define_find() -> Body:
    """Whether one of so many views holds an access. The header then has the run that does."""
    body = Body(_FIND, "i1", [_WORD] * 4)
    views, count, address, size = body.parameters
    offset = body.variable(_WORD)
    with body.count(count) as index:
        view = Record(views).after(index * state.VIEW_WORDS)
        offset.store(address - view[View.START])
        with body.count(view[View.STEP_COUNT]) as number:
            step, rest = view.after(number * 2 + len(View)), offset.load(_WORD)
            # Past the last repeat, the offset stays too large for every later step and the run.
            with body.when(rest // step[0] < step[1]):
                offset.store(rest % step[0])
        rest, run_bytes = offset.load(_WORD), view[View.RUN_BYTES]
        with body.when((rest < run_bytes) & (rest + size <= run_bytes)):
            shared = header(body)
            shared[Header.FOUND_START], shared[Header.FOUND_BYTES] = address - rest, run_bytes
            body.leave(body.constant("i1", 1))
    body.leave(body.constant("i1", 0))
    return body


def _is_in_an_argument(address: Value, size: Value) -> Value:
    shared = header(address.body)
    views = shared[Header.VIEWS], shared[Header.VIEW_COUNT]
    return address.body.call("i1", _FIND, *views, address, size)


def _note_of(site: Value) -> Record:
    return slot(site).after(state.NOTES_START + Fault.OUT_OF_VIEW * len(Note))


def _byte(address: Value) -> Value:
    return address.cast("inttoptr", GLOBAL)


def _define_settle() -> Body:
    body = Body(SETTLE, "void", [])
    shared = header(body)
    with body.count(shared[Header.STRAY_BYTES]) as index:
        address, one = shared[Header.STRAY_ADDRESS] + index, body.constant(_WORD, 1)
        before = _byte(shared[Header.STRAY_COPY] + index).load("i8")
        with (
            body.when(_byte(address).load("i8").differs(before)),
            body.when(~_is_in_an_argument(address, one)),
        ):
            kept = _note_of(shared[Header.STRAY_SITE])
            with body.when(kept[Note.WEIGHT] < state.DAMAGED):
                kept[Note.WEIGHT] = body.constant(_WORD, state.DAMAGED)
                kept[Note.STAMP] = shared[Header.STRAY_STAMP]
                kept[Note.ADDRESS], kept[Note.DETAIL] = address, one
    shared[Header.STRAY_BYTES] = body.constant(_WORD, 0)
    body.leave()
    return body


def narrow(site: Value, address: Value, size: Value, writes: Value) -> None:
    """Cuts the site's region down to the run of its view that holds an access, if one does."""
    body, mine, shared = site.body, slot(site), header(site.body)
    count = mine[Slot.VIEW_COUNT]
    with body.when(count.differs(0)):
        is_inside = body.call("i1", _FIND, mine[Slot.VIEWS], count, address, size)
        mine[Region.START] = shared[Header.FOUND_START]
        mine[Region.SIZE] = is_inside.choose(shared[Header.FOUND_BYTES], body.constant(_WORD, 0))
        with body.when(~is_inside):
            note(site, Fault.OUT_OF_VIEW, address, size)
            with body.when(writes), body.when(~_is_in_an_argument(address, size)):
                body.call("void", SETTLE)
                shared[Header.STRAY_SITE] = site
                shared[Header.STRAY_STAMP] = clock(body).load(_WORD)
                shared[Header.STRAY_ADDRESS], shared[Header.STRAY_BYTES] = address, size
                with body.count(size) as index:
                    before = _byte(address + index).load("i8")
                    _byte(shared[Header.STRAY_COPY] + index).store(before)


def functions() -> list[Body]:
    return [_define_find(), _define_settle()]
