"""Decides, for `fit` and for the report's advice, if a kernel may get another warp count."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...._core import signals
from .warp_queries import MARK

if TYPE_CHECKING:
    from triton_grf_passes import WarpDependence


def dependence_of(ttir: str) -> WarpDependence | None:
    """The pass library's answer, unless the front end saw the kernel ask for its warp count."""
    from triton_grf_passes import WarpDependence, parse, warp_dependence

    if MARK in ttir:
        return WarpDependence("values", "it asks for `num_warps()` or `num_threads()`")
    try:
        return warp_dependence(parse(ttir))
    except Exception as error:  # inside other people's compiles, which a fault must not break
        signals.reraise(error)
        return WarpDependence("values", f"its IR was not understood: {error}")
