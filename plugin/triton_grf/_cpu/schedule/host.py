"""One launch's control block, as the host sees it."""

from __future__ import annotations

import ctypes
import itertools
import math
import mmap
from collections.abc import Iterator, Sequence

from ..llvm.types import WORD_BYTES
from .control import CONTROL_WORDS, MOST_RESIDENT, Control, Resident, Status, WaitInfo, WaitSite
from .turns import FIRST_SLOTS

# Linux's MAP_PRIVATE and MAP_NORESERVE: a page costs nothing until it is touched.
UNRESERVED = 0x4002
# After a stop the device still starts the rest of a part's work-items, each of which returns.
_MOST_WORK_ITEMS_IN_A_PART = 1 << 23
_NO_WAY_OUT = (
    ". As compiled, the loop has no way out. If it polls with tl.load, the load was moved out of "
    "it: poll with an atomic"
)


def program_at(index: int, grid: Sequence[int]) -> tuple[int, int, int]:
    return index % grid[0], index // grid[0] % grid[1], index // (grid[0] * grid[1])


class ControlBlock:
    def __init__(self, grid: Sequence[int], waiting: WaitInfo | None) -> None:
        self._grid, self._waiting, self.programs = grid, waiting, math.prod(grid)
        self._slots = min(self.programs, MOST_RESIDENT) if waiting else 0
        table_words = CONTROL_WORDS + self._slots * len(Resident)
        self._words = (ctypes.c_uint64 * table_words)()
        self.address = ctypes.addressof(self._words)
        self._words[Control.GRID_X : Control.GRID_Z + 1] = list(grid)
        if waiting:
            self._saved = mmap.mmap(-1, self._slots * waiting.saved_bytes, UNRESERVED)
            self._words[Control.SAVED] = ctypes.addressof(ctypes.c_char.from_buffer(self._saved))
            self._words[Control.RESIDENTS] = self.address + CONTROL_WORDS * WORD_BYTES
            self._words[Control.SLOTS] = min(self._slots, FIRST_SLOTS)

    @property
    def started(self) -> int:
        return int(self._words[Control.STARTED])

    @property
    def status(self) -> Status:
        return Status(self._words[Control.STATUS])

    def stop(self) -> None:
        self._words[Control.STOP] = 1

    def parts(self, work_items: int) -> Iterator[Sequence[int]]:
        """Smaller grids that make up the whole. Launch each before taking the next."""
        limit, steps = max(1, _MOST_WORK_ITEMS_IN_A_PART // work_items), []
        for size in self._grid:
            steps.append(min(size, limit))
            limit //= steps[-1]
        (width, height, depth), (across, down, deep) = self._grid, steps
        for z, y in itertools.product(range(0, depth, deep), range(0, height, down)):
            for x in range(0, width, across):
                if self._words[Control.STOP]:
                    return
                self._words[Control.PROGRAM_X : Control.PROGRAM_Z + 1] = [x, y, z]
                yield min(across, width - x), min(down, height - y), min(deep, depth - z)

    def deadlocks(self) -> Iterator[tuple[WaitSite, tuple[int, int, int], str]]:
        """For each loop in which programs are stuck: its site, the first of them, and a message."""
        if not self._waiting or self.status is not Status.DEADLOCKED:
            return
        table, waiters = self._words[CONTROL_WORDS:], dict[WaitSite, list[int]]()
        programs, points = (table[word :: len(Resident)] for word in Resident)
        for program, point in sorted(zip(programs, points, strict=True)):
            if point:
                waiters.setdefault(self._waiting.sites[point - 1], []).append(program)
        for site, stuck in waiters.items():
            text = f"{len(stuck):,} of {self.programs:,} programs would wait here for ever"
            if not site.reads_memory:
                text += _NO_WAY_OUT
            elif self.started < self.programs:
                text += f". No GPU runs over {MOST_RESIDENT:,} at once, so the rest never start"
            elif finished := self.programs - self._words[Control.OCCUPIED]:
                text += f", and {finished:,} {'has' if finished == 1 else 'have'} finished"
            yield site, program_at(stuck[0], self._grid), text
