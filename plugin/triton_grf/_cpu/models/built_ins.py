"""Small things that Intel's GPU compiler has, and that its CPU compiler lacks or gets wrong."""

from __future__ import annotations

import re

from ..llvm.calls import Call
from ..llvm.emit import Body, Value
from .model import Model

_SPLIT_BARRIER = "intel_manageable_barrier_|__spirv_ControlBarrier(Arrive|Wait)INTEL"
_LOOK_UP = re.compile(r"= extractelement (<(\d+) x (\w+)> .*, (i\d+) %[\w.]+)")


def with_look_ups_as_calls(llir: str) -> str:
    """Across a barrier, the CPU compiler gives every work-item the last one's `table[index]`."""
    return _LOOK_UP.sub(r"= call spir_func \3 @look_up.\2.\3.\4(\1)", llir)


def _look_up(body: Body, call: Call, lanes: int) -> None:
    table, index = body.parameters
    body.leave(body.compute(body.result, f"extractelement {table}, {index}"))


def _correctly_rounded(body: Body, call: Call, lanes: int) -> None:
    """A double has enough digits that rounding twice does no harm."""
    first, *rest = (each.cast("fpext", "double") for each in body.parameters)
    exact = first.apply("fdiv", rest[0]) if rest else body.call("double", "_Z4sqrtd", first)
    body.leave(exact.cast("fptrunc", body.result))


def _clock(body: Body, call: Call, lanes: int) -> None:
    """Across a barrier, the CPU compiler gives every work-item the last one's reading too."""
    ticks = body.call("i64", "_Z27__spirv_ReadClockKHR_Rulongi", "i32 1")
    # This adds nothing, but shows the compiler that work-items differ.
    body.leave(ticks + (body.work_item() >> 31).cast("zext", "i64"))


def _nothing(body: Body, call: Call, lanes: int) -> None:
    body.leave(None if body.result == "void" else Value(body, body.result, "zeroinitializer"))


MODELS = (
    Model(r"look_up\.", _look_up),
    Model("(sqrt|divide)_cr$", _correctly_rounded),
    # Triton's pipeliner keeps warps in step with these for the cache's sake. They order no data.
    Model(_SPLIT_BARRIER, _nothing),
    Model("__spirv_ReadClockKHR_Rulong$|__builtin_IB_read_cycle_counter$", _clock),
    # For `smid`. A GPU too may run all programs on its first core.
    Model("__builtin_IB_(dual_sub)?slice_id$", _nothing),
)
