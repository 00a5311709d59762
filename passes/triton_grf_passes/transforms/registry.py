"""The passes that `triton-grf-opt` can run: this package's, and those that others declare."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Iterable
from importlib.metadata import EntryPoint, entry_points

from ..ir.errors import IRError
from ..ir.model import Module
from ..ir.passes import Pass
from ..miscompiles.conversions import ExtendBf16, KeepFp8SpecialValues
from ..miscompiles.indices import HideFromBlockIO, UnpairSignedDivisions
from ..miscompiles.ordering import RestoreAccessOrder
from ..miscompiles.volatile import PollWithAtomics
from .annotate import FitWarps, RegisterPressure, SelectGrf
from .barriers import EmulateLockStep, OrderAccesses
from .precision import UseTf32
from .printers import PRINTERS
from .shorten_live_ranges import ShortenLiveRanges
from .specialize import SpecializeDotLoads
from .spread_warps import SpreadWarps
from .stand_ins import LoadTilesAsBlocks, NarrowDivisions, WidenAtomics

ENTRY_POINT_GROUP = "triton_grf.passes"
BUILT_IN: list[type[Pass]] = [RegisterPressure, SelectGrf, FitWarps, *PRINTERS]
BUILT_IN += [OrderAccesses, ShortenLiveRanges, SpreadWarps]
BUILT_IN += [EmulateLockStep, ExtendBf16, UseTf32, SpecializeDotLoads]
BUILT_IN += [HideFromBlockIO, KeepFp8SpecialValues, RestoreAccessOrder, UnpairSignedDivisions]
BUILT_IN += [PollWithAtomics, LoadTilesAsBlocks, NarrowDivisions, WidenAtomics]


def run_passes(module: Module, passes: Iterable[Pass]) -> None:
    """Run them on IR that nothing has verified, in which an op may lack an operand or a result."""
    for step in passes:
        try:
            step.run(module)
        except (LookupError, ValueError) as error:
            if isinstance(error, IRError) or type(step) not in BUILT_IN:
                raise
            raise IRError(f"{step.name} met a malformed op: {error}") from error


def options_of(pass_type: type[Pass]) -> dict[str, object]:
    """Each option as it is spelled on the command line, with its default."""
    if not dataclasses.is_dataclass(pass_type):
        return {}
    return {field.name.replace("_", "-"): field.default for field in dataclasses.fields(pass_type)}


def _load(entry: EntryPoint, taken: set[str]) -> type[Pass]:
    pass_type = entry.load()
    if not (isinstance(pass_type, type) and issubclass(pass_type, Pass)):
        raise TypeError("it is not a subclass of triton_grf_passes.Pass")
    if pass_type.name in taken:
        raise ValueError(f"the name {pass_type.name!r} is taken")
    for option, default in options_of(pass_type).items():
        if type(default) not in (bool, int, str):
            raise TypeError(f"its option {option!r} needs a bool, an int or a str as its default")
    pass_type()
    return pass_type


def installed_passes(reserved: set[str]) -> dict[str, type[Pass]]:
    """By name. Another package's pass that cannot be used is left out, with a warning."""
    passes = {pass_type.name: pass_type for pass_type in BUILT_IN}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            pass_type = _load(entry, {*passes, *reserved})
        except Exception as error:
            warnings.warn(f"the pass {entry.value} is left out: {error}", stacklevel=1)
        else:
            passes[pass_type.name] = pass_type
    return passes
