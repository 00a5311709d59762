"""The functions that stand before each access of a checked kernel."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..llvm.calls import Call
from ..llvm.emit import GLOBAL, Body, Value, shape_of, size_bytes
from ..llvm.records import WORD_BYTES, Record
from ..models import block_io
from . import state, views
from .races import Visit, clock, header, last_not_above, note, slot, warp_of
from .state import Fault, Header, Plan, Region, Slot

_WORD = "i64"
_RELOCATE = "triton_grf_relocate"
_MOST = 1 << 24


@dataclass(frozen=True)
class Limit:
    """Something that the hardware needs of a 2D block access."""

    # With a place for the value.
    complaint: str
    value: Callable[[block_io.Access], Value]
    holds: Callable[[Value, block_io.Access], Value]
    # Triton, and not the program, decides it for a tensor of pointers.
    can_be_made_up: bool = False


LIMITS = (
    Limit(
        "a pitch of {} B, where the hardware needs a multiple of 16 from 64 B to 2^24 B",
        lambda access: access.pitch_bytes,
        lambda pitch, _: (pitch >= 64) & (pitch <= _MOST) & (pitch & 15).equals(0),
    ),
    Limit(
        "a width of {} B, where the hardware needs a multiple of 4 from 64 B to 2^24 B",
        lambda access: access.width_bytes,
        lambda width, _: (width >= 64) & (width <= _MOST) & (width & 3).equals(0),
        can_be_made_up=True,
    ),
    Limit(
        "a width of {} B, which is more than its pitch",
        lambda access: access.width_bytes,
        # Triton itself widens the surface by what it takes off an unaligned base.
        lambda width, access: width < access.pitch_bytes + block_io.BASE_ALIGNMENT_BYTES,
        can_be_made_up=True,
    ),
    Limit(
        "a height of {} rows, where the hardware needs 1 to 2^24",
        lambda access: access.height,
        lambda height, _: height - 1 < _MOST,
    ),
    Limit(
        "a base that is {} B past a multiple of 64, where the hardware needs a multiple",
        lambda access: access.base.cast("ptrtoint", "i32") % block_io.BASE_ALIGNMENT_BYTES,
        lambda excess, _: excess.equals(0),
    ),
    Limit(
        "a first column that is {} B past a multiple of 4, where the hardware needs a multiple",
        lambda access: access.x * access.block.element_bytes & 3,
        lambda excess, _: excess.equals(0),
    ),
)


@dataclass(frozen=True)
class Shape:
    """What a guard is specialised for."""

    action: str
    # The type that is loaded or stored.
    kind: str
    alignment_bytes: int
    masked: bool = False
    # Of an atomic. A volatile or atomic load is one that does not write.
    acquires: bool = False
    writes: bool = False
    releases: bool = False


def _holds(region: Record, address: Value, size: Value | int) -> Value:
    offset, length = address - region[Region.START], region[Region.SIZE]
    return (offset < length) & (offset + size <= length)


def define_relocate() -> Body:
    """Moves a site on to the region that holds an access, or notes that none does."""
    body = Body(_RELOCATE, "i1", [_WORD, _WORD, _WORD, "i1", "i1"])
    site, address, size, is_atomic, writes = body.parameters
    mine = slot(site)
    regions, count = Record(mine[Slot.REGIONS]), mine[Slot.REGION_COUNT]
    region = last_not_above(regions, len(Region), count, address)
    for word in Region:
        mine[word] = region[word]
    # A 16-bit atomic is made of one on the whole word, which may overhang the last element.
    element = region[Region.ELEMENT_BYTES]
    meant = (is_atomic & (element < size)).choose(element, size)
    with body.when(_holds(region, address, meant)):
        views.narrow(site, address, meant, writes)
        body.leave(body.constant("i1", 1))
    mine[Region.SIZE], start = body.constant(_WORD, 0), region[Region.START]
    excess = (address < start).choose(start - address, address + size - start - region[Region.SIZE])
    note(site, Fault.OUT_OF_BOUNDS, address, size, excess)
    body.leave(body.constant("i1", 0))
    return body


def _divert(body: Body, kind: str) -> None:
    """A faulty load gives zero, and a faulty store or atomic is lost."""
    scratch = Record(header(body)[Header.SCRATCH]).start
    scratch.store(Value(body, kind, "zeroinitializer"))
    body.leave(scratch)


def _differs(old: Value, new: Value, size: int) -> Value:
    unit = min(size, WORD_BYTES)
    kind = f"i{8 * unit}"
    first, *rest = (
        old.at(offset).load(kind).differs(new.at(offset).load(kind))
        for offset in range(0, size, unit)
    )
    for part in rest:
        first |= part
    return first


def _track(body: Body, shape: Shape, plan: Plan, shadow: Value) -> None:
    pointer, site, *rest = body.parameters
    address, size = pointer.cast("ptrtoint", _WORD), size_bytes(shape.kind)
    stamp = clock(body).load(_WORD) | site << state.SITE_SHIFT
    has_atomics = plan.cell_words == len(state.Cell)
    if shape.action == "load":
        with body.when((warp_of(stamp) & slot(site)[Slot.SPARE_WARPS]).differs(0)):
            body.leave(pointer)
    elif shape.action == "store":
        value = body.variable(shape.kind)
        value.store(rest[0])
    first = Record(shadow).after(address // plan.cell_bytes * plan.cell_words)
    for index, offset in enumerate(range(0, size, plan.cell_bytes)):
        cell = first.after(index * plan.cell_words)
        visit = Visit(cell, site, address + offset, stamp, plan.gives_way)
        if shape.action == "load":
            visit.load(has_atomics)
        elif shape.action == "store":
            changes = _differs(pointer.at(offset), value.at(offset), plan.cell_bytes)
            visit.store(changes, has_atomics)
        else:
            releases = shape.releases and plan.acquires and offset + plan.cell_bytes >= size
            visit.synchronize(acquires=shape.acquires, writes=shape.writes, releases=releases)


def define_guard(name: str, shape: Shape, plan: Plan) -> Body:
    """Takes a pointer, a site, and any value and mask. Returns the pointer to use in its place."""
    extra = [shape.kind] * (shape.action == "store") + ["i1"] * shape.masked
    body = Body(name, GLOBAL, [GLOBAL, _WORD, *extra])
    pointer, site, *rest = body.parameters
    if shape.masked:
        with body.when(~rest[-1]):
            body.leave(pointer)
    address, size, mine = pointer.cast("ptrtoint", _WORD), size_bytes(shape.kind), slot(site)
    with body.when(~_holds(mine, address, size)):
        facts = (shape.action == "atomic", shape.action == "store" or shape.writes)
        flags = (f"i1 {int(each)}" for each in facts)
        with body.when(~body.call("i1", _RELOCATE, site, address, f"i64 {size}", *flags)):
            _divert(body, shape.kind)
    with body.when((address & shape.alignment_bytes - 1).differs(0)):
        note(site, Fault.MISALIGNED, address, body.constant(_WORD, shape.alignment_bytes))
        _divert(body, shape.kind)
    shadow = mine[Region.SHADOW]
    with body.when(shadow.differs(0)):
        _track(body, shape, plan, shadow)
    body.leave(pointer)
    return body


def define_block(name: str, call: Call, lanes: int, guard_for: Callable[[Shape], str]) -> Body:
    """The model of a 2D block access, with its limits checked. A site follows its arguments."""
    body = Body(name, call.result, [*(each.kind for each in call.arguments), _WORD])
    *parameters, site = body.parameters
    access = block_io.read_access(parameters, call)
    # Triton masks a block of pointers off by moving it below its surface.
    is_inside = (access.y < access.height).cast("zext", _WORD)
    for index, limit in enumerate(LIMITS):
        value = limit.value(access)
        with body.when(~limit.holds(value, access)):
            detail = (value.cast("zext", _WORD) * len(LIMITS) + index) * 2 + is_inside
            weight = is_inside * 2 + (1 if limit.can_be_made_up else 2)
            note(site, Fault.BLOCK_IO, access.base.cast("ptrtoint", _WORD), detail, weight)

    def guard(pointer: Value, stored: Value | None) -> Value:
        kind = f"i{8 * access.block.element_bytes}"
        shape = Shape("store" if stored else "load", kind, size_bytes(shape_of(kind)[1]))
        return body.call(GLOBAL, guard_for(shape), pointer, site, *([stored] if stored else []))

    block_io.perform(access, lanes, guard)
    return body
