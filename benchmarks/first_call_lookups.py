"""What bundles cost a program that they do not serve: at start-up, and for each miss.

`first_call.py --lookups` runs it. The program's compiles are recorded and not made. Each is then
looked up, with an option changed, in its own bundle filled up to 5,000 kernels with copies.
The figures are CPU time, and leave out what a compile with no bundle needs too.
"""

import contextlib
import gc
import importlib
import json
import os
import shutil
import statistics
import sys
import time
from pathlib import Path
from types import SimpleNamespace

_KERNELS, _NAMES, _RUNS = 5000, 250, 5


def _fill(bundle, large):
    from msgspec.structs import replace

    from triton_grf._bundle.records import Address, digest_of
    from triton_grf._bundle.store import Bundle

    shutil.rmtree(large, ignore_errors=True)
    opened = Bundle(shutil.copytree(bundle, large))
    (section, *_), _ = opened.sections()
    files = dict(opened.entries(section, []))
    entry = files[min(files, key=lambda path: path.stat().st_size)]
    for number in range(len(files), _KERNELS):
        address = Address(f"copy_{number % _NAMES}", "python", digest_of(number))
        opened.add(section, replace(entry, address=address))


def rows(device, program, bundle, root):
    from support import level_zero

    _fill(bundle, large := root / f"{program}-large")
    for name, folder in ((f"{_KERNELS:,} kernels", large), ("the program's", bundle)):
        runs = []
        for _ in range(_RUNS):
            # With an autotuner's stored results, only its winner would be looked up.
            shutil.rmtree(root / "lookups", ignore_errors=True)
            env = {
                "TRITON_CACHE_DIR": str(root / "lookups"),
                "TRITON_INTEL_GRF_PREBUILT": str(folder),
            }
            level_zero.run(device, __file__, program, root / "lookups.json", env=env, check=True)
            runs.append(json.loads((root / "lookups.json").read_text()))
        medians = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
        yield {"bundle": name, **{key: f"{1e3 * value:.2f}" for key, value in medians.items()}}


def _compiles_of(program):
    import triton

    from first_call_programs import PROGRAMS

    compiles = []

    def record(source, target=None, options=None):
        compiles.append((source, target, {**options, "num_stages": 99}))
        nothing = dict.fromkeys(("run", "launch_metadata"), lambda *arguments: None)
        return SimpleNamespace(function=None, packed_metadata=None, **nothing)

    triton.compiler.compile = record
    triton.runtime.driver.active.get_benchmarker = lambda: lambda call, quantiles: call() or [1] * 3
    PROGRAMS[program]()()
    return compiles


def _measure(program):
    import triton

    from triton_grf._compat.triton.prebuilt import serving

    compiles = _compiles_of(program)
    # Any compile needs these, with or without a bundle.
    with contextlib.suppress(AttributeError):
        triton.compiler.compiler.triton_key()
    with contextlib.suppress(AttributeError):
        triton.runtime.cache.triton_key()
    importlib.import_module("triton_grf._compat.triton.load.loader")
    importlib.import_module("msgspec")
    # A full collection takes a third of a second beside torch, whichever code happens to start it.
    gc.freeze()

    def miss_seconds(compile):
        began = time.thread_time()
        assert "with this source, specialisation and options" in serving.find(*compile)
        return time.thread_time() - began

    first, *others = map(miss_seconds, compiles)
    from triton_grf._bundle import search

    search._open.cache_clear()
    return {
        "opening it and a miss, ms": miss_seconds(compiles[0]),
        "with all that a process does once, ms": first,
        "later misses: mean, ms": statistics.mean(others),
        "median, ms": statistics.median(others),
        "most, ms": max(others),
    }


if __name__ == "__main__":
    os.environ["TRITON_INTEL_GRF_AUTOTUNE"] = "off"
    # The driver has started. With its debug keys on, the plugin would check each unknown variable.
    del os.environ["NEOReadDebugKeys"]  # noqa: SIM112
    Path(sys.argv[2]).write_text(json.dumps(_measure(sys.argv[1])))
