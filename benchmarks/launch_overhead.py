"""The time that the plugin adds to a launch of a kernel that is already compiled.

Needs no GPU: the launcher does nothing, so all that is timed is Triton's Python and the plugin's.
It uses whichever backends the installed Triton has.
"""

import argparse
import importlib
import multiprocessing
import os
import statistics
import sys
import time
from pathlib import Path

import triton
import triton.language as tl

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python_tests"))
from support import null_driver

_LAUNCHES_PER_BATCH = 200
# An option is a keyword like any other to Triton, so its peer is a launch with one of Triton's.
_KEYWORDS = {
    "plain launch": ({}, {}),
    "one keyword": ({"num_stages": 2}, {"large_grf": True}),
}


@triton.jit
def add(x, y, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + offsets, tl.load(x + offsets, offsets < n) + 1, offsets < n)


def _time_batches(pipe, backend, with_plugin):
    """Answer each request with the microseconds that one launch took, over one batch."""
    if with_plugin:
        importlib.import_module("triton_grf")
    null_driver.activate(backend)
    x, y = null_driver.Pointer(), null_driver.Pointer()
    while case := pipe.recv():
        keywords = _KEYWORDS[case][with_plugin]
        add[(1,)](x, y, 4096, BLOCK=256, **keywords)
        start = time.thread_time_ns()
        for _ in range(_LAUNCHES_PER_BATCH):
            add[(1,)](x, y, 4096, BLOCK=256, **keywords)
        pipe.send((time.thread_time_ns() - start) / 1e3 / _LAUNCHES_PER_BATCH)


def _measure(backend, batches):
    """The two processes are forks of this one, and take turns, so that they meet the same noise."""
    fork, pipes = multiprocessing.get_context("fork"), []
    for with_plugin in (False, True):
        ours, theirs = fork.Pipe()
        fork.Process(target=_time_batches, args=(theirs, backend, with_plugin), daemon=True).start()
        theirs.close()
        pipes.append(ours)
    for case in _KEYWORDS:
        pairs = [[pipe.send(case) or pipe.recv() for pipe in pipes] for _ in range(batches)]
        stock, plugin = map(statistics.median, zip(*pairs, strict=True))
        low, added, high = statistics.quantiles([second - first for first, second in pairs])
        times = f"{stock:8.2f}{plugin:8.2f}{added:+8.2f}  {low:+.2f} to {high:+.2f}"
        print(f"{backend:8}{case:14}{times}", flush=True)
    for pipe in pipes:
        pipe.send(None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=200, help="default: %(default)s")
    batches = parser.parse_args().batches
    if "triton_grf" in sys.modules:
        parser.error("unset TRITON_INTEL_LARGE_GRF: one of the two processes must be without it")
    if batches < 2:
        parser.error("--batches must be 2 or more")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(f"Triton {triton.__version__}; medians of CPU time, in microseconds per launch")
    print(f"{'backend':22}{'stock':>8}{'plugin':>8}{'added':>8}  quartiles", flush=True)
    for backend in ["xpu"] if "intel" in triton.backends.backends else ["cuda", "hip"]:
        _measure(backend, batches)


if __name__ == "__main__":
    main()
