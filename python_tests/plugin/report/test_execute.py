"""A report from a project's own tests, whose kernels really run."""

import json

import pytest

from support.processes import triton_grf
from triton_grf import ToolError, report
from triton_grf._cpu import runtime

SUITE = """
import torch, triton, triton.language as tl

@triton.jit
def first(x):
    tl.store(x, 1.0)

@triton.autotune([triton.Config({"N": n}, num_warps=1) for n in (1, 2)], key=[])
@triton.heuristics({"WIDE": lambda given: given["N"] > 1, "ZERO": lambda given: given["BY"] == 0})
@triton.jit
def second(x, BY: tl.constexpr, N: tl.constexpr, WIDE: tl.constexpr, ZERO: tl.constexpr):
    tl.store(x, tl.load(x) + BY)

@triton.jit
def unwanted(x):
    tl.store(x, 3.0)

def test_all():
    x = torch.zeros(1, device="xpu")
    first[(1,)](x, num_warps=8 if x.device.type == "xpu" else 2)
    assert x.item() == 1
    second[(1,)](x, 0)
    second[(1,)](x, 2)
    assert x.item() == 3
    unwanted[(1,)](x)
    assert x.cpu().device.type != "xpu"

def test_wrong():
    torch.testing.assert_close(torch.zeros(1), torch.ones(1))
"""


def test_a_suite_passes_and_is_reported_whole_and_a_failing_one_fails_the_gate(tmp_path):
    (tmp_path / "test_suite.py").write_text(SUITE)
    options = ["--device", "bmg", "--kernel", "first", "--kernel", "s*"]
    done = triton_grf(
        "report", *options, "-m", "pytest", "--json", "r.json", "-k", "all", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    rows = json.loads((tmp_path / "r.json").read_text())["kernels"]
    assert [(row["name"], row["num_warps"], row["grf"], row.get("tuned")) for row in rows] == [
        ("first", 8, 128, None),
        # Whichever config won the first launch, the second has both.
        *[("second", 1, 128, ["N", "WIDE"])] * 4,
    ]
    assert rows[1]["derived"] == ["WIDE"] and "garbage" not in done.stderr

    # Triton's cache now holds the same kernels, from another file.
    moved = (tmp_path / "test_suite.py").rename(tmp_path / "test_moved.py")
    options += ["--execute", "--baseline", "r.json", "--json", "again.json"]
    done = triton_grf("report", *options, "-m", "pytest", cwd=tmp_path)
    rows = json.loads((tmp_path / "again.json").read_text())["kernels"]
    assert {file for row in rows for file in row["sources"]} == {str(moved)}
    assert done.returncode == 1 and "1 failed, 1 passed" in done.stderr
    assert "The program did not finish" in done.stdout and "No kernel is worse" not in done.stdout


def test_a_programs_checks_hold_where_no_kernel_executes(tmp_path):
    (tmp_path / "p.py").write_text("""
import numpy
try:
    numpy.testing.assert_allclose(0, 1)
except AssertionError:
    assert False, "refusing to save"
open("saved", "w")
""")
    done = triton_grf("report", "--no-execute", "p.py", cwd=tmp_path)
    assert done.returncode == 1 and "AssertionError: refusing to save" in done.stderr
    assert not (tmp_path / "saved").exists()
    assert "for bmg" in done.stderr and "for pvc" in done.stderr
    assert done.stderr.count("results are garbage") == 1


def test_with_no_cpu_device_the_program_is_not_started(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "_candidate_libraries", list)
    (tmp_path / "p.py").write_text(f"open({str(tmp_path / 'started')!r}, 'w')")
    with pytest.raises(ToolError, match=r"was not found.*--no-execute"):
        report(tmp_path / "p.py")
    assert not (tmp_path / "started").exists()
