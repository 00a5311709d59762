"""The definition of a software model, and what several models share."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..llvm.emit import Body, Value
from ..llvm.instruction import Instruction
from ..llvm.types import SHARED

# Shared memory through which the lanes of a warp pass values to each other.
EXCHANGE = "@triton_grf_exchange"
EXCHANGE_BYTES_PER_LANE = 64


class NotCovered(Exception):
    """A model does not know this form of its function."""


@dataclass(frozen=True)
class Model:
    # A regular expression for the start of the function's name.
    name: str
    # Writes the body, given one call and the lanes in a warp.
    define: Callable[[Body, Instruction, int], None]
    # Positions of the constant arguments that `define` reads. Each set of values gets a body.
    constants: tuple[int, ...] = ()

    def key(self, call: Instruction) -> tuple[str, ...]:
        return call.callee, *(call.operands[position].name for position in self.constants)


def model_for(call: Instruction, models: Sequence[Model]) -> Model | None:
    name = call.function_name
    return next((each for each in models if re.match(each.name, name)), None) if name else None


def warp_exchange(body: Body, lanes: int) -> tuple[Value, Value]:
    """This work-item's lane, and its warp's part of the exchange.

    Barriers go between writing and reading it. They are safe because Triton keeps control flow
    around a warp's collective operations uniform over the whole work-group.
    """
    item = body.work_item()
    start = (item & -lanes) * EXCHANGE_BYTES_PER_LANE
    return item & (lanes - 1), Value(body, SHARED, EXCHANGE).at(start)
