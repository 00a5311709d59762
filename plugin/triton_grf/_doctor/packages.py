"""Checks the plugin's settings, and the Python packages that it works with."""

from __future__ import annotations

import os
import site
import warnings
from importlib.metadata import packages_distributions
from pathlib import Path

from .._compat.device.build import require_library as require_torch_device
from .._compat.packages import torch_has_xpu_support
from .._compat.triton import ipex
from .._compat.triton.ipex import version_of
from .._core import settings
from .._core.errors import InputError, ToolError
from .._core.simulation import Simulation
from .._cpu.runtime import describe
from .diagnosis import Diagnosis, Status
from .gpu import how_to_get_driver
from .queries import query

_TRITON_PACKAGES = (
    *("triton-xpu", "pytorch-triton-xpu", "triton", "pytorch-triton"),
    *("triton-rocm", "pytorch-triton-rocm", "triton-windows"),
)
_GET_TRITON = "`pip install --pre triton-xpu`; PyTorch's XPU wheels bring their own"
_GET_XPU_TORCH = "install torch from PyTorch's XPU index, which brings its own Triton"
_GET_SUPPORTED = "upgrade triton-grf, or install a torch and a Triton that its README names"


def policy() -> Diagnosis:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            settings.validate()
    except InputError as error:
        return Diagnosis("policy", "problem", str(error), "correct the variable")
    if problems := settings.policy_table().warnings():
        return Diagnosis("policy", "note", " ".join(problems), "correct the variable")
    if settings.text_of(settings.POLICY_VARIABLE):
        return Diagnosis("policy", "ok", str(settings.policy_table()))
    fix = f"set {settings.POLICY_VARIABLE}=spill, or import triton_grf"
    return Diagnosis("policy", "note", "none is set, so the plugin is off", fix)


def activation() -> Diagnosis:
    folders = (*site.getsitepackages(), site.getusersitepackages())
    if any(Path(folder, "triton_grf.pth").is_file() for folder in folders):
        return Diagnosis("activation", "ok", "the variable switches the plugin on")
    fix = "install triton-grf with pip rather than through PYTHONPATH, or import triton_grf"
    return Diagnosis("activation", "problem", "triton_grf.pth is not in site-packages", fix)


def triton(*, has_gpu: bool) -> Diagnosis:
    # Forks and nightly builds go by other names, and install the same folder.
    forks = (name.lower().replace("_", "-") for name in packages_distributions().get("triton", ()))
    versions = {name: version_of(name) for name in (*_TRITON_PACKAGES, *forks)}
    installed = {name: version for name, version in versions.items() if version}
    found = " and ".join(f"{name} {version}" for name, version in installed.items())
    get_triton = _GET_XPU_TORCH if has_gpu else _GET_TRITON
    wanted = next((f"{name}=={installed[name]}" for name in installed if "xpu" in name), None)
    reinstall = f"`pip uninstall -y {' '.join(installed)}`, then " + (
        f"`pip install {wanted}` from the index it came from" if wanted else get_triton
    )
    if len(installed) > 1:
        cause = f"{found} overwrite each other: they share the folder `triton`"
        return Diagnosis("triton", "problem", cause, reinstall)
    answer = query("triton")
    if "error" in answer and not installed:
        return Diagnosis("triton", "problem", "not installed", get_triton)
    found = found or "Triton"
    if "error" in answer:
        return Diagnosis(
            "triton", "problem", f"{found} does not import: {answer['error']}", reinstall
        )
    if answer.get("unrecognised"):
        cause = f"{found} is not a release that the plugin knows: {answer['unrecognised']}"
        return Diagnosis("triton", "problem", cause, "upgrade triton-grf")
    if not answer["intel"]:
        cause = f"{found} has no Intel backend: the options do nothing, and reports need SPIR-V"
        return Diagnosis("triton", "note", cause, f"for Intel GPUs, {reinstall}")
    return Diagnosis("triton", "ok", found)


def torch(*, has_gpu: bool) -> tuple[Diagnosis, bool]:
    """The diagnosis, and whether torch sees an Intel GPU."""
    version = version_of("torch")
    if version is None:
        fix = "install torch, which most Triton programs and the kernel set need"
        return Diagnosis(
            "torch", "note", "not installed", _GET_XPU_TORCH if has_gpu else fix
        ), False
    answer = query("torch")
    if "error" in answer:
        cause = f"{version} does not import: {answer['error']}"
        return Diagnosis("torch", "problem", cause, "reinstall torch"), False
    if answer["xpu"]:
        return Diagnosis("torch", "ok", f"{version}, with {answer['xpu']}"), True
    if not has_gpu:
        return Diagnosis("torch", "ok", f"{version}; it sees no Intel GPU"), False
    if torch_has_xpu_support():
        cause = f"{version} does not see the GPU that the driver shows"
        fix = f"unset ONEAPI_DEVICE_SELECTOR if it is set, or {how_to_get_driver()}"
        return Diagnosis("torch", "problem", cause, fix), False
    return Diagnosis(
        "torch", "note", f"{version} is not built for Intel GPUs", _GET_XPU_TORCH
    ), False


def extension() -> Diagnosis:
    status = ipex.status()
    if status.state == "mismatch":
        fix = "uninstall intel-extension-for-pytorch, or install the version that matches torch"
        return Diagnosis("ipex", "note", status.detail, fix)
    return Diagnosis("ipex", "ok", status.detail)


def cpu_device() -> Diagnosis:
    try:
        return Diagnosis("cpu device", "ok", str(describe()))
    except ToolError as error:
        return Diagnosis(
            "cpu device",
            "note",
            f"`run`, `report` and `compare` need it where there is no XPU: {error}",
        )


def contract() -> Diagnosis:
    answer = query("contract")
    if "error" in answer:
        cause = f"they could not be checked: {answer['error']}"
        return Diagnosis("patches", "problem", cause, _GET_SUPPORTED)
    if mismatches := answer["mismatches"]:
        return Diagnosis("patches", "problem", "; ".join(mismatches), _GET_SUPPORTED)
    return Diagnosis("patches", "ok", f"all {answer['patches']} fit this torch and Triton")


def simulated_gpu(*, has_gpu: bool) -> Diagnosis:
    """A fault is only a note where there is a real GPU, or on Windows, which cannot simulate."""
    status: Status = "note" if has_gpu or os.name == "nt" else "problem"
    users = "`run`, `compare` and a `report` of a program need it where there is no XPU"
    try:
        require_torch_device()
    except ToolError as error:
        cause, _, fix = str(error).partition(": ")
        return Diagnosis("simulation", status, f"{cause}; {users}", fix)
    if error_text := query("simulated", **Simulation("bmg").variables()).get("error"):
        cause = f"a training step on a simulated XPU fails ({error_text}); {users}"
        return Diagnosis("simulation", status, cause, _GET_SUPPORTED)
    return Diagnosis("simulation", "ok", "a training step runs on a simulated XPU")
