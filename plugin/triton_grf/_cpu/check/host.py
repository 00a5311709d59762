"""One checked launch, as the host sees it: the state before, and the findings after."""

from __future__ import annotations

import bisect
import contextlib
import ctypes
import itertools
import math
import mmap
from collections.abc import Iterator, Sequence

from ..._compat.offline import tensors
from ..._compat.offline.kernel import Argument
from ..._compat.offline.tensors import Extent, View
from ..llvm.debug_info import relocated
from ..llvm.types import WORD_BYTES
from ..schedule.control import MOST_RESIDENT
from ..schedule.host import UNRESERVED, program_at
from . import state
from .findings import AccessFinding, Finding
from .guards import LIMITS
from .state import CheckInfo, Fault, FaultRecord, Header, Region, Site, SiteState, Turn

# Huge pages save most of the page faults. Above this size, scattered stores could waste too many.
_MOST_HUGE_PAGE_BYTES = 64 << 20
_ALIGNMENT_WORDS = 16
# An address of unknown origin is attributed to a tensor that it misses by no more than this.
_NEAR_BYTES = 4096
_SIGNED_ADDRESS = (
    "`{}` holds addresses as int64. An XPU's are 2^63 or more, so putting `data_ptr()` in an int64 "
    "tensor raises there: make the table as torch.uint64"
)


def distinct_storages(extents: Sequence[Extent]) -> list[Extent]:
    """The extents by rising address, without those that lie within another."""
    kept: list[Extent] = []
    for each in sorted(extents, key=lambda one: (one.start, -one.size_bytes, one.element_bytes)):
        if not kept or each.start + each.size_bytes > kept[-1].start + kept[-1].size_bytes:
            kept.append(each)
    return kept


def _words_of(view: View) -> list[int]:
    while len(view.steps) > state.MOST_VIEW_STEPS:
        view = view.without_first_gaps()
    return [view.start, view.run_bytes, len(view.steps), *itertools.chain(*view.steps)]


