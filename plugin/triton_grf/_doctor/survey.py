"""Loads Triton, torch or the driver for `triton-grf doctor`, and prints what it finds as JSON."""

from __future__ import annotations

import json
import os
import sys
import warnings
from dataclasses import asdict

from .._compat.triton import release
from .._compat.triton.architecture import device_of
from .._compat.triton.gpu_checks import unseen_features
from .._core import settings
from .._native import level_zero
from . import launcher


def _triton() -> dict[str, object]:
    has_intel = release.intel_backend() is not None
    try:
        if has_intel:
            release.installed()
    except release.UnrecognisedError as error:
        return {"intel": has_intel, "unrecognised": str(error)}
    return {"intel": has_intel}


def _torch() -> dict[str, object]:
    import torch

    available = hasattr(torch, "xpu") and torch.xpu.is_available()
    count = torch.xpu.device_count() if available else 0
    return {"xpu": ", ".join(torch.xpu.get_device_name(index) for index in range(count))}


def _driver() -> dict[str, object]:
    try:
        return {"gpus": list(level_zero.gpus())}
    except OSError:
        return {"gpus": []}


def _launcher() -> dict[str, object]:
    return {"findings": [asdict(finding) for finding in launcher.examine()]}


def _features() -> dict[str, object]:
    """Triton's first steps on the GPU, for which it compiles and loads its helpers."""
    import triton

    backend = triton.compiler.make_backend(triton.runtime.driver.active.get_current_target())
    device, arch = device_of(backend)
    return {
        "unseen": unseen_features(device, arch, backend.properties),
        "uses_dpas": device is not None and device.has_2d_block_io and arch != "pvc-vg",
    }


_PARTS = {
    "triton": _triton,
    "torch": _torch,
    "driver": _driver,
    "launcher": _launcher,
    "features": _features,
}

if __name__ == "__main__":
    # A bad variable is a finding of its own.
    for name in settings.VALIDATED_VARIABLES:
        os.environ.pop(name, None)
    warnings.simplefilter("ignore")
    with os.fdopen(os.dup(1), "w") as answer:
        # Drivers and compilers print too.
        os.dup2(2, 1)
        json.dump(_PARTS[sys.argv[1]](), answer)
