"""Whole programs under `triton-grf run`, each in a process of its own: it adapts torch for good."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
TRAINING = HERE.parents[1] / "examples" / "inductor_training.py"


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


def test_cases(triton_grf):
    """Run one alone with `triton-grf run -m pytest FILE -k NAME` and empty caches."""
    files = sorted(HERE.glob("cases/*_cases.py"))
    output = triton_grf("run", "-m", "pytest", "-q", "--tb=short", "--show-capture=no", *files)
    assert " passed" in output and "skipped" not in output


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
