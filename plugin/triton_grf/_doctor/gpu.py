"""Checks this machine's GPUs against the device table, and against what Triton sees of them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from .._compat.triton.architecture import identify
from .._compat.triton.gpu_checks import UNSEEN_EFFECT, how_to_show_features
from .._core.devices import Device, find_device
from .diagnosis import Diagnosis
from .queries import query

_PCI_FOLDER = Path("/sys/bus/pci/devices")


@dataclass(frozen=True)
class Gpu:
    name: str
    # None if it has no large GRF mode.
    device: Device | None
    # ocloc's name for it.
    arch: str
    driver_build: int


def how_to_get_driver() -> str:
    if os.name == "nt":
        return "install Intel's current graphics driver"
    return (
        "install Intel's current driver (packages libze1 and libze-intel-gpu1), and be in the "
        "group that owns /dev/dri/renderD*"
    )


def _on_the_bus() -> Iterator[Device]:
    for folder in _PCI_FOLDER.glob("*"):
        with contextlib.suppress(OSError):
            vendor, kind, pci_id = (
                (folder / name).read_text("ascii") for name in ("vendor", "class", "device")
            )
            is_intel_gpu = vendor.startswith("0x8086") and kind.startswith("0x03")
            if is_intel_gpu and (device := find_device(pci_id)):
                yield device


def _diagnosis(gpu: Gpu) -> Diagnosis:
    found = f"{gpu.name}, driver build {gpu.driver_build}"
    if gpu.device is None:
        return Diagnosis("gpu", "note", f"{found}: it has no large mode, and is left to Triton")
    if not gpu.device.is_listed:
        found += ": not in the device table, so the policies go by what the driver reports"
        return Diagnosis("gpu", "note", found, "upgrade triton-grf")
    found += f": device {gpu.device.name}"
    if not gpu.device.has_fp64:
        found += ", which has no fp64"
    if not gpu.device.has_2d_block_io:
        found += "; Triton uses no matrix engine on it"
    return Diagnosis("gpu", "ok", found)


def examine() -> tuple[list[Gpu], list[Diagnosis]]:
    """The GPUs that have a large mode, and a diagnosis for every GPU."""
    answer = query("driver")
    if "error" in answer:
        cause = f"the Level Zero driver fails: {answer['error']}"
        return [], [Diagnosis("gpu", "problem", cause, how_to_get_driver())]
    gpus = [Gpu(gpu["name"], *identify("", gpu), gpu["driver_build"]) for gpu in answer["gpus"]]
    diagnoses = [_diagnosis(gpu) for gpu in dict.fromkeys(gpus)]
    shown = {gpu.device.name for gpu in gpus if gpu.device}
    for name in sorted({device.name for device in _on_the_bus()} - shown):
        cause = f"this machine has a {name}, but no Level Zero driver shows it"
        diagnoses.append(Diagnosis("gpu", "note", cause, how_to_get_driver()))
    nothing = Diagnosis("gpu", "ok", "no Intel GPU; `report` and `run` need none")
    return [gpu for gpu in dict.fromkeys(gpus) if gpu.device], diagnoses or [nothing]


def _features() -> Diagnosis:
    answer = query("features")
    if "error" in answer:
        fix = "launch any Triton kernel for the whole error"
        return Diagnosis("features", "problem", f"Triton cannot start: {answer['error']}", fix)
    if unseen := " or ".join(answer["unseen"]):
        cause = f"Triton does not see this GPU's {unseen}, {UNSEEN_EFFECT}"
        return Diagnosis("features", "problem", cause, how_to_show_features())
    seen = "sees the GPU's DPAS and 2D block IO" if answer["uses_dpas"] else "starts on the GPU"
    return Diagnosis("features", "ok", f"Triton {seen}")


def examine_launching(torch_sees_gpu: bool) -> list[Diagnosis]:
    """Checks that Triton can launch. Until torch sees the GPU, anything missing is only a note."""
    answer = query("launcher")
    unchecked = Diagnosis("launcher", "note", f"not checked: {answer.get('error')}")
    diagnoses = [Diagnosis(**each) for each in answer.get("diagnoses", ())] or [unchecked]
    if not torch_sees_gpu:
        return [replace(each, status="note") if each.fix else each for each in diagnoses]
    return diagnoses if any(each.fix for each in diagnoses) else [*diagnoses, _features()]
