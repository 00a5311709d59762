"""Bodies, in plain LLVM IR, for the functions that only a GPU has."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..llvm.calls import CALL, Call, function_name
from ..llvm.emit import Body
from . import block_io, built_ins, dpas, predicated, subgroups
from .model import EXCHANGE, EXCHANGE_BYTES_PER_LANE, Model, NotCovered

GPU_ONLY = (*predicated.MODELS, *dpas.MODELS, *block_io.MODELS, *built_ins.MODELS)
ALL = (*GPU_ONLY, *subgroups.MODELS)
_DECLARATION = re.compile(r"^declare .*spir_func .*?(@[\w.]+\().*", re.MULTILINE)


def supply(
    llir: str, models: Sequence[Model], lanes: int, work_items: int
) -> tuple[str, list[str]]:
    """The module with its calls turned to the models that cover them, and what it now lacks."""
    bodies: dict[tuple[object, ...], Body] = {}

    def redirect(line: re.Match[str]) -> str:
        name = function_name(line["symbol"])
        model = next((each for each in models if re.match(each.name, name)), None)
        if model is None:
            return line[0]
        call = Call.of(line)
        key = (call.symbol, *(call.arguments[position].name for position in model.constants))
        if key not in bodies:
            kinds = [argument.kind for argument in call.arguments]
            body = Body(f"triton_grf_model{len(bodies)}", call.result, kinds)
            try:
                model.define(body, call, lanes)
            except NotCovered:
                return line[0]
            bodies[key] = body
        target = f"{line['target']} = " if line["target"] else ""
        arguments = ", ".join(map(str, call.arguments))
        # Cache hints are dropped with the function that took them.
        location = "".join(re.findall(r", !dbg !\d+", line["notes"]))
        return f"  {target}call spir_func {call.result} @{bodies[key].name}({arguments}){location}"

    llir = CALL.sub(redirect, built_ins.with_look_ups_as_calls(llir))
    # The runtime refuses a module that so much as declares what it lacks.
    llir = _DECLARATION.sub(lambda line: line[0] * (llir.count(line[1]) > 1), llir)
    additions = list(map(str, bodies.values()))
    if any(EXCHANGE in text for text in additions):
        size = work_items * EXCHANGE_BYTES_PER_LANE
        additions.append(f"{EXCHANGE} = internal addrspace(3) global [{size} x i8] undef, align 64")
    return llir, additions
