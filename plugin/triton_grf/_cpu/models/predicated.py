"""Masked loads and stores: SPV_INTEL_predicated_io, and the IGC intrinsics that 3.7.0 calls."""

from __future__ import annotations

from ..llvm.calls import Call
from ..llvm.emit import Body
from .model import Model

NAME = r"(?:__spirv_|llvm\.genx\.GenISA\.)Predicated"


def _load(body: Body, call: Call, lanes: int) -> None:
    pointer, *_, mask, other = body.parameters
    with body.when(mask):
        body.leave(pointer.load(body.result))
    body.leave(other)


def _store(body: Body, call: Call, lanes: int) -> None:
    pointer, value, *_, mask = body.parameters
    with body.when(mask):
        pointer.store(value)
    body.leave()


MODELS = (Model(f"{NAME}Load", _load), Model(f"{NAME}Store", _store))
