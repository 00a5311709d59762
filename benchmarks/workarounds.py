"""What avoiding Triton's known faults does to the corpus: the kernels it changes, and its time.

Each kernel is lowered to TTGIR under `stock` and under `spill`. Equal TTGIR gives an equal binary,
so only the kernels that differ, and a sample for the whole compile's time, are compiled in full.
"""

import argparse
import os
import random
import statistics
import tempfile
import time

import triton_grf
from corpus import written_cases
from triton_grf._compat.offline.target import target_for
from triton_grf._compat.triton.metadata import workarounds_in
from triton_grf._compat.triton.pipeline import Pipeline
from triton_grf._compat.triton.targets import OFFLINE_KEY, SPIRV_ONLY_KEY
from triton_grf._core.devices import require_device

_COMPILED_IN_FULL = 24
_FEATURES = {"DPAS": ("_matrix_mad_", "MatrixMultiply"), "block IO": ("_2d_block_", "2DBlock")}


def _lowered(case, device, policy):
    """The TTGIR, the workarounds, and the CPU seconds of the stages up to there."""
    target = target_for(require_device(device))
    # As for a real GPU, where a stock compile keeps no copy of its source.
    target.arch[SPIRV_ONLY_KEY] = target.arch.pop(OFFLINE_KEY)
    options = {**case.options, "large_grf": policy}
    pipeline = Pipeline(case.source, target, options)
    pipeline.run_front_end()
    began = time.process_time()
    while pipeline.run_next_stage() != "ttgir":
        pass
    return str(pipeline.output), workarounds_in(pipeline.metadata), time.process_time() - began


def _in_full(case, device, policy):
    """The features that the kernel uses, and the wall seconds of its compile."""
    began = time.perf_counter()
    kernel = triton_grf.compile_for(case.source, device, {**case.options, "large_grf": policy})
    used = {
        name for name, signs in _FEATURES.items() if any(x in kernel.asm["llir"] for x in signs)
    }
    return used, time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="bmg")
    parser.add_argument("--limit", type=int, help="take a seeded sample of this many kernels")
    args = parser.parse_args()
    cases = written_cases()
    random.Random(0).shuffle(cases)
    added_seconds, changed = [], 0
    for case in cases[: args.limit]:
        stock, _, stock_seconds = _lowered(case, args.device, "stock")
        ours, avoided, seconds = _lowered(case, args.device, "spill")
        added_seconds.append(seconds - stock_seconds)
        if ours != stock:
            changed += 1
            lost = _in_full(case, args.device, "stock")[0] - _in_full(case, args.device, "spill")[0]
            faults = ", ".join(each.fault for each in avoided)
            print(f"{case.name}: {faults}; loses {', '.join(lost) or 'nothing'}", flush=True)
    whole = [_in_full(case, args.device, "never")[1] for case in cases[:_COMPILED_IN_FULL]]
    added, total = statistics.mean(added_seconds), statistics.mean(whole)
    print(f"{changed} of {len(added_seconds)} kernels change")
    print(f"{added * 1e3:.1f} ms a kernel, {added / total:.1%} of a compile of {total:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TRITON_CACHE_DIR"]:
        main()
