"""Compares what is built for NVIDIA's and AMD's GPUs with and without the plugin."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_SCRIPT = Path(__file__).parents[1] / "upstream" / "other_vendor_script.py"


def _build(backend, variant, folder):
    environment = {
        **os.environ,
        "TRITON_INTEL_LARGE_GRF": "always" if variant == "options" else "",
        # A line table would name each run's own folder.
        "TRITON_DISABLE_LINE_INFO": "1",
        "TRITON_CACHE_DIR": str(folder / "triton"),
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "TORCHINDUCTOR_BUNDLE_TRITON_INTO_FX_GRAPH_CACHE": "0",
    }
    command = [sys.executable, _SCRIPT, backend, variant]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "triton-grf" not in done.stderr and "identify_" not in done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def assert_plugin_changes_nothing(backend, tmp_path):
    """Returns whether the eager and the compiled results were right."""
    with ThreadPoolExecutor() as pool:
        plain, options = pool.map(lambda v: _build(backend, v, tmp_path / v), ("plain", "options"))
    assert (plain["plugin"], options["plugin"]) == (False, True)
    # Four variants of the user's kernel, and at least one generated kernel.
    assert sum(name.startswith("double") for name, _ in plain["binaries"]) >= 4
    assert any(name.startswith("triton_poi") for name, _ in plain["binaries"])
    assert options["binaries"] == plain["binaries"]
    assert options["sources"] == plain["sources"] != []
    return options["correct"]
