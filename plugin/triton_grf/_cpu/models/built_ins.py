"""Models the small built-ins that Intel's CPU compiler lacks or gets wrong."""

from __future__ import annotations

from ..llvm.emit import Body, Value
from ..llvm.instruction import PREDICATED, Instruction
from .model import Model

CLOCK = "__spirv_ReadClockKHR_Rulong$|__builtin_IB_read_cycle_counter$"
_SPLIT_BARRIER = "intel_manageable_barrier_|__spirv_ControlBarrier(Arrive|Wait)INTEL"


def _predicated_load(body: Body, call: Instruction, lanes: int) -> None:
    pointer, *_, mask, other = body.parameters
    with body.when(mask):
        body.leave(pointer.load(body.result))
    body.leave(other)


def _predicated_store(body: Body, call: Instruction, lanes: int) -> None:
    pointer, value, *_, mask = body.parameters
    with body.when(mask):
        pointer.store(value)


def _correctly_rounded(body: Body, call: Instruction, lanes: int) -> None:
    """A double has enough digits that rounding twice does no harm."""
    first, *rest = (each.cast("fpext", "double") for each in body.parameters)
    exact = first.apply("fdiv", rest[0]) if rest else body.call("double", "_Z4sqrtd", first)
    body.leave(exact.cast("fptrunc", body.result))


def _clock(body: Body, call: Instruction, lanes: int) -> None:
    """Reads the clock. The CPU compiler would share one reading among all work-items."""
    ticks = body.call("i64", "_Z27__spirv_ReadClockKHR_Rulongi", "i32 1")
    # This adds nothing, but shows the compiler that work-items differ.
    body.leave(ticks + (body.work_item() >> 31).cast("zext", "i64"))


def _nothing(body: Body, call: Instruction, lanes: int) -> None:
    if body.result != "void":
        body.leave(Value(body, body.result, "zeroinitializer"))


MODELS = (
    Model(f"{PREDICATED}Load", _predicated_load),
    Model(f"{PREDICATED}Store", _predicated_store),
    Model("(sqrt|divide)_cr$", _correctly_rounded),
    # Triton's pipeliner keeps warps in step with these for the cache's sake. They order no data.
    Model(_SPLIT_BARRIER, _nothing),
    Model(CLOCK, _clock),
    # For `smid`. A GPU too may run all programs on its first core.
    Model("__builtin_IB_(dual_sub)?slice_id$", _nothing),
)
