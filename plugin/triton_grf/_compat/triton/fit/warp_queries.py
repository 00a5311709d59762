"""Marks the IR of a kernel that asks for its warp count, so that `fit` leaves the count alone.

The front end folds the answer into a constant, and nothing in the IR would show the question.
"""

from __future__ import annotations

from typing import Any

from ...._core import context
from ...._patching.patches import Patch, around

MARK = "grf.reads-warp-count"


def _note_and_ask(query: Any, *args: Any, **kwargs: Any) -> Any:
    context.update(reads_warp_count=True)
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


def mark(module: Any) -> None:
    """Mark the module that the front end has just made, if it read the warp count."""
    if context.current().reads_warp_count:
        from triton._C.libtriton import ir

        module.set_attr(MARK, ir.builder(module.context).get_bool_attr(True))
