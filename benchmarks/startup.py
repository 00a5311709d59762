"""What the plugin's `.pth` file adds to the start of every Python process."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PLUGIN = Path(__file__).resolve().parents[1] / "plugin"
VARIABLE = "TRITON_INTEL_LARGE_GRF"


def environment_in(folder, *, with_plugin):
    """Two bare environments that differ in that one file."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "triton_grf").symlink_to(PLUGIN / "triton_grf")
    if with_plugin:
        (site / "triton_grf.pth").write_text((PLUGIN / "triton_grf.pth").read_text())
    return folder / "bin" / "python"


def start_milliseconds(python, policy):
    start = time.perf_counter()
    subprocess.run([python, "-c", "pass"], env={**os.environ, VARIABLE: policy}, check=True)
    return (time.perf_counter() - start) * 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=300)
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as folder:
        bare = environment_in(Path(folder, "a"), with_plugin=False)
        installed = environment_in(Path(folder, "b"), with_plugin=True)
        cases = [(bare, ""), (installed, ""), (installed, "spill")]
        rounds = [[start_milliseconds(*case) for case in cases] for _ in range(repeats)]
    without, unset, active = map(statistics.median, zip(*rounds, strict=True))
    print(f"without the plugin: {without:.2f} ms (median of {repeats})")
    print(f"variable unset: {unset - without:+.2f} ms")
    print(f"variable set: {active - without:+.2f} ms")


if __name__ == "__main__":
    main()
