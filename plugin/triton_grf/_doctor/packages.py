"""The plugin's own settings, and the Python packages around it."""

from __future__ import annotations

import os
import site
import warnings
from pathlib import Path

from .._compat.device.build import require_library as require_torch_device
from .._compat.packages import torch_has_xpu_support
from .._compat.triton import ipex
from .._compat.triton.ipex import version_of
from .._core import settings
from .._core.errors import InputError, ToolError
from .._core.simulation import Simulation
from .._cpu.runtime import describe
from .finding import Finding, Status, ask
from .gpu import how_to_get_driver

_TRITON_PACKAGES = (
    "triton-xpu",
    "pytorch-triton-xpu",
    "triton",
    "pytorch-triton",
    "triton-rocm",
    "triton-windows",
)
_GET_TRITON = "`pip install --pre triton-xpu`; PyTorch's XPU wheels bring their own"
_GET_XPU_TORCH = "install torch from PyTorch's XPU index, which brings its own Triton"
_GET_SUPPORTED = "upgrade triton-grf, or install a torch and a Triton that its README names"


def policy() -> Finding:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            settings.validate()
    except InputError as error:
        return Finding("policy", "problem", str(error), "correct the variable")
    if doubts := settings.policy_table().doubts():
        return Finding("policy", "note", " ".join(doubts), "correct the variable")
    if settings.text_of(settings.POLICY_VARIABLE):
        return Finding("policy", "ok", str(settings.policy_table()))
    fix = f"set {settings.POLICY_VARIABLE}=spill, or import triton_grf"
    return Finding("policy", "note", "none is set, so the plugin is off", fix)


def activation() -> Finding:
    folders = (*site.getsitepackages(), site.getusersitepackages())
    if any(Path(folder, "triton_grf.pth").is_file() for folder in folders):
        return Finding("activation", "ok", "the variable switches the plugin on")
    fix = "install triton-grf with pip rather than through PYTHONPATH, or import triton_grf"
    return Finding("activation", "problem", "triton_grf.pth is not in site-packages", fix)


def triton(*, has_gpu: bool) -> Finding:
    installed = {name: version for name in _TRITON_PACKAGES if (version := version_of(name))}
    found = " and ".join(f"{name} {version}" for name, version in installed.items())
    get_triton = _GET_XPU_TORCH if has_gpu else _GET_TRITON
    wanted = next((f"{name}=={installed[name]}" for name in installed if "xpu" in name), None)
    reinstall = f"`pip uninstall -y {' '.join(installed)}`, then " + (
        f"`pip install {wanted}` from the index it came from" if wanted else get_triton
    )
    if len(installed) > 1:
        cause = f"{found} overwrite each other: they share the folder `triton`"
        return Finding("triton", "problem", cause, reinstall)
    survey = ask("triton")
    if "error" in survey and not installed:
        return Finding("triton", "problem", "not installed", get_triton)
    found = found or "Triton"
    if "error" in survey:
        return Finding(
            "triton", "problem", f"{found} does not import: {survey['error']}", reinstall
        )
    if survey.get("unrecognised"):
        cause = f"{found} is not a release that the plugin knows: {survey['unrecognised']}"
        return Finding("triton", "problem", cause, "upgrade triton-grf")
    if not survey["intel"]:
        cause = f"{found} has no Intel backend: the options do nothing, and reports need SPIR-V"
        return Finding("triton", "note", cause, f"for Intel GPUs, {reinstall}")
    return Finding("triton", "ok", found)


def torch(*, has_gpu: bool) -> tuple[Finding, bool]:
    """The finding, and whether torch sees an Intel GPU."""
    version = version_of("torch")
    if version is None:
        fix = "install torch, which most Triton programs and the kernel set need"
        return Finding("torch", "note", "not installed", _GET_XPU_TORCH if has_gpu else fix), False
    survey = ask("torch")
    if "error" in survey:
        cause = f"{version} does not import: {survey['error']}"
        return Finding("torch", "problem", cause, "reinstall torch"), False
    if survey["xpu"]:
        return Finding("torch", "ok", f"{version}, with {survey['xpu']}"), True
    if not has_gpu:
        return Finding("torch", "ok", f"{version}; it sees no Intel GPU"), False
    if torch_has_xpu_support():
        cause = f"{version} does not see the GPU that the driver shows"
        fix = f"unset ONEAPI_DEVICE_SELECTOR if it is set, or {how_to_get_driver()}"
        return Finding("torch", "problem", cause, fix), False
    return Finding("torch", "note", f"{version} is not built for Intel GPUs", _GET_XPU_TORCH), False


def extension() -> Finding:
    status = ipex.status()
    if status.state == "mismatch":
        fix = "uninstall intel-extension-for-pytorch, or install the version that matches torch"
        return Finding("ipex", "note", status.detail, fix)
    return Finding("ipex", "ok", status.detail)


def cpu_device() -> Finding:
    try:
        return Finding("cpu device", "ok", str(describe()))
    except ToolError as error:
        return Finding("cpu device", "note", f"only `run` with no XPU needs it: {error}")


def contract() -> Finding:
    survey = ask("contract")
    if "error" in survey:
        cause = f"they could not be checked: {survey['error']}"
        return Finding("patches", "problem", cause, _GET_SUPPORTED)
    if breaches := survey["breaches"]:
        return Finding("patches", "problem", "; ".join(breaches), _GET_SUPPORTED)
    return Finding("patches", "ok", f"all {survey['patches']} fit this torch and Triton")


def simulated_gpu(*, has_gpu: bool) -> Finding:
    """Beside a real GPU, ordinary use does not need it."""
    status: Status = "note" if has_gpu or os.name == "nt" else "problem"
    users = "`run`, `compare` and a `report` of a program need it where there is no XPU"
    try:
        require_torch_device()
    except ToolError as error:
        cause, _, fix = str(error).partition(": ")
        return Finding("simulation", status, f"{cause}; {users}", fix)
    if error_text := ask("simulated", **Simulation("bmg").variables()).get("error"):
        cause = f"a training step on a simulated XPU fails ({error_text}); {users}"
        return Finding("simulation", status, cause, _GET_SUPPORTED)
    return Finding("simulation", "ok", "a training step runs on a simulated XPU")
