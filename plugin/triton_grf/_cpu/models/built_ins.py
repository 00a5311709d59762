"""Small functions that Intel's GPU compiler has, and its CPU compiler does not."""

from __future__ import annotations

from ..llvm.calls import Call
from ..llvm.emit import Body, Value
from .model import Model

_SPLIT_BARRIER = "intel_manageable_barrier_|__spirv_ControlBarrier(Arrive|Wait)INTEL"


def _correctly_rounded(body: Body, call: Call, lanes: int) -> None:
    """A double has enough digits that rounding twice does no harm."""
    first, *rest = (each.cast("fpext", "double") for each in body.parameters)
    exact = first.apply("fdiv", rest[0]) if rest else body.call("double", "_Z4sqrtd", first)
    body.leave(exact.cast("fptrunc", body.result))


def _nothing(body: Body, call: Call, lanes: int) -> None:
    body.leave(None if body.result == "void" else Value(body, body.result, "zeroinitializer"))


MODELS = (
    Model("(sqrt|divide)_cr$", _correctly_rounded),
    # Triton's pipeliner keeps warps in step with these for the cache's sake. They order no data.
    Model(_SPLIT_BARRIER, _nothing),
)
