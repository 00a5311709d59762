"""Inductor's kernels, prebuilt, and then served on the simulated GPU, where they execute."""

import json
from pathlib import Path

from support.bundles import all_text, contents, entries, prebuild
from support.processes import output, triton_grf

SCRIPT = Path(__file__).parent / "cases" / "model_script.py"


def test_inductors_workers_and_its_static_launcher_are_served(tmp_path, cold_cache):
    output(prebuild(bundle := tmp_path / "bundle", SCRIPT, "compile"))
    served = [[True, None]] * len(entries(bundle))
    done = triton_grf(
        "run", "--device", "B580", SCRIPT, "serve", bundle, TORCH_CUSTOM_PYTHONPATH=""
    )
    results = json.loads(output(done))
    assert served and results["workers"] == results["static"] == served
    refusal = "the driver refused its binary (ZE_RESULT_ERROR_INVALID_NATIVE_BINARY)"
    assert results["refused"] == [*served, [False, refusal]]


def test_a_model_gives_the_same_bundle_whether_or_not_it_executes(tmp_path, cold_cache):
    output(prebuild(tmp_path / "compiled", SCRIPT, "compile"))
    options = ["--device", "B580", "--output", tmp_path / "executed"]
    output(triton_grf("prebuild", *options, SCRIPT, "check"))
    assert contents(tmp_path / "compiled") == contents(tmp_path / "executed")
    assert "/tmp/" not in all_text(tmp_path / "executed")
