"""Time, use of the cores and peak memory of a cold report on 200 and on 2,000 kernels (Linux)."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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


def family(pid):
    yield pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield from family(int(child))


def sample(root):
    """Resident MB of each process below `root`, with shared pages split among their users."""
    sizes = {}
    try:
        for pid in family(root):
            for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
                if line.startswith("Pss:"):
                    sizes[pid] = int(line.split()[1]) / 1024
    except OSError:
        return {}
    return sizes


def idle_seconds():
    """Of the whole machine: a worker's time is lost to `getrusage` when it is killed."""
    idle, waiting = Path("/proc/stat").read_text().split()[4:6]
    return (int(idle) + int(waiting)) / os.sysconf("SC_CLK_TCK")


def measure(count, folder):
    script, result = folder / "program.py", folder / "report.json"
    script.write_text(PROGRAM)
    command = [Path(sys.executable).with_name("triton-grf"), "report", "--device", "bmg"]
    command += ["--json", result, script, "--", str(count)]
    environment = {**os.environ, "TRITON_CACHE_DIR": str(folder / "cache")}
    start, idle, peak_mb = time.perf_counter(), idle_seconds(), 0.0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **quiet) as report:
        while report.poll() is None:
            peak_mb = max(peak_mb, sum(sample(report.pid).values()))
            time.sleep(SAMPLE_SECONDS)
    seconds = time.perf_counter() - start
    assert report.returncode == 0 and len(json.loads(result.read_text())["kernels"]) == count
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
