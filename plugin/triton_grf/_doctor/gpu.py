"""The GPUs of this machine, against the device table and against what Triton sees of them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from .._compat.triton.architecture import identify
from .._compat.triton.gpu_checks import UNSEEN_EFFECT, how_to_show_features
from .._core.devices import Device, find_device
from .finding import Finding, ask

_PCI_FOLDER = Path("/sys/bus/pci/devices")


@dataclass(frozen=True)
class Gpu:
    name: str
    # None if it has no large mode.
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


def _finding(gpu: Gpu) -> Finding:
    found = f"{gpu.name}, driver build {gpu.driver_build}"
    if gpu.device is None:
        return Finding("gpu", "note", f"{found}: it has no large mode, and is left to Triton")
    if not gpu.device.is_listed:
        found += ": not in the device table, so the policies go by what the driver reports"
        return Finding("gpu", "note", found, "upgrade triton-grf")
    found += f": device {gpu.device.name}"
    if not gpu.device.has_fp64:
        found += ", which has no fp64"
    if not gpu.device.has_2d_block_io:
        found += "; Triton uses no matrix engine on it"
    return Finding("gpu", "ok", found)


def examine() -> tuple[list[Gpu], list[Finding]]:
    """The GPUs that have a large mode, and a finding for every GPU."""
    survey = ask("driver")
    if "error" in survey:
        cause = f"the Level Zero driver fails: {survey['error']}"
        return [], [Finding("gpu", "problem", cause, how_to_get_driver())]
    gpus = [Gpu(gpu["name"], *identify("", gpu), gpu["driver_build"]) for gpu in survey["gpus"]]
    findings = [_finding(gpu) for gpu in dict.fromkeys(gpus)]
    shown = {gpu.device.name for gpu in gpus if gpu.device}
    for name in sorted({device.name for device in _on_the_bus()} - shown):
        cause = f"this machine has a {name}, but no Level Zero driver shows it"
        findings.append(Finding("gpu", "note", cause, how_to_get_driver()))
    nothing = Finding("gpu", "ok", "no Intel GPU; `report` and `run` need none")
    return [gpu for gpu in dict.fromkeys(gpus) if gpu.device], findings or [nothing]


def _features() -> Finding:
    survey = ask("features")
    if "error" in survey:
        fix = "launch any Triton kernel for the whole error"
        return Finding("features", "problem", f"Triton cannot start: {survey['error']}", fix)
    if unseen := " or ".join(survey["unseen"]):
        cause = f"Triton does not see this GPU's {unseen}, {UNSEEN_EFFECT}"
        return Finding("features", "problem", cause, how_to_show_features())
    seen = "sees the GPU's DPAS and 2D block IO" if survey["uses_dpas"] else "starts on the GPU"
    return Finding("features", "ok", f"Triton {seen}")


def examine_triton_on_it(torch_sees_it: bool) -> list[Finding]:
    """Until torch sees the GPU nothing is launched, and what the launcher lacks is only a note."""
    survey = ask("launcher")
    unchecked = Finding("launcher", "note", f"not checked: {survey.get('error')}")
    findings = [Finding(**each) for each in survey.get("findings", ())] or [unchecked]
    if not torch_sees_it:
        return [replace(each, status="note") if each.fix else each for each in findings]
    return findings if any(each.fix for each in findings) else [*findings, _features()]
