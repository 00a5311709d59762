"""Software models, in plain LLVM IR, of the functions that only a GPU has."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ..llvm.emit import Body
from ..llvm.instruction import Instruction
from ..llvm.module import Module
from . import block_io, built_ins, dpas, subgroups
from .model import EXCHANGE, EXCHANGE_BYTES_PER_LANE, Model, NotCovered, model_for

GPU_ONLY = (*dpas.MODELS, *block_io.MODELS, *built_ins.MODELS)
ALL = (*GPU_ONLY, *subgroups.MODELS)


def substitute(module: Module, models: Sequence[Model], lanes: int, work_items: int) -> None:
    """Replace each call that one of `models` covers by a call of that model."""

    def expand(call: Instruction, body: Body) -> None:
        if model := model_for(call, models):
            with contextlib.suppress(NotCovered):
                signature = model.key(call), call.type, call.operands
                module.call_helper(body, *signature, lambda new: model.define(new, call, lanes))

    module.rewrite(expand)
    if any(EXCHANGE in each.text for function in module.added for each in function.instructions()):
        module.add_shared_variable(EXCHANGE, f"[{work_items * EXCHANGE_BYTES_PER_LANE} x i8]")
