"""Checks ocloc against this machine's GPUs and driver or, with no GPU, against every device."""

from __future__ import annotations

import os
from collections.abc import Iterator

from .._core.devices import DEVICES
from .._core.errors import ToolError
from .._native import locate
from .._native.ocloc import Ocloc, build_number, probe
from .diagnosis import Diagnosis, Status
from .gpu import Gpu


def _described(ocloc: Ocloc) -> str:
    route = "warm workers" if probe(ocloc).libraries else "one process for each build"
    return f"{probe(ocloc)}, {route}: {ocloc.program}"


def _absent(cause: str, *, for_gpu: bool) -> Diagnosis:
    # Inductor needs no ocloc if it gives the driver SPIR-V: on Windows, or when told to.
    uses_spirv = os.name == "nt" or os.environ.get("TORCHINDUCTOR_XPU_KERNEL_FORMAT") == "spv"
    status: Status = "note" if uses_spirv and (for_gpu or os.name == "nt") else "problem"
    users = "`report` and `fit`" if uses_spirv else "`report`, `fit` and Inductor's native builds"
    return Diagnosis(
        "ocloc", status, f"{cause}; {users} need it", locate.how_to_get(for_gpu=for_gpu)
    )


def _for_gpu(gpu: Gpu) -> Diagnosis:
    try:
        ocloc = locate.require_ocloc(gpu.arch)
    except ToolError:
        causes = (locate.unusable_reason(ocloc, gpu.arch) for ocloc in locate.candidates())
        return _absent("; ".join(filter(None, causes)) or "not found", for_gpu=True)
    if (build_number(probe(ocloc).version) or 0) <= gpu.driver_build:
        return Diagnosis("ocloc", "ok", _described(ocloc))
    effect = (
        "so the driver builds the kernels itself"
        if locate.is_fetched(ocloc)
        else "which may refuse its binaries"
    )
    found = f"{_described(ocloc)}; newer than the GPU's driver, {effect}"
    return Diagnosis("ocloc", "note", found, locate.how_to_get(for_gpu=True))


def _for_every_device() -> Iterator[Diagnosis]:
    fix = locate.how_to_get(for_gpu=False)
    candidates = locate.candidates()
    if not candidates:
        yield _absent("not found", for_gpu=False)
    unserved = [device.name for device in DEVICES]
    for ocloc in candidates:
        has_successor = ocloc != candidates[-1]
        if broken := locate.unusable_reason(ocloc, None):
            yield Diagnosis("ocloc", "note" if has_successor else "problem", broken, fix)
            continue
        unserved = [name for name in unserved if locate.unusable_reason(ocloc, name)]
        if not unserved:
            yield Diagnosis("ocloc", "ok", _described(ocloc))
            return
        found = f"{_described(ocloc)}; too old for {', '.join(unserved)}"
        yield Diagnosis("ocloc", "note", found, None if has_successor else fix)


def examine(gpus: list[Gpu]) -> list[Diagnosis]:
    return list(dict.fromkeys(map(_for_gpu, gpus)) if gpus else _for_every_device())


def best_ocloc(gpus: list[Gpu]) -> Ocloc | None:
    """The first ocloc that supports the most of these GPUs or, with none, the most devices."""
    names = [gpu.arch for gpu in gpus] or [device.name for device in DEVICES]
    usable = [ocloc for ocloc in locate.candidates() if not locate.unusable_reason(ocloc, None)]
    return min(
        usable,
        key=lambda ocloc: sum(bool(locate.unusable_reason(ocloc, name)) for name in names),
        default=None,
    )
