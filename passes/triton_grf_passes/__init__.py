"""Reads Triton's IR, estimates its register pressure, and rewrites it.

`parse` gives a `Module`, and `str()` of it the text again. The analyses and passes raise `IRError`
for IR that they cannot take. Only the names here are public.
"""

from .analysis.forecast import Forecast, forecast
from .analysis.machine import Machine
from .analysis.portability import WarpDependence, warp_dependence
from .analysis.profile import Profile, pressure_profile
from .analysis.warps import propose_warps
from .ir.errors import IRError, UnsupportedError
from .ir.model import Block, Module, Op, Value
from .ir.parser import MAX_CHARACTERS, MAX_NESTING, MAX_RESULTS, parse
from .transforms.base import Pass
from .transforms.order_accesses import OrderAccesses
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
