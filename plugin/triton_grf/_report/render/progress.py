"""Shows a long report's progress on standard error. A short report prints nothing."""

from __future__ import annotations

import shutil
import sys
import threading
import time

from ..formatting import printable
from ..model.row import Row

_TERMINAL_INTERVAL_SECONDS = 0.5
_LOG_INTERVAL_SECONDS = 5.0


class Progress:
    """Redraws one line on a terminal, and elsewhere prints a line every few seconds."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._start = time.monotonic()
        self._names: list[str] = []
        self._finished = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def note(self, row: Row) -> None:
        self._names.append(row.name)

    def _tick(self) -> None:
        interval = _TERMINAL_INTERVAL_SECONDS if self._on_terminal else _LOG_INTERVAL_SECONDS
        while not self._finished.wait(interval):
            latest = f", last {printable(self._names[-1])}" if self._names else ""
            seconds = time.monotonic() - self._start
            line = f"triton-grf: {len(self._names):,} compiled in {seconds:.0f} s{latest}"
            if self._on_terminal:
                sys.stderr.write(f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}")
            else:
                sys.stderr.write(f"{line}\n")
            sys.stderr.flush()

    def __enter__(self) -> Progress:
        self._ticker.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._finished.set()
        self._ticker.join()
        if self._on_terminal:
            sys.stderr.write("\r\x1b[K")
