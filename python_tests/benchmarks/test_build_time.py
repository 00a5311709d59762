import json
import subprocess
import sys
from pathlib import Path

import triton

from support import ir_samples

_BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def test_it_measures_a_cache_of_kernels_and_goes_on_where_it_stopped(cold_cache, tmp_path):
    for block in (256, 8192):
        triton.compile(
            ir_samples.source(ir_samples.weighted_norm, block), ir_samples.intel_target()
        )
    command = [sys.executable, _BENCHMARKS / "build_time.py", "--device", "bmg"]
    command += ["--parts", "native", "--kernels", cold_cache, "--folder", tmp_path]
    results = tmp_path / "outside.jsonl"
    subprocess.run([*command, "--limit", "1"], check=True, capture_output=True)
    first = results.read_text()
    results.write_text(first + '\n{"schema": 2, "part": "nat')
    table = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    *_, kept, _, added = results.read_text().splitlines()
    assert kept == first.strip()
    clean, spilling = sorted(
        map(json.loads, (kept, added)), key=lambda r: r["stock"]["first_spill"]
    )
    assert (clean["plugin"]["predicted"], spilling["plugin"]["predicted"]) == (False, True)
    assert spilling["plugin"]["spill"] == spilling["stock"]["spill"]
    assert "1 of 2 (50.0%)" in table


def test_the_written_corpus_is_large_and_has_no_case_twice():
    code = (
        "import corpus;"
        "print(*(f'{case.source.hash()}/{case.options[\"num_warps\"]}'"
        " for case in corpus.written_cases()))"
    )
    keys = subprocess.check_output([sys.executable, "-c", code], cwd=_BENCHMARKS).split()
    assert len(set(keys)) == len(keys) > 350
