"""Works through a list on the calling thread, and on as many more as there are free cores."""

from __future__ import annotations

import collections
import contextlib
import contextvars
import threading
from collections.abc import Callable, Sequence

from ..._native import cores

# Returns whether the rest are still worth doing. It raises nothing but an interruption.
Task = Callable[[], bool]


class _Crew:
    def __init__(self, tasks: Sequence[Task], most: int) -> None:
        self.waiting = collections.deque(tasks)
        self.helpers: list[threading.Thread] = []
        self._most = most
        self._has_plenty = 2 * len(tasks) <= most
        self._lock = threading.Lock()

    def _next(self) -> Task | None:
        with self._lock:
            try:
                task = self.waiting.popleft()
            except IndexError:
                return None
            wanted = min(len(self.waiting), self._most - 1 - len(self.helpers))
            for _ in range(min(wanted, cores.idle_cores()) if wanted > 0 else 0):
                helper = threading.Thread(
                    target=contextvars.copy_context().run,
                    args=(self.work,),
                    name="triton-grf compile",
                )
                with contextlib.suppress(RuntimeError):
                    helper.start()
                    self.helpers.append(helper)
            return task

    def work(self) -> None:
        with contextlib.nullcontext() if self._has_plenty else cores.none_to_spare():
            while task := self._next():
                if not task():
                    self.waiting.clear()


def run_all(tasks: Sequence[Task], *, alone: bool = False) -> None:
    """All have ended when this returns, so that nothing disturbs the timing that follows."""
    crew = _Crew(tasks, 1 if alone or len(tasks) < 2 else cores.most_builds())
    try:
        crew.work()
    finally:
        crew.waiting.clear()
    for helper in crew.helpers:
        helper.join()
