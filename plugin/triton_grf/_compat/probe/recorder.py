"""Counts the program's launches, and has the first of each case measured."""

from __future__ import annotations

import atexit
import functools
import os
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from . import records
from .binaries import Binary
from .calls import Call, has_foreign_memory, tensors_in
from .records import MOST_CASES_PER_NAME, Case, Count, LaterTime, Machine

# A process may end with no `atexit`, so a count is written whenever it has grown by this share.
_UNWRITTEN_SHARE = 1 / 32
_LATER_LAUNCHES_TIMED = 15


def _machine() -> Machine:
    import triton

    driver = triton.runtime.driver.active
    arch, torch = driver.get_current_target().arch, sys.modules.get("torch")
    if not isinstance(arch, dict):
        arch = {"name": driver.get_device_interface().get_device_name()}
    versions = str(torch.__version__) if torch else None, triton.__version__
    return Machine(arch.get("name", "unknown GPU"), arch.get("driver_version"), *versions)


class Recorder:
    def __init__(self, folder: Path, *, timed: bool) -> None:
        self.folder, self._timed = folder, timed
        self._start_afresh()
        atexit.register(self._write_counts)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        self._lock = threading.RLock()
        self._keys: defaultdict[str, set[str]] = defaultdict(set)
        self._to_time: Counter[tuple[str, str]] = Counter()
        self._written: Counter[tuple[str, str]] = Counter()
        self._unwritten: Counter[tuple[str, str]] = Counter()

    @functools.cached_property
    def _measurer(self) -> Any:
        from .measuring import Measurer

        return Measurer(records.Store(self.folder), timed=self._timed)

    def _write_count(self, case: tuple[str, str]) -> None:
        launches = self._unwritten.pop(case)
        self._written[case] += launches
        records.write(self.folder, Count(*case, launches))

    def _write_counts(self) -> None:
        for case in list(self._unwritten):
            self._write_count(case)

    def _count(self, name: str, key: str) -> None:
        self._unwritten[name, key] += 1
        if self._unwritten[name, key] > self._written[name, key] * _UNWRITTEN_SHARE:
            self._write_count((name, key))

    def note_trial(self, call: Call, values: Sequence[Any]) -> None:
        if call.before_trials is None and (tensors := tensors_in(values)):
            from .measuring import bits_before_trials, is_capturing

            call.before_trials = [] if is_capturing() else bits_before_trials(tensors)

    def take(
        self, binary: Binary, call: Call, values: Sequence[Any], launch: Callable[[], object]
    ) -> bool:
        """Record one of the program's launches. Returns True if `launch` has been called."""
        arguments = call.arguments()
        # The ranks of a job compute different things.
        key = f"{os.environ.get('RANK', '')} {call.source_checksum():x} {arguments}"
        with self._lock:
            known = self._keys[binary.name]
            if key in known:
                self._count(binary.name, key)
                return self._time_later_launch((binary.name, key), values, launch)
            if len(known) >= MOST_CASES_PER_NAME or _is_capturing(values):
                self._count(binary.name, "")
                return False
            if not any(self._keys.values()):
                records.write(self.folder, _machine())
            build = msgspec.structs.replace(binary.build, config=call.config())
            tensors = tensors_in(values)
            case = Case(binary.name, key, arguments, build, time.time(), decision=binary.decision)
            if tensors:
                may_repeat = binary.is_contained and not has_foreign_memory(values)
                earlier = call.before_trials or []
                self._measurer.first_launch(case, launch, tensors, binary.uses, earlier, may_repeat)
                if self._timed and not may_repeat:
                    self._to_time[binary.name, key] = _LATER_LAUNCHES_TIMED
            else:
                case.remark = "not measured, as it takes no tensor"
            known.add(key)
            records.write(self.folder, case)
        return bool(tensors)

    def _time_later_launch(
        self, case: tuple[str, str], values: Sequence[Any], launch: Callable[[], object]
    ) -> bool:
        """Time a launch after the first, in which the driver does work of its own."""
        if not self._to_time[case] or _is_capturing(values):
            return False
        from .measuring import launch_and_time_us

        self._to_time[case] -= 1
        if (time_us := launch_and_time_us(launch)) is not None:
            records.write(self.folder, LaterTime(*case, time_us))
        return time_us is not None


def _is_capturing(values: Sequence[Any]) -> bool:
    if not tensors_in(values):
        return False
    from .measuring import is_capturing

    return is_capturing()
