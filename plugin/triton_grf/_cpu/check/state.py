"""The memory that a checked kernel and its host share: records of 64-bit words, and stamps."""

from __future__ import annotations

import enum
from dataclasses import dataclass


class Header(enum.IntEnum):
    """The start of the state. One `SiteState` for each site follows it."""

    # Addresses: of one `ProgramState` for each program, of one `Turn` for each turn so far, and of
    # the scratch bytes that a faulty access is redirected to.
    PROGRAMS = 0
    TURNS = enum.auto()
    SCRATCH = enum.auto()
    TURN_COUNT = enum.auto()
    # The running program's index in the grid.
    PROGRAM = enum.auto()
    # Stamps: the latest given out, this turn's first, and the program's first since a barrier.
    LATEST = enum.auto()
    FIRST = enum.auto()
    BARRIER = enum.auto()
    # A vector clock has a stamp for each program, modulo its width. The resident programs have one
    # each, and so have the cells that were released, of which there are `CELL_CLOCK_COUNT`.
    CLOCK_WIDTH = enum.auto()
    PROGRAM_CLOCKS = enum.auto()
    CELL_CLOCKS = enum.auto()
    CELL_CLOCK_COUNT = enum.auto()
    # The running program's vector clock, and whether it has acquired anything.
    ACQUIRED = enum.auto()
    HAS_ACQUIRED = enum.auto()
    # Rises whenever that clock may have changed.
    CLOCK_VERSION = enum.auto()
    # The `View` of every argument.
    VIEWS = enum.auto()
    VIEW_COUNT = enum.auto()
    # The run of bytes that a search of views last found.
    FOUND_START = enum.auto()
    FOUND_BYTES = enum.auto()
    # The last write that no argument covers, and the address of a copy of what it wrote over.
    STRAY_SITE = enum.auto()
    STRAY_STAMP = enum.auto()
    STRAY_ADDRESS = enum.auto()
    STRAY_BYTES = enum.auto()
    STRAY_COPY = enum.auto()


class Turn(enum.IntEnum):
    """A period in which one program ran. A program that never waits has only one."""

    FIRST = 0
    PROGRAM = enum.auto()


class ProgramState(enum.IntEnum):
    # The stamp of its last release, and the warps that released in that phase, modulo 64.
    RELEASED = 0
    RELEASING_WARPS = enum.auto()
    # The header's words of these names, saved while the program has yielded.
    BARRIER = enum.auto()
    HAS_ACQUIRED = enum.auto()


class CellClock(enum.IntEnum):
    """Comes before a cell's vector clock, and saves joins that would change nothing."""

    # The turn that last acquired the cell, and the `CLOCK_VERSION` of the last release to it.
    ACQUIRED_IN = 0
    RELEASED_AT = enum.auto()


class Region(enum.IntEnum):
    """The storage of a tensor."""

    START = 0
    SIZE = enum.auto()
    # Where the cell of address 0 would be. It is 0 if the kernel cannot write here.
    SHADOW = enum.auto()
    ELEMENT_BYTES = enum.auto()


class View(enum.IntEnum):
    """The elements of one argument. A stride in bytes and a count follow for each step."""

    START = 0
    RUN_BYTES = enum.auto()
    STEP_COUNT = enum.auto()


class SiteState(enum.IntEnum):
    """Comes after the part of a `Region` that the site last touched, and before its faults."""

    # The regions that it may touch, by rising address.
    REGIONS = len(Region)
    REGION_COUNT = enum.auto()
    REDUNDANT_WARPS = enum.auto()
    # The views that it should stay in. With none, it may touch all of its regions.
    VIEWS = enum.auto()
    VIEW_COUNT = enum.auto()


class Fault(enum.IntEnum):
    OUT_OF_BOUNDS = 0
    MISALIGNED = enum.auto()
    PROGRAM_RACE = enum.auto()
    WARP_RACE = enum.auto()
    BLOCK_IO = enum.auto()
    OUT_OF_VIEW = enum.auto()


class FaultRecord(enum.IntEnum):
    """Of a site's faults of one kind, the first with the highest priority."""

    PRIORITY = 0
    STAMP = enum.auto()
    ADDRESS = enum.auto()
    # The access's size or alignment, or the other stamp in a race. For a broken limit: the value,
    # the limit's index, and in the last bit whether the block starts in its surface's rows.
    DETAIL = enum.auto()


class Cell(enum.IntEnum):
    """The shadow of a few bytes: stamps of the accesses that a later one could race with."""

    STORE = 0
    LOAD = enum.auto()
    # Only in a kernel that has atomics.
    ATOMIC = enum.auto()
    # Not a stamp: the address of the `CellClock` of all that was released here.
    RELEASE = enum.auto()


FAULTS_START = len(Region) + len(SiteState)
SITE_WORDS = FAULTS_START + len(Fault) * len(FaultRecord)
SCRATCH_BYTES = 1024
MOST_TURNS = 1 << 27
# Beyond these, programs and cells share entries, which can hide a race but not invent one.
MOST_CLOCK_WIDTH, MOST_CELL_CLOCKS = 128, 1 << 15
MOST_VIEW_STEPS = 6
VIEW_WORDS = len(View) + 2 * MOST_VIEW_STEPS
# The priority of a write outside its view that changed memory which no argument covers.
CORRUPTING = 2

# A stamp says who made an access and when. From its top: the phase, which rises at each barrier
# and with each turn; the work-item's releases within that phase; the warp; the site; two flags.
PHASE_SHIFT, RELEASES_SHIFT, WARP_SHIFT, SITE_SHIFT = 28, 24, 16, 2
PHASE = 1 << PHASE_SHIFT
MOST_RELEASES, MOST_WARPS, MOST_SITES = 0xF, 0xFF, 0x3FFF
# The flags. A store left the value as it was; another warp made the same load in this phase.
UNCHANGED, SEVERAL = 1, 2
# In a store's stamp, the second flag means that it wrote the value that an earlier store wrote.
REPEATED = SEVERAL


@dataclass(frozen=True)
class Site:
    """The accesses of one kind, on one line, through the same arguments."""

    # load, store, atomic or prefetch.
    action: str
    file: str
    line: int
    # The positions of the kernel's parameters that the address comes from. Empty if unknown.
    parameters: tuple[int, ...]
    # A warp with any of these bits in its number loads a copy that nothing uses.
    redundant_warps: int
    # A 2D block access through a tensor of pointers, for which Triton synthesizes a surface.
    has_synthesized_surface: bool

    @property
    def writes(self) -> bool:
        return self.action in ("store", "atomic")


@dataclass(frozen=True)
class CheckInfo:
    """What the host must know of a checked kernel."""

    sites: tuple[Site, ...]
    # No store or atomic covers less than one cell.
    cell_bytes: int
    # Its programs wait, and so take several turns.
    yields: bool
    # Without an acquire nothing orders its programs, and no vector clock is kept.
    acquires: bool
    # The kernel's file, as the IR names it.
    kernel_file: str

    @property
    def cell_words(self) -> int:
        return len(Cell) if any(site.action == "atomic" for site in self.sites) else Cell.ATOMIC
