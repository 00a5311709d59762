"""Marks the IR of a kernel that asks for its warp count, so that `fit` leaves the count alone.

The front end folds the answer into a constant, and nothing in the IR would show the question.
"""

from __future__ import annotations

import threading
from typing import Any

from ...._patching.patches import Patch, around

MARK = "grf.reads-warp-count"
_thread = threading.local()


def _note_and_ask(query: Any, *args: Any, **kwargs: Any) -> Any:
    _thread.asked = True
    return query(*args, **kwargs)


# Triton runs each of these packages twice: one copy is the attribute, and one is imported.
PATCHES = tuple(
    Patch(
        f"triton.language.extra{place}{query}",
        around(_note_and_ask),
        "`fit` keeps the warps of a kernel that asks for their number",
        optional=True,
    )
    for vendor in ("intel", "cuda")
    for place in (f":{vendor}.", f".{vendor}:", f".{vendor}.utils:")
    for query in ("num_warps", "num_threads")
)


def forget() -> None:
    """Call before the front end runs."""
    _thread.asked = False


def mark(module: Any) -> None:
    """Call on what the front end has made."""
    if getattr(_thread, "asked", False):
        from triton._C.libtriton import ir

        module.set_attr(MARK, ir.builder(module.context).get_bool_attr(True))
