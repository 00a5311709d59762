"""The known faults of Triton's lowering to LLVM, each with a probe that shows it in a release."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass

from ..ir.model import Module, Op
from ..ir.passes import Pass
from . import conversions, volatile

_PROBE = """
module {{
  tt.func public @probe(%in: !tt.ptr<{source}>, %out: !tt.ptr<{result}>) {{
    {body}
    tt.store %out, %result : !tt.ptr<{result}>
    tt.return
  }}
}}
"""
_STORED_CONSTANT = re.compile(r"(?:store|PredicatedStore)[^\n]*?\bi(?:16|32) (-?\d+)")


@dataclass(frozen=True)
class LoweringFault:
    name: str
    effect: str
    # A regular expression that the TTGIR of a kernel at risk matches.
    sign: str
    at_risk: Callable[[Module], list[Op]]
    # A kernel's TTIR, and the test of its LLVM IR that is true if the release has the fault.
    probe: str
    is_faulty: Callable[[str], bool]
    repair: Pass


def _probe(source: str, result: str, *lines: str) -> str:
    return _PROBE.format(source=source, result=result, body="\n    ".join(lines))


def _fp8_fault(source: str, result: str) -> LoweringFault:
    """The probe converts a constant NaN, which LLVM folds."""
    integer, infinity = conversions.INFINITIES[result]
    probe = _probe(
        "i8",
        integer,
        "%code = arith.constant 127 : i8",
        f"%narrow = tt.bitcast %code : i8 -> {source}",
        f"%wide = tt.fp_to_fp %narrow : {source} -> {result}",
        f"%result = tt.bitcast %wide : {result} -> {integer}",
    )
    return LoweringFault(
        "fp8-nan",
        f"makes NaN finite in a conversion from {source} to {result}",
        rf"tt\.fp_to_fp .*{source}.* -> .*{result}",
        lambda module: conversions.conversions(module, source, result),
        probe,
        lambda llir: any(int(x) & infinity != infinity for x in _STORED_CONSTANT.findall(llir)),
        conversions.KeepFp8SpecialValues(source, result),
    )


# A kernel's TTIR must match this for any of the faults below to be looked for.
MAY_LOWER_WRONGLY = re.compile(r"f8E|isVolatile = true|tt\.dot .*bf16")
LOWERING_FAULTS = (
    *itertools.starmap(
        _fp8_fault, itertools.product(conversions.FIRST_SPECIAL, conversions.INFINITIES)
    ),
    LoweringFault(
        "bf16-through-fp16",
        "widens a dot's bf16 operand through fp16, which overflows",
        r"tt\.fp_to_fp .*bf16.* -> .*f32",
        lambda module: conversions.conversions(module, "bf16", "f32"),
        _probe(
            "bf16",
            "f32",
            "%narrow = tt.load %in : !tt.ptr<bf16>",
            "%result = tt.fp_to_fp %narrow : bf16 -> f32",
        ),
        lambda llir: " half" in llir,
        conversions.ExtendBf16(),
    ),
    LoweringFault(
        "dropped-volatile",
        "moves a volatile load out of its loop",
        "isVolatile = true",
        volatile.polling_loads,
        _probe("i32", "i32", "%result = tt.load %in {isVolatile = true} : !tt.ptr<i32>"),
        lambda llir: "load volatile" not in llir,
        volatile.PollWithAtomics(),
    ),
)
