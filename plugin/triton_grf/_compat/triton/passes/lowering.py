"""Avoids the faults of Triton's lowering to LLVM, which no optional pass explains.

Whether the installed release has one is found by lowering a constant, which LLVM folds.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from triton_grf_passes import parse
from triton_grf_passes.miscompiles import conversions

from ...._core.record import Workaround
from .prevention import Load, workaround_at

_PROBE = """
module {{
  tt.func public @probe(%out: !tt.ptr<{integer}>) {{
    %code = arith.constant 127 : i8
    %narrow = tt.bitcast %code : i8 -> {source}
    %wide = tt.fp_to_fp %narrow : {source} -> {result}
    %bits = tt.bitcast %wide : {result} -> {integer}
    tt.store %out, %bits : !tt.ptr<{integer}>
    tt.return
  }}
}}
"""
_STORED_CONSTANT = re.compile(r"(?:store|PredicatedStore)[^\n]*?\bi(?:16|32) (-?\d+)")
# By the GPU's features and the two types.
_loses_nan: dict[tuple[str, str, str], bool] = {}


def _probe(lower: Callable[[str], str], source: str, result: str) -> bool:
    integer, infinity = conversions.INFINITIES[result]
    stored = _STORED_CONSTANT.search(lower(_PROBE.format(integer=integer, source=source, result=result)))
    return stored is not None and int(stored[1]) & infinity != infinity


def repair(
    ttgir: Any, features: str, lower: Callable[[str], str], load: Load
) -> tuple[Any, list[Workaround]]:
    """`lower` makes LLVM IR of TTIR, as stock Triton does for a GPU with these features."""
    module, avoided = parse(str(ttgir)), []
    for kind, op in {
        conversions.kind_of(op): op for op in conversions.fp8_widenings(module)
    }.items():
        if (key := (features, *kind)) not in _loses_nan:
            _loses_nan[key] = _probe(lower, *kind)
        if _loses_nan[key]:
            effect = "makes NaN finite in a conversion from {} to {}".format(*kind)
            avoided.append(workaround_at(module, op, "fp8-nan", None, effect))
            conversions.KeepFp8SpecialValues(*kind).run(module)
    return load(str(module)) if avoided else ttgir, avoided
