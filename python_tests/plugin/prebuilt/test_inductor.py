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
    not_asked = "it came with a graph from Inductor's cache, so no bundle was asked"
    assert results["graphs"] == [[[False, not_asked]], served]


def test_inductors_cache_of_one_card_serves_another(tmp_path):
    def run_on(card, **variables):
        cache = {"TRITON_CACHE_DIR": tmp_path / card / "triton", **variables}
        done = triton_grf("run", "--device", card, SCRIPT, "scan", tmp_path / card, **cache)
        return json.loads(output(done))

    run_on("pvc")
    output(prebuild(bundle := tmp_path / "bundle", tmp_path / "pvc"))
    served = run_on("B580", TRITON_INTEL_GRF_PREBUILT=bundle)
    assert served == [[True, None]] * len(entries(bundle))


def test_a_model_gives_the_same_bundle_whatever_its_own_cache_holds(tmp_path):
    arguments = SCRIPT, "scan", tmp_path / "inductor"
    for name in ("first", "second"):
        output(triton_grf("prebuild", "--device", "B580", "--output", tmp_path / name, *arguments))
    names = [entry.address.name for entry in entries(tmp_path / "first").values()]
    assert len(set(names)) < len(names)
    assert contents(tmp_path / "first") == contents(tmp_path / "second")


def test_a_model_gives_the_same_bundle_whether_or_not_it_executes(tmp_path, cold_cache):
    output(prebuild(tmp_path / "compiled", SCRIPT, "compile"))
    options = ["--device", "B580", "--output", tmp_path / "executed"]
    output(triton_grf("prebuild", *options, SCRIPT, "check"))
    assert contents(tmp_path / "compiled") == contents(tmp_path / "executed")
    assert "/tmp/" not in all_text(tmp_path / "executed")
