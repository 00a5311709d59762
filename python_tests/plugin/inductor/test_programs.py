"""Whole programs, each in a process of its own: `run` and `report` adapt torch for good."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
TRAINING = HERE.parents[2] / "examples" / "inductor_training.py"


@pytest.fixture
def triton_grf(tmp_path):
    """Runs the command with caches that start cold, and returns its output."""

    def run(*arguments, **variables):
        environment = {
            **os.environ,
            "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "inductor"),
            "TRITON_CACHE_DIR": str(tmp_path / "triton"),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            **variables,
        }
        command = [Path(sys.executable).with_name("triton-grf"), *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("model", ["transformer", "convnet"])
def test_a_training_step_matches_eager_with_a_kernel_rebuilt(model, triton_grf, tmp_path):
    log = tmp_path / "log.jsonl"
    output = triton_grf(
        "run", TRAINING, model, TRITON_INTEL_GRF_LOG=str(log), TRITON_INTEL_GRF_PREDICT="0"
    )
    assert f"{model}: outputs and" in output
    decisions = [json.loads(line) for line in log.read_text().splitlines()]
    assert all(decision["name"].startswith("triton_") for decision in decisions)
    rebuilt = [d for d in decisions if [build["grf"] for build in d["builds"]] == [128, 256]]
    assert any(d["builds"][0]["spill_bytes"] > d["spill_bytes"] == 0 for d in rebuilt)


def test_a_report_lists_the_xpus_configs_whatever_is_cached(triton_grf, tmp_path):
    def report():
        path = tmp_path / "report.json"
        options = ("--no-execute", "--device", "bmg", "--policy", "never", "--json", path)
        output = triton_grf("report", *options, HERE / "reported_model.py")
        assert "Inductor discards it" in output
        rows = json.loads(path.read_text())["kernels"]
        return sorted(rows, key=lambda row: (row["name"], row["inductor"]["config"]))

    rows = report()

    def notes(part_of_name):
        found = [row["inductor"] for row in rows if part_of_name in row["name"]]
        assert found, [row["name"] for row in rows]
        return found

    # For a CPU, Inductor neither fuses a concatenation nor tries 32 elements to a block.
    pointwise = [note["config"] for note in notes("fused_add_cat_sin")]
    assert len(pointwise) == 3 and "XBLOCK=32, num_warps=1, num_stages=1" in pointwise
    assert not any(note["caveat"] for note in notes("cat_sin") + notes("layer_norm"))

    assert {note["discarded"] for note in notes("layer_norm")} == {False, True}
    for row in rows:
        is_subject = row["inductor"]["spill_threshold"] == 16
        assert row["inductor"]["discarded"] == (is_subject and row["spill_bytes"] > 16)
    (own,) = notes("reverse")
    assert (own["origin"], own["spill_threshold"]) == ("inductor-user", None)
    assert [row["name"] for row in rows if row["grf"] == 256] == ["reverse"]

    # Attention is one fused operator, as on an XPU.
    assert notes("tanh") and not any("softmax" in row["name"] for row in rows)
    products = [row["constants"] for row in rows if row["name"] == "triton_mm"]
    assert len(products) > 1 and all(
        each.startswith("M=16, N=16, K=16, BLOCK_K=") for each in products
    )
    assert all("timing picks" in note["caveat"] for note in notes("triton_mm"))

    assert [row["inductor"] for row in report()] == [row["inductor"] for row in rows]