class CheckedLaunch:
    def __init__(
        self, info: CheckInfo, kernel: str, file: str, bound: list[Argument], grid: Sequence[int]
    ) -> None:
        """`bound` has the argument for each parameter of the kernel."""
        self._info, self._kernel, self._file, self._bound = info, kernel, file, bound
        self._arguments = [tensors.extent_of(each.value, each.name) for each in bound]
        numbered = enumerate(self._arguments)
        self._views = {at: tensors.view_of(bound[at].value, e) for at, e in numbered if e}
        self._all_tensors: list[Extent] = []
        self._extents = [self._extents_of(site) for site in info.sites]
        self._size_words = len(Header) + len(info.sites) * state.SITE_WORDS
        scratch = self._reserve(state.SCRATCH_BYTES // WORD_BYTES)
        stray_copy = self._reserve(state.SCRATCH_BYTES // WORD_BYTES)
        own_views = [self._view_positions(site) for site in info.sites]
        lists = {
            positions: self._reserve(len(positions) * state.VIEW_WORDS)
            for positions in dict.fromkeys([tuple(self._views), *own_views])
        }
        self._grid, programs = grid, math.prod(grid)
        states = self._reserve(programs * len(state.ProgramState))
        tables = {id(each): distinct_storages(each) for each in self._extents}
        starts = {key: self._reserve(len(each) * len(Region)) for key, each in tables.items()}
        pairs = zip(info.sites, self._extents, strict=True)
        written = {id(extents): extents for site, extents in pairs if site.writes}
        shadows = {
            each.start: self._reserve((each.size_bytes // info.cell_bytes + 4) * info.cell_words)
            for each in distinct_storages(
                [extent for extents in written.values() for extent in extents]
            )
        }
        is_small = self._size_words * WORD_BYTES <= _MOST_HUGE_PAGE_BYTES
        self._turns = self._reserve((state.MOST_TURNS if info.yields else programs) * len(Turn))
        width = min(programs, state.MOST_CLOCK_WIDTH) if info.acquires else 0
        sizes = (MOST_RESIDENT * width, state.MOST_CELL_CLOCKS * (len(state.CellClock) + width))
        clocks = [self._reserve(size if width else 0) for size in sizes]
        self._memory = mmap.mmap(-1, self._size_words * WORD_BYTES, UNRESERVED)
        if is_small:
            with contextlib.suppress(OSError):
                self._memory.madvise(mmap.MADV_HUGEPAGE, 0, self._turns * WORD_BYTES)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        self._words = memoryview(self._memory).cast("Q")
        self._put(Header.PROGRAMS, *map(self._address_of, (states, self._turns, scratch)))
        self._put(Header.CLOCK_WIDTH, width, *map(self._address_of, clocks))
        self._put(Header.VIEWS, self._address_of(lists[tuple(self._views)]), len(self._views))
        self._put(Header.STRAY_COPY, self._address_of(stray_copy))
        for positions, start in lists.items():
            for index, position in enumerate(positions):
                self._put(start + index * state.VIEW_WORDS, *_words_of(self._views[position]))
        for key, table in tables.items():
            for index, each in enumerate(table):
                first_cell = each.start // info.cell_bytes * info.cell_words
                start = shadows.get(each.start, 0)
                shadow = start and self._address_of(start - first_cell)
                region = (each.start, each.size_bytes, shadow % 2**64, each.element_bytes)
                self._put(starts[key] + index * len(Region), *region)
        for index, (site, extents) in enumerate(zip(info.sites, self._extents, strict=True)):
            regions = (self._address_of(starts[id(extents)]), len(tables[id(extents)]))
            views = (self._address_of(lists[own_views[index]]), len(own_views[index]))
            start = self._site_start(index) + SiteState.REGIONS
            self._put(start, *regions, site.redundant_warps, *views)

    def _view_positions(self, site: Site) -> tuple[int, ...]:
        """The arguments whose views a site should stay in, if they are all known."""
        return site.parameters if self._views.keys() >= set(site.parameters) else ()

    def _extents_of(self, site: Site) -> list[Extent]:
        extents = [self._arguments[position] for position in site.parameters]
        if extents and all(extents):
            return [each for each in extents if each]
        if not self._all_tensors:
            every = [*filter(None, self._arguments), *tensors.every_extent()]
            self._all_tensors = every or [Extent(0, 0, 1, 0, None)]
        return self._all_tensors

    def _reserve(self, words: int) -> int:
        start = -(-self._size_words // _ALIGNMENT_WORDS) * _ALIGNMENT_WORDS
        self._size_words = start + words
        return start

    def _address_of(self, word: int) -> int:
        return self.address + word * WORD_BYTES

    def _put(self, start: int, *values: int) -> None:
        for word, value in enumerate(values, start):
            self._words[word] = value

    @staticmethod
    def _site_start(site: int) -> int:
        return len(Header) + site * state.SITE_WORDS

    def _file_of(self, site: Site) -> str:
        return relocated(site.file, self._info.kernel_file, self._file)

    def _program_at(self, stamp: int) -> tuple[int, int, int]:
        turns = self._words[self._turns :][: self._words[Header.TURN_COUNT] * len(Turn)]
        index = bisect.bisect_right(turns[Turn.FIRST :: len(Turn)], stamp) - 1
        return program_at(turns[index * len(Turn) + Turn.PROGRAM], self._grid)

    def _race(self, fault: Fault, site: Site, stamp: int, other: int) -> str:
        earlier = self._info.sites[other >> state.SITE_SHIFT & state.MOST_SITES]
        where = f"{self._file_of(earlier)}:" if earlier.file != site.file else "line "
        access = f"races with the {earlier.action} at {where}{earlier.line}"
        if fault is Fault.PROGRAM_RACE:
            return f"{access} in program {self._program_at(other)}: no atomic orders them"
        warp, other_warp = (each >> state.WARP_SHIFT & state.MOST_WARPS for each in (stamp, other))
        by = "another warp" if warp == other_warp else f"warp {other_warp}"
        return f"by warp {warp} {access} by {by}: put tl.debug_barrier() between them"

    def _out_of_view(self, site: Site, level: int, stamp: int, address: int, size: int) -> Finding:
        def distance_bytes(position: int) -> int:
            view = self._views[position]
            return max(view.start - address, address - view.start - view.span_bytes, 0)

        position = min(self._view_positions(site), key=distance_bytes)
        (name, _, value), extent = self._bound[position], self._arguments[position]
        layout = tensors.layout_of(value)
        assert extent
        # A vector that starts in the view is named by its last element.
        last = address + size - 1 if address >= extent.first_element else address
        element = (last - extent.first_element) // extent.element_bytes
        text = f"{site.action} of element {element:,} of `{name}` is outside its view"
        text += " of shape {} and strides {}".format(*layout) if layout else ""
        if level == state.CORRUPTING:
            text, severity = f"{text}, and changes memory that no argument covers", "error"
        else:
            text, severity = f"{text}, though inside its storage", "warning"
        place = (self._file_of(site), site.line, self._program_at(stamp))
        facts = ("out-of-view", self._kernel, *place, name, text, severity)
        return AccessFinding(*facts, address=address, size_bytes=size)

    def _describe(self, index: int, fault: Fault, stamp: int, address: int, detail: int) -> Finding:
        site = self._info.sites[index]
        extent = min(self._extents[index], key=lambda each: each.distance_bytes(address))
        name, severity = extent.name, "error"
        tensor = f"`{name}`" if name else "a tensor that is not an argument"
        signed = (address + 2**63) % 2**64 - 2**63
        element = (signed - extent.first_element) // extent.element_bytes
        text = f"{site.action} of element {element:,} of {tensor} "
        if fault is Fault.OUT_OF_BOUNDS:
            excess = signed + detail - extent.start - extent.size_bytes
            before = f"starts {extent.start - signed:,} B before"
            text += before if signed < extent.start else f"ends {excess:,} B past"
            text += f" its storage of {extent.size_bytes:,} B"
            is_far = extent.distance_bytes(address) > _NEAR_BYTES
            if is_far and self._extents[index] is self._all_tensors:
                text, name = f"{site.action} at {address:#x}, which is in no tensor", None
        elif fault is Fault.MISALIGNED:
            text += f"is {address % detail} B off the {detail} B alignment that it was compiled for"
        elif fault is Fault.BLOCK_IO:
            value, limit = divmod(detail >> 1, len(LIMITS))
            text = f"2D block {site.action} of {tensor} has {LIMITS[limit].message.format(value)}"
            if site.has_synthesized_surface and LIMITS[limit].can_be_synthesized:
                text, severity = f"{text}. This Triton chose it for a tensor of pointers", "warning"
        else:
            text += self._race(fault, site, stamp, detail)
        kind, place = fault.name.lower().replace("_", "-"), (self._file_of(site), site.line)
        facts = (kind, self._kernel, *place, self._program_at(stamp), name, text, severity)
        if fault in (Fault.MISALIGNED, Fault.BLOCK_IO):
            return Finding(*facts)
        size, is_prefetch = detail if fault is Fault.OUT_OF_BOUNDS else 1, site.action == "prefetch"
        return AccessFinding(*facts, address=address, size_bytes=size, is_prefetch=is_prefetch)

    def findings(self) -> Iterator[Finding]:
        for index, each in enumerate(self._info.sites):
            for fault in Fault:
                start = self._site_start(index) + state.FAULTS_START + fault * len(FaultRecord)
                priority, stamp, address, detail = self._words[start : start + len(FaultRecord)]
                is_synthesized = fault is Fault.BLOCK_IO and each.has_synthesized_surface
                if each.action == "prefetch" and fault is not Fault.OUT_OF_BOUNDS:
                    continue
                if priority and fault is Fault.OUT_OF_VIEW:
                    yield self._out_of_view(each, priority, stamp, address, detail)
                # Triton masks a block of pointers off by moving it below its surface.
                elif priority and not (is_synthesized and not detail & 1):
                    yield self._describe(index, fault, stamp, address, detail)
        site = next((each for each in self._info.sites if not each.parameters), None)
        for name, _, value in self._bound:
            if site and tensors.holds_signed_address(value, self._all_tensors):
                place, text = (self._file_of(site), site.line), _SIGNED_ADDRESS.format(name)
                yield Finding("signed-address", self._kernel, *place, None, name, text, "warning")
