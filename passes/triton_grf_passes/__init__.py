"""Reads Triton's IR, estimates its register pressure, and rewrites it.

`parse` returns a `Module`, and `str()` prints it again. The analyses and passes raise `IRError` for
IR that they cannot handle. Only the names here are public.
"""

from .analysis.estimate import Forecast, forecast, propose_warps
from .analysis.machine import Machine
from .analysis.profile import Profile, pressure_profile
from .analysis.warp_dependence import WarpDependence, warp_dependence
from .ir.errors import IRError, UnsupportedError
from .ir.model import Block, Module, Op, Value
from .ir.parser import MAX_CHARACTERS, MAX_NESTING, MAX_RESULTS, parse
from .ir.passes import Pass
from .transforms.barriers import OrderAccesses
from .transforms.shorten_live_ranges import ShortenLiveRanges
from .transforms.spread_warps import SpreadWarps

__all__ = [
    "MAX_CHARACTERS",
    "MAX_NESTING",
    "MAX_RESULTS",
    "Block",
    "Forecast",
    "IRError",
    "Machine",
    "Module",
    "Op",
    "OrderAccesses",
    "Pass",
    "Profile",
    "ShortenLiveRanges",
    "SpreadWarps",
    "UnsupportedError",
    "Value",
    "WarpDependence",
    "forecast",
    "parse",
    "pressure_profile",
    "propose_warps",
    "warp_dependence",
]
