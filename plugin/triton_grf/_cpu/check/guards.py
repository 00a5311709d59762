"""The guards: functions that a checked kernel calls before each access to global memory."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass

from ..llvm.emit import Body, Record, Value
from ..llvm.instruction import Instruction
from ..llvm.types import GLOBAL, WORD, WORD_BYTES, size_bytes
from ..models import block_io
from . import races, state, views
from .races import record_fault, site_state
from .state import CheckInfo, Fault, Header, Region, SiteState

_FIND_REGION = "triton_grf_find_region"
_MOST_SURFACE_SIZE = 1 << 24


@dataclass(frozen=True)
class Limit:
    """Something that the hardware needs of a 2D block access."""

    # A format string for the value.
    message: str
    value: Callable[[block_io.BlockAccess], Value]
    holds: Callable[[Value, block_io.BlockAccess], Value]
    # For a tensor of pointers, Triton chooses this value and the kernel's author does not.
    can_be_synthesized: bool = False


LIMITS = (
    Limit(
        "a pitch of {} B, where the hardware needs a multiple of 16 from 64 B to 2^24 B",
        lambda access: access.pitch_bytes,
        lambda pitch, _: (pitch >= 64) & (pitch <= _MOST_SURFACE_SIZE) & (pitch & 15).equals(0),
    ),
    Limit(
        "a width of {} B, where the hardware needs a multiple of 4 from 64 B to 2^24 B",
        lambda access: access.width_bytes,
        lambda width, _: (width >= 64) & (width <= _MOST_SURFACE_SIZE) & (width & 3).equals(0),
        can_be_synthesized=True,
    ),
    Limit(
        "a width of {} B, which is more than its pitch",
        lambda access: access.width_bytes,
        # Triton itself widens the surface by what it takes off an unaligned base.
        lambda width, access: width < access.pitch_bytes + block_io.BASE_ALIGNMENT_BYTES,
        can_be_synthesized=True,
    ),
    Limit(
        "a height of {} rows, where the hardware needs 1 to 2^24",
        lambda access: access.height,
        lambda height, _: height - 1 < _MOST_SURFACE_SIZE,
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
class GuardKey:
    """What a guard is specialised for."""

    action: str
    # The type that is loaded or stored.
    type: str
    alignment_bytes: int
    masked: bool = False
    # These are for atomics. A volatile or atomic load counts as an atomic that does not write.
    acquires: bool = False
    writes: bool = False
    releases: bool = False


def _holds(region: Record, address: Value, size: Value | int) -> Value:
    offset, length = address - region[Region.START], region[Region.SIZE]
    return (offset < length) & (offset + size <= length)


def define_find_region() -> Body:
    """Moves a site on to the region that holds an access, or records that none does."""
    body = Body(_FIND_REGION, "i1", [WORD, WORD, WORD, "i1", "i1"])
    site, address, size, is_atomic, writes = body.parameters
    own = site_state(site)
    regions, count = Record(own[SiteState.REGIONS]), own[SiteState.REGION_COUNT]
    region = races.last_not_above(regions, len(Region), count, address)
    for word in Region:
        own[word] = region[word]
    # A 16-bit atomic is emulated on the whole word, which may overhang the last element.
    element = region[Region.ELEMENT_BYTES]
    intended = (is_atomic & (element < size)).choose(element, size)
    with body.when(_holds(region, address, intended)):
        views.narrow(site, address, intended, writes)
        body.leave(body.constant("i1", 1))
    own[Region.SIZE], start = body.word(0), region[Region.START]
    excess = (address < start).choose(start - address, address + size - start - region[Region.SIZE])
    record_fault(site, Fault.OUT_OF_BOUNDS, address, size, excess)
    body.leave(body.constant("i1", 0))
    return body


def _redirect_to_scratch(body: Body, ty: str) -> None:
    """A faulty load gives zero, and a faulty store or atomic is lost."""
    scratch = Record(races.header(body)[Header.SCRATCH]).start
    scratch.store(Value(body, ty, "zeroinitializer"))
    body.leave(scratch)


def _differs(old: Value, new: Value, size: int) -> Value:
    unit = min(size, WORD_BYTES)
    ty = f"i{8 * unit}"
    parts = (old.at(at).load(ty).differs(new.at(at).load(ty)) for at in range(0, size, unit))
    return functools.reduce(operator.or_, parts)


def _track(body: Body, key: GuardKey, info: CheckInfo, shadow: Value) -> None:
    pointer, site, *rest = body.parameters
    address, size = pointer.cast("ptrtoint", WORD), size_bytes(key.type)
    stamp = races.stamp_address(body).load(WORD) | site << state.SITE_SHIFT
    has_atomics = info.cell_words == len(state.Cell)
    if key.action == "load":
        redundant = site_state(site)[SiteState.REDUNDANT_WARPS]
        with body.when((races.warp_of(stamp) & redundant).differs(0)):
            body.leave(pointer)
    elif key.action == "store":
        value = body.variable(key.type)
        value.store(rest[0])
    first = Record(shadow).after(address // info.cell_bytes * info.cell_words)
    for index, offset in enumerate(range(0, size, info.cell_bytes)):
        cell = first.after(index * info.cell_words)
        check = races.ShadowCheck(body, cell, site, address + offset, stamp, info.yields)
        if key.action == "load":
            check.load(has_atomics)
        elif key.action == "store":
            changes = _differs(pointer.at(offset), value.at(offset), info.cell_bytes)
            check.store(changes, has_atomics)
        else:
            releases = key.releases and info.acquires and offset + info.cell_bytes >= size
            check.synchronize(acquires=key.acquires, writes=key.writes, releases=releases)


def define_guard(name: str, key: GuardKey, info: CheckInfo) -> Body:
    """Takes a pointer, a site, and any value and mask. Returns the pointer to use instead."""
    extra = [key.type] * (key.action == "store") + ["i1"] * key.masked
    body = Body(name, GLOBAL, [GLOBAL, WORD, *extra])
    pointer, site, *rest = body.parameters
    if key.masked:
        with body.when(~rest[-1]):
            body.leave(pointer)
    address, size, own = pointer.cast("ptrtoint", WORD), size_bytes(key.type), site_state(site)
    with body.when(~_holds(own, address, size)):
        facts = (key.action == "atomic", key.action == "store" or key.writes)
        flags = (f"i1 {int(each)}" for each in facts)
        with body.when(~body.call("i1", _FIND_REGION, site, address, f"i64 {size}", *flags)):
            _redirect_to_scratch(body, key.type)
    with body.when((address & key.alignment_bytes - 1).differs(0)):
        record_fault(site, Fault.MISALIGNED, address, body.word(key.alignment_bytes))
        _redirect_to_scratch(body, key.type)
    shadow = own[Region.SHADOW]
    with body.when(shadow.differs(0)):
        _track(body, key, info, shadow)
    body.leave(pointer)
    return body


def _check_prefetch(access: block_io.BlockAccess, site: Value) -> None:
    """The hardware fetches the rows that are within the surface. Check the start of the last."""
    body, size = site.body, access.block.element_bytes
    end, x_bytes = access.y + access.block.rows, access.x * size
    row = (end < access.height).choose(end, access.height) - 1
    offset = row.cast("zext", WORD) * access.pitch_bytes.cast("zext", WORD)
    address = access.base.cast("ptrtoint", WORD) + offset + x_bytes.cast("zext", WORD)
    is_fetched = (access.y < access.height) & (x_bytes < access.width_bytes)
    with body.when(is_fetched & ~_holds(site_state(site), address, size)):
        body.call("i1", _FIND_REGION, site, address, f"i64 {size}", "i1 0", "i1 0")


def define_block(
    call: Instruction, lanes: int, guard_for: Callable[[GuardKey], str], body: Body
) -> None:
    """The model of a 2D block access, with its limits checked. Its last parameter is the site."""
    *parameters, site = body.parameters
    access = block_io.read_access(parameters, call)
    if access.block.action == "prefetch":
        _check_prefetch(access, site)
        return
    # Triton masks a block of pointers off by moving it below its surface.
    is_inside = (access.y < access.height).cast("zext", WORD)
    for index, limit in enumerate(LIMITS):
        value = limit.value(access)
        with body.when(~limit.holds(value, access)):
            detail = (value.cast("zext", WORD) * len(LIMITS) + index) * 2 + is_inside
            priority = is_inside * 2 + (1 if limit.can_be_synthesized else 2)
            record_fault(site, Fault.BLOCK_IO, access.base.cast("ptrtoint", WORD), detail, priority)

    def guard(pointer: Value, stored: Value | None) -> Value:
        ty = f"i{8 * access.block.element_bytes}"
        key = GuardKey("store" if stored else "load", ty, access.block.element_bytes)
        return body.call(GLOBAL, guard_for(key), pointer, site, *([stored] if stored else []))

    block_io.perform(access, lanes, guard)
