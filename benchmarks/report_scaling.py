"""Time, use of the cores and peak memory of a cold report on 200 and on 2,000 kernels (Linux)."""

import argparse
import contextlib
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil

import triton_grf

PROGRAM = """
import sys, torch, triton, triton.language as tl

@triton.jit
def scale(x, n, FACTOR: tl.constexpr):
    offsets = tl.program_id(0) * 512 + tl.arange(0, 512)
    tl.store(x + offsets, tl.load(x + offsets, offsets < n) * FACTOR, offsets < n)

x = torch.empty(4096, device="xpu")
for factor in range(int(sys.argv[1])):
    scale[(8,)](x, 4096, FACTOR=factor + 2)
"""
SAMPLE_SECONDS = 0.5


def tree_megabytes():
    """The memory of this process and its descendants. A shared page is split among its users."""
    total = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 2**20


def idle_seconds():
    """The whole machine's idle time. `getrusage` would miss the time of workers that are killed."""
    times = psutil.cpu_times()
    return times.idle + times.iowait


def measure(count, folder):
    script = folder / "program.py"
    script.write_text(PROGRAM)
    os.environ["TRITON_CACHE_DIR"] = str(folder / "cache")
    start, idle, peak_mb = time.perf_counter(), idle_seconds(), 0.0
    with ThreadPoolExecutor(1) as thread:
        options = {"arguments": [count], "devices": "bmg", "execute": False}
        rows = thread.submit(triton_grf.report, script, **options)
        while not wait([rows], SAMPLE_SECONDS).done:
            peak_mb = max(peak_mb, tree_megabytes())
    seconds = time.perf_counter() - start
    assert [row.error for row in rows.result()] == [None] * count
    return seconds, os.cpu_count() - (idle_seconds() - idle) / seconds, peak_mb


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="*", default=[200, 2000])
    for count in parser.parse_args().counts:
        with tempfile.TemporaryDirectory() as folder:
            seconds, cores, peak_mb = measure(count, Path(folder))
        print(
            f"{count} kernels: {seconds:.1f} s ({1e3 * seconds / count:.0f} ms each), "
            f"{cores:.2f} of {os.cpu_count()} cores busy, peak {peak_mb:.0f} MB in all processes",
            flush=True,
        )


if __name__ == "__main__":
    main()
