"""Loads Triton, torch or the driver for `triton-grf doctor`, and prints what it finds as JSON."""

from __future__ import annotations

import json
import os
import sys
import warnings
from dataclasses import asdict

from .._compat import contract, inspection
from .._core import settings
from .._native import level_zero
from . import launcher


def _contract() -> dict[str, object]:
    return {"patches": len(contract.patches()), "breaches": contract.breaches()}


def _simulated() -> dict[str, object]:
    inspection.train_on_xpu()
    return {}


def _driver() -> dict[str, object]:
    try:
        return {"gpus": list(level_zero.gpus())}
    except OSError:
        return {"gpus": []}


def _launcher() -> dict[str, object]:
    return {"findings": [asdict(finding) for finding in launcher.examine()]}


_PARTS = {
    "triton": inspection.triton_facts,
    "torch": lambda: {"xpu": ", ".join(inspection.xpu_names())},
    "contract": _contract,
    "simulated": _simulated,
    "driver": _driver,
    "launcher": _launcher,
    "features": inspection.features_on_gpu,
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
