"""Imports Triton or torch for `triton-grf doctor`, and prints what it finds as one JSON line."""

from __future__ import annotations

import json
import os
import sys
import warnings

from .._core import settings
from .._triton import release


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


if __name__ == "__main__":
    # A bad variable is a finding of its own.
    for name in (settings.POLICY_VARIABLE, settings.PREDICT_VARIABLE, settings.TIMEOUT_VARIABLE):
        os.environ.pop(name, None)
    warnings.simplefilter("ignore")
    print(json.dumps({"triton": _triton, "torch": _torch}[sys.argv[1]]()))
