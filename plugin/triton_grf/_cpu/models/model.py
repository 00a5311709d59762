"""What a software model of a GPU function is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..llvm.calls import Call
from ..llvm.emit import SHARED, Body, Value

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
    define: Callable[[Body, Call, int], None]
    # Positions of the constant arguments that `define` reads. Each set of values gets a body.
    constants: tuple[int, ...] = ()


def warp_exchange(body: Body, lanes: int) -> tuple[Value, Value]:
    """This work-item's lane, and its warp's part of the exchange.

    Barriers go between writing and reading it. They are safe because Triton keeps control flow
    around a warp's collective operations uniform over the whole work-group.
    """
    item = body.work_item()
    start = (item & -lanes) * EXCHANGE_BYTES_PER_LANE
    return item & (lanes - 1), Value(body, SHARED, EXCHANGE).at(start)
