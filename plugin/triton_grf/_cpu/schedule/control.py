"""The memory through which the host and a running kernel control a launch."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from ..llvm.emit import Body, Record, Value
from ..llvm.types import SHARED, WORD

# Holds the control block's address, so that no function needs a parameter for it.
ADDRESS = "@triton_grf_control"
# More programs than any Intel GPU holds at once.
MOST_RESIDENT = 8192


class Control(enum.IntEnum):
    # The host sets it, and nothing clears it.
    STOP = 0
    GRID_X = enum.auto()
    GRID_Y = enum.auto()
    GRID_Z = enum.auto()
    # The program that work-group (0, 0, 0) is running.
    PROGRAM_X = enum.auto()
    PROGRAM_Y = enum.auto()
    PROGRAM_Z = enum.auto()
    # How many programs have started. All cores write it, so it has a cache line of its own.
    STARTED = 16
    # The rest is for a launch in one work-group. First the `Status`, and the work-item that is
    # being emulated, if one work-item executes them all.
    STATUS = enum.auto()
    WORK_ITEM = enum.auto()
    # Addresses: of one `Resident` for each slot, and of each slot's saved state.
    RESIDENTS = enum.auto()
    SAVED = enum.auto()
    # The slots in use, how many of them hold a program, and the one whose turn it is.
    SLOTS = enum.auto()
    OCCUPIED = enum.auto()
    SLOT = enum.auto()
    # For this turn: its frames' address, whether it is its program's first, and where it yielded.
    FRAMES = enum.auto()
    IS_FIRST_TURN = enum.auto()
    POINT = enum.auto()
    # Whether a program has started, and whether one has finished, in this round of turns.
    HAS_STARTED = enum.auto()
    HAS_FINISHED = enum.auto()
    # Hashes: of what waiting loops have done to memory, and of the frames saved in this round.
    MEMORY_HASH = enum.auto()
    FRAME_HASH = enum.auto()
    # Both hashes combined, as they were after an earlier round. Then the rounds since a program
    # started or finished, and the rounds since the launch began.
    EARLIER_HASH = enum.auto()
    ROUNDS = enum.auto()
    ALL_ROUNDS = enum.auto()


CONTROL_WORDS = max(Control) + 1


class Status(enum.IntEnum):
    RUNNING = 0
    ENDED = enum.auto()
    DEADLOCKED = enum.auto()
    OUT_OF_TURNS = enum.auto()


class Resident(enum.IntEnum):
    """A program that has started, and so occupies a slot."""

    # Its index in the grid.
    PROGRAM = 0
    # Where it yielded, from 1. It is 0 in an empty slot.
    POINT = enum.auto()


@dataclass(frozen=True)
class WaitSite:
    """Where in its source a kernel waits."""

    file: str
    line: int
    # The positions of the parameters that it may poll, if they are known.
    parameters: tuple[int, ...]
    reads_memory: bool


@dataclass(frozen=True)
class WaitInfo:
    """What the host must know of a kernel whose programs take turns."""

    # One for each point at which it yields.
    sites: tuple[WaitSite, ...]
    # The size of one program's saved state.
    saved_bytes: int
    # The kernel's file, as the IR names it.
    kernel_file: str


def control(body: Body) -> Record:
    return Record(Value(body, SHARED, ADDRESS).load(WORD))


def program_count(block: Record) -> Value:
    return block[Control.GRID_X] * block[Control.GRID_Y] * block[Control.GRID_Z]
