"""Queries Triton, torch or the driver in a child process, as a broken one may crash its process."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from .._compat import contract, inspection
from .._core import settings
from .._native import level_zero
from . import launcher

# In the slowest query, Triton compiles its C++ helper modules.
_TIMEOUT_SECONDS = 600


def _driver() -> dict[str, Any]:
    try:
        return {"gpus": list(level_zero.gpus())}
    except OSError:
        return {"gpus": []}


_QUERIES: dict[str, Callable[[], object]] = {
    "triton": inspection.triton_facts,
    "torch": lambda: {"xpu": ", ".join(inspection.xpu_names())},
    "contract": lambda: {"patches": len(contract.patches()), "mismatches": contract.mismatches()},
    "simulated": inspection.train_on_xpu,
    "driver": _driver,
    "launcher": lambda: {"diagnoses": list(map(asdict, launcher.examine()))},
    "features": inspection.features_on_gpu,
    "launch_targets": lambda: inspection.bundle_targets(None),
    "driver_targets": lambda: inspection.bundle_targets(_driver()["gpus"]),
}
# The answers to these depend on the plugin's variables.
_OF_BUNDLES = ("launch_targets", "driver_targets")


def query(name: str, **variables: str) -> dict[str, Any]:
    """The answer to one of `_QUERIES`, or `{"error": message}` if its process failed."""
    try:
        result = subprocess.run(
            [sys.executable, "-X", "utf8", "-m", __name__, name],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return {"error": f"no answer in {_TIMEOUT_SECONDS} s"}
    if result.returncode == 0:
        return dict(json.loads(result.stdout))
    return {
        "error": result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
    }


if __name__ == "__main__":
    # A bad variable has its own diagnosis, and must not fail this one.
    for variable in () if sys.argv[1] in _OF_BUNDLES else settings.VALIDATED_VARIABLES:
        os.environ.pop(variable, None)
    warnings.simplefilter("ignore")
    with os.fdopen(os.dup(1), "w") as answer:
        # Drivers and compilers print to standard output too.
        os.dup2(2, 1)
        json.dump(_QUERIES[sys.argv[1]]() or {}, answer)
