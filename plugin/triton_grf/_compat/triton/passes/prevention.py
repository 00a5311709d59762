"""Runs a stage so that it avoids the known faults of its passes.

An analysis names the ops at risk. The pass is then tried on a copy of the IR, and only if it does
strike one of them is the kernel compiled differently. So a release that has mended a fault, by
leaving such ops alone, gets its stock binary.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from triton_grf_passes import Module, Op, parse
from triton_grf_passes.miscompiles import marks
from triton_grf_passes.miscompiles.faults import FAULTS, Fault
from triton_grf_passes.miscompiles.lowering import LOWERING_FAULTS

from ...._core.record import Workaround
from .stepping import Steps

# Has Triton parse a module's text.
Load = Callable[[str], Any]
# By GPU and probe, whether the installed release has a fault of the lowering.
_probed: dict[tuple[str, str], bool] = {}


def _workaround(
    module: Module, op: Op, name: str, pass_name: str | None, effect: str
) -> Workaround:
    file, line = module.source_of(op) or (None, None)
    return Workaround(name, pass_name, effect, file, line)


def _avoid(fault: Fault, steps: Steps, text: str, load: Load) -> Workaround | None:
    module = parse(text)
    if not (at_risk := fault.at_risk(module)):
        return None
    first = at_risk[0]
    if fault.struck:
        marks.mark(module, at_risk)
        result = parse(str(steps.try_next(load(str(module)))))
        if not (struck := fault.struck(module, result)):
            return None
        first = at_risk[struck[0]]
        marks.unmark(module)
    if fault.repair_before:
        fault.repair_before.run(module)
        steps.module = load(str(module))
    elif fault.repair_after:
        fault.repair_after.run(result)
        steps.replace_next(load(str(result)))
    else:
        steps.skipped.add(fault.pass_name)
    return _workaround(
        module, first, fault.name, fault.pass_name if fault.struck else None, fault.effect
    )


def run_to_end(steps: Steps, text: str, load: Load) -> list[Workaround]:
    """`text` is the stage's input. Returns the faults that were avoided."""
    waiting, avoided = [fault for fault in FAULTS if fault.may_strike(text)], list[Workaround]()
    while name := steps.advance({fault.pass_name for fault in waiting}):
        due = [fault for fault in waiting if fault.pass_name == name]
        waiting = [fault for fault in waiting if fault not in due]
        for fault in due:
            if name not in steps.skipped and fault.may_strike(text := str(steps.module)):
                avoided += filter(None, [_avoid(fault, steps, text, load)])
    return avoided


def repair_for_lowering(
    steps: Steps, gpu: str, lower: Callable[[str], str], load: Load
) -> list[Workaround]:
    """Call once the TTGIR is complete. `lower` makes LLVM IR of TTIR, as stock Triton does."""
    text, avoided = str(steps.module), []
    for fault in (each for each in LOWERING_FAULTS if re.search(each.sign, text)):
        if (key := (gpu, fault.probe)) not in _probed:
            _probed[key] = fault.is_faulty(lower(fault.probe))
        if _probed[key] and (ops := fault.at_risk(module := parse(text))):
            avoided.append(_workaround(module, ops[0], fault.name, None, fault.effect))
            fault.repair.run(module)
            steps.module = load(text := str(module))
    return avoided
