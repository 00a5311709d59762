"""The passes that `triton-grf-opt` can run: this package's, and those that others declare."""

from __future__ import annotations

import dataclasses
import warnings
from importlib.metadata import EntryPoint, entry_points

from .annotate import FitWarps, RegisterPressure, SelectGrf
from .base import Pass
from .order_accesses import OrderAccesses
from .shorten_live_ranges import ShortenLiveRanges
from .spread_warps import SpreadWarps

ENTRY_POINT_GROUP = "triton_grf.passes"
BUILT_IN: tuple[type[Pass], ...] = (
    RegisterPressure,
    SelectGrf,
    FitWarps,
    OrderAccesses,
    ShortenLiveRanges,
    SpreadWarps,
)


def options_of(kind: type[Pass]) -> dict[str, object]:
    """Each option as it is spelled on the command line, with its default."""
    if not dataclasses.is_dataclass(kind):
        return {}
    return {field.name.replace("_", "-"): field.default for field in dataclasses.fields(kind)}


def _load(entry: EntryPoint, taken: set[str]) -> type[Pass]:
    kind = entry.load()
    if not (isinstance(kind, type) and issubclass(kind, Pass)):
        raise TypeError("it is not a subclass of triton_grf_passes.Pass")
    if kind.name in taken:
        raise ValueError(f"the name {kind.name!r} is taken")
    for option, default in options_of(kind).items():
        if type(default) not in (bool, int, str):
            raise TypeError(f"its option {option!r} needs a bool, an int or a str as its default")
    kind()
    return kind


def installed_passes(reserved: set[str]) -> dict[str, type[Pass]]:
    """By name. Another package's pass that cannot be used is left out, with a warning."""
    passes = {kind.name: kind for kind in BUILT_IN}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            kind = _load(entry, {*passes, *reserved})
        except Exception as error:
            warnings.warn(f"the pass {entry.value} is left out: {error}", stacklevel=1)
        else:
            passes[kind.name] = kind
    return passes
