"""The command that owners of an Intel GPU run, here on the CPU device."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARK = Path(__file__).parents[2] / "benchmarks/policies.py"
# 17 KiB a thread is more than either mode holds, until `fit` spreads it over more warps.
SCRIPT = """
import torch
from support.samples import hold_row

x = torch.zeros(8192 + 512, device="xpu")
hold_row[(1,)](x, 8192, 512, num_warps=2)
assert x.tolist() == [1] * len(x), "timing the launch changed its result"
"""


def benchmark(folder, *words):
    command = [sys.executable, BENCHMARK, *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_every_policy_gets_a_column(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    (tmp_path / "row.py").write_text(SCRIPT)
    (tmp_path / "broken.py").write_text("raise KeyError('on purpose')")
    done = benchmark(tmp_path, "row.py", "broken.py", "gdn_split", "--json", "all.json")
    assert done.returncode == 1, done.stderr
    assert done.stdout == (tmp_path / "policies.md").read_text()
    assert "say nothing about a GPU" in done.stdout
    assert "Failed under fit: broken.py: KeyError: 'on purpose'" in done.stdout

    results = json.loads((tmp_path / "all.json").read_text())["policies"]
    assert list(results) == ["stock", "never", "always", "spill", "fit"]
    for result in results.values():
        assert list(result["errors"]) == ["broken.py"]
        assert [name.partition(":")[0] for name in result["timings"]] == [
            "row.py",
            *["gdn_split"] * 2,
        ]
    row = "row.py: hold_row 8704"
    stock, *builds = (result["timings"][row]["decision"] for result in results.values())
    assert stock["policy"] == "stock"
    assert [build["grf"] for build in builds] == [128, 256, 256, 256]
    assert [build["spill_bytes"] > 0 for build in builds] == [True, True, True, False]
    fit_us = results["fit"]["timings"][row]["us"]
    assert f"{fit_us:.1f} (256, {builds[-1]['num_warps']}, 0)" in done.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["conv"], "conv is neither a script nor one of"),
        (["--output", "nowhere/table.md"], "does not exist"),
        (["--policy", "sometimes"], "sometimes"),
        (["--device", "h100"], "unknown device"),
    ],
)
def test_bad_usage_exits_2(words, message, tmp_path):
    done = benchmark(tmp_path, *words)
    assert done.returncode == 2
    assert message in done.stderr
