"""Marks the IR of a kernel that asks for its warp count, so that `fit` leaves the count alone.

The front end folds the answer into a constant, and nothing in the IR would show the question.
"""

from __future__ import annotations

import functools
import sys
import threading
from typing import Any

_MARK = "grf.reads-warp-count"
_thread = threading.local()


def _watched(query: Any) -> Any:
    @functools.wraps(query)
    def ask(*args: Any, **kwargs: Any) -> Any:
        _thread.asked = True
        return query(*args, **kwargs)

    return ask


def attach() -> None:
    from triton.language import extra

    for vendor in ("intel", "cuda"):
        # Triton runs each of these packages twice: one copy is the attribute, one is imported.
        package = f"{extra.__name__}.{vendor}"
        copies = (
            getattr(extra, vendor, None),
            *map(sys.modules.get, (package, f"{package}.utils")),
        )
        for module in set(copies):
            for name in ("num_warps", "num_threads"):
                if query := getattr(module, name, None):
                    setattr(module, name, _watched(query))


def forget() -> None:
    """Call before the front end runs."""
    _thread.asked = False


def mark(module: Any) -> None:
    """Call on what the front end has made."""
    if getattr(_thread, "asked", False):
        from triton._C.libtriton import ir

        module.set_attr(_MARK, ir.builder(module.context).get_bool_attr(True))


def depends_on_warps(ttir: str, num_warps: int | None) -> bool:
    """False only if the kernel is known to mean the same with any number of warps."""
    from triton_grf_passes._api import depends_on_warp_count

    return _MARK in ttir or depends_on_warp_count(ttir, num_warps)
