"""The memory through which the host and a running kernel steer a launch."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from ..llvm.emit import SHARED, Body, Value
from ..llvm.records import WORD, Record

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
    # How many programs have started. All cores write it, so it is a cache line away from those.
    STARTED = 16
    # The rest is for a launch in one work-group. The `Status`, and the running work-item where
    # one executes them all.
    STATUS = enum.auto()
    WORK_ITEM = enum.auto()
    # Addresses: of one `Resident` for each place, and of each place's saved state.
    RESIDENTS = enum.auto()
    SAVED = enum.auto()
    # The places in use, how many of them hold a program, and the one whose turn it is.
    PLACES = enum.auto()
    OCCUPIED = enum.auto()
    PLACE = enum.auto()
    # Of this turn: where its frames are, whether it is its program's first, and where it gave way.
    FRAMES = enum.auto()
    IS_FIRST_TURN = enum.auto()
    POINT = enum.auto()
    # Whether a program has started, and whether one has finished, in this round of turns.
    HAS_STARTED = enum.auto()
    HAS_FINISHED = enum.auto()
    # Digests: of what loops have done to memory, and of the frames saved in this round.
    MEMORY_DIGEST = enum.auto()
    FRAME_DIGEST = enum.auto()
    # Both together after an earlier round, and the rounds since a program started or finished,
    # and since the launch began.
    EARLIER_DIGEST = enum.auto()
    ROUNDS = enum.auto()
    ALL_ROUNDS = enum.auto()


CONTROL_WORDS = max(Control) + 1


class Status(enum.IntEnum):
    RUNNING = 0
    ENDED = enum.auto()
    DEADLOCKED = enum.auto()
    OUT_OF_TURNS = enum.auto()


class Resident(enum.IntEnum):
    """A program that has started."""

    # Its index in the grid.
    PROGRAM = 0
    # Where it gave way, from 1. It is 0 in an empty place.
    POINT = enum.auto()


@dataclass(frozen=True)
class Origin:
    """Where in its source a kernel waits."""

    file: str
    line: int
    # The position of the parameter that it polls, if that is known.
    parameter: int | None
    reads_memory: bool


@dataclass(frozen=True)
class Waiting:
    """What the host must know of a kernel whose programs take turns."""

    # One for each point at which it gives way.
    origins: tuple[Origin, ...]
    # Of one program's saved state.
    saved_bytes: int
    # The kernel's file, as the IR names it.
    kernel_file: str


def control(body: Body) -> Record:
    return Record(Value(body, SHARED, ADDRESS).load(WORD))


def program_count(block: Record) -> Value:
    return block[Control.GRID_X] * block[Control.GRID_Y] * block[Control.GRID_Z]
