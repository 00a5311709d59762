"""The code in a checked kernel that tests whether an access stays in its argument's view."""

from __future__ import annotations

from ..llvm.emit import Body, Record, Value
from ..llvm.types import GLOBAL, WORD
from . import state
from .races import header, record_fault, site_state, stamp_address
from .state import Fault, FaultRecord, Header, Region, SiteState, View

_FIND = "triton_grf_find_view"
# Tests whether the last write that no argument covers has changed memory. Only another such write
# can touch those bytes, so this is called before the next one, and at the end of the launch.
CHECK_STRAY_WRITE = "triton_grf_check_stray_write"


def _define_find() -> Body:
    """Returns true if one of the views holds an access, and puts that run of it in the header."""
    body = Body(_FIND, "i1", [WORD] * 4)
    views, count, address, size = body.parameters
    offset = body.variable(WORD)
    with body.count(count) as index:
        view = Record(views).after(index * state.VIEW_WORDS)
        offset.store(address - view[View.START])
        with body.count(view[View.STEP_COUNT]) as number:
            step, rest = view.after(number * 2 + len(View)), offset.load(WORD)
            # Past the last repeat, the offset stays too large for every later step and the run.
            with body.when(rest // step[0] < step[1]):
                offset.store(rest % step[0])
        rest, run_bytes = offset.load(WORD), view[View.RUN_BYTES]
        with body.when((rest < run_bytes) & (rest + size <= run_bytes)):
            head = header(body)
            head[Header.FOUND_START], head[Header.FOUND_BYTES] = address - rest, run_bytes
            body.leave(body.constant("i1", 1))
    body.leave(body.constant("i1", 0))
    return body


def _is_in_an_argument(address: Value, size: Value) -> Value:
    head = header(address.body)
    views = head[Header.VIEWS], head[Header.VIEW_COUNT]
    return address.body.call("i1", _FIND, *views, address, size)


def _view_fault(site: Value) -> Record:
    return site_state(site).after(state.FAULTS_START + Fault.OUT_OF_VIEW * len(FaultRecord))


def _byte(address: Value) -> Value:
    return address.cast("inttoptr", GLOBAL)


def _define_check_stray_write() -> Body:
    body = Body(CHECK_STRAY_WRITE, "void", [])
    head = header(body)
    with body.count(head[Header.STRAY_BYTES]) as index:
        address, one = head[Header.STRAY_ADDRESS] + index, body.word(1)
        before = _byte(head[Header.STRAY_COPY] + index).load("i8")
        with (
            body.when(_byte(address).load("i8").differs(before)),
            body.when(~_is_in_an_argument(address, one)),
        ):
            kept = _view_fault(head[Header.STRAY_SITE])
            with body.when(kept[FaultRecord.PRIORITY] < state.CORRUPTING):
                kept[FaultRecord.PRIORITY] = state.CORRUPTING
                kept[FaultRecord.STAMP] = head[Header.STRAY_STAMP]
                kept[FaultRecord.ADDRESS], kept[FaultRecord.DETAIL] = address, one
    head[Header.STRAY_BYTES] = 0
    return body


def narrow(site: Value, address: Value, size: Value, writes: Value) -> None:
    """Cuts the site's region down to the run of its view that holds an access, if one does."""
    body, own, head = site.body, site_state(site), header(site.body)
    count = own[SiteState.VIEW_COUNT]
    with body.when(count.differs(0)):
        is_inside = body.call("i1", _FIND, own[SiteState.VIEWS], count, address, size)
        own[Region.START] = head[Header.FOUND_START]
        own[Region.SIZE] = is_inside.choose(head[Header.FOUND_BYTES], body.word(0))
        with body.when(~is_inside):
            record_fault(site, Fault.OUT_OF_VIEW, address, size)
            with body.when(writes), body.when(~_is_in_an_argument(address, size)):
                body.call("void", CHECK_STRAY_WRITE)
                head[Header.STRAY_SITE] = site
                head[Header.STRAY_STAMP] = stamp_address(body).load(WORD)
                head[Header.STRAY_ADDRESS], head[Header.STRAY_BYTES] = address, size
                with body.count(size) as index:
                    before = _byte(address + index).load("i8")
                    _byte(head[Header.STRAY_COPY] + index).store(before)


def functions() -> list[Body]:
    return [_define_find(), _define_check_stray_write()]
