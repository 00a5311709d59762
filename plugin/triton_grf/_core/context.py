"""The context of a compile: what the plugin must pass through Triton's calls, and cannot add to.

It is the only per-thread state of the plugin and the tools. A new thread starts with an empty one.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, TypeVar

_Caller = TypeVar("_Caller")


@dataclass(frozen=True)
class CompileContext:
    # The entries of `search_cache`, during an autotuning search.
    search_cache: dict[Hashable, Any] | None = None
    # The compile is made ahead, only to fill that cache, so it logs nothing and warns of nothing.
    is_ahead: bool = False
    # Added to each native build's flags. Only for a compile made ahead, as no cache key has them.
    extra_build_flags: str = ""
    # Called when a real compile needs a stage that is not in that cache.
    on_cache_miss: Callable[[], object] | None = None
    # Records of the calls that have led to the compile or launch, outermost first.
    callers: tuple[object, ...] = ()
    # Triton's front end has evaluated `num_warps()` or `num_threads()` for this kernel.
    reads_warp_count: bool = False
    # Asked of each pass that a stage adds, by name. With None, all are added.
    wants_pass: Callable[[str], bool] | None = None
    # The kernel's hash, once this compile has built it and not read it from Triton's cache.
    built_hash: str | None = None
    # Why no bundle has served the kernel that is being compiled or loaded.
    not_prebuilt: str | None = None

    def caller(self, kind: type[_Caller]) -> _Caller | None:
        """The innermost of `callers` that has this type."""
        return next((each for each in reversed(self.callers) if isinstance(each, kind)), None)


_current = ContextVar("triton_grf", default=CompileContext())  # noqa: B039 (it is frozen)
current = _current.get


def update(**changes: Any) -> None:
    """Note something for a later step of the same compile."""
    _current.set(replace(current(), **changes))


@contextlib.contextmanager
def scope(**changes: Any) -> Iterator[None]:
    """Change the context for the length of a block."""
    token = _current.set(replace(current(), **changes))
    try:
        yield
    finally:
        _current.reset(token)


def called_by(caller: object) -> contextlib.AbstractContextManager[None]:
    return scope(callers=(*current().callers, caller))
