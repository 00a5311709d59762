"""A report from a project's own tests, whose kernels really run."""

import json

import pytest

from support.processes import output, triton_grf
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


OPTIONS = ("--device", "bmg", "--kernel", "first", "--kernel", "s*")


@pytest.fixture(scope="module")
def passing_report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    (folder / "test_suite.py").write_text(SUITE)
    done = triton_grf(
        "report", *OPTIONS, "-m", "pytest", "--json", "r.json", "-k", "all", cwd=folder
    )
    assert done.returncode == 0 and "garbage" not in done.stderr, done.stderr
    return folder / "r.json"


@pytest.fixture(scope="module")
def failing_run(passing_report, tmp_path_factory):
    """The suite with its failing test, from another file than the one in Triton's cache."""
    moved = tmp_path_factory.mktemp("moved") / "test_moved.py"
    moved.write_text(SUITE)
    options = [*OPTIONS, "--execute", "--baseline", passing_report, "--json", "again.json"]
    return moved, triton_grf("report", *options, "-m", "pytest", cwd=moved.parent)


def test_a_passing_suite_is_reported_with_every_config(passing_report):
    rows = json.loads(passing_report.read_text())["kernels"]
    assert [(row["name"], row["num_warps"], row["grf"], row.get("tuned")) for row in rows] == [
        ("first", 8, 128, None),
        # Whichever config won the first launch, the second has both.
        *[("second", 1, 128, ["N", "WIDE"])] * 4,
    ]
    assert rows[1]["derived"] == ["WIDE"]


def test_rows_name_this_file_though_another_filled_tritons_cache(failing_run):
    moved, _ = failing_run
    rows = json.loads(moved.with_name("again.json").read_text())["kernels"]
    assert {file for row in rows for file in row["sources"]} == {str(moved)}


def test_a_failing_suite_fails_the_gate(failing_run):
    _, done = failing_run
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


@pytest.mark.parametrize("way", [["p.py"], ["-m", "p"]], ids=["script", "module"])
def test_a_program_runs_as_under_python(tmp_path, way):
    (tmp_path / "sibling.py").touch()
    (tmp_path / "p.py").write_text("""
import atexit, os, pathlib, pickle, sys, sibling
class State: pass
assert (__name__, sys.argv[1:], os.path.isabs(__file__)) == ("__main__", ["8"], True)
atexit.register(lambda: pathlib.Path("state").write_bytes(pickle.dumps(State())))
sys.exit(0)
""")
    output(triton_grf("report", "--device", "bmg", *way, "8", cwd=tmp_path))
    assert b"State" in (tmp_path / "state").read_bytes()


def test_with_no_cpu_device_the_program_is_not_started(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "_candidate_libraries", list)
    (tmp_path / "p.py").write_text(f"open({str(tmp_path / 'started')!r}, 'w')")
    with pytest.raises(ToolError, match=r"was not found.*--no-execute"):
        report(tmp_path / "p.py")
    assert not (tmp_path / "started").exists()


HOOKED = """
import torch, triton, triton.language as tl

calls = []

def count(given):
    given["x"].add_(1)

@triton.autotune([triton.Config({"N": n}, pre_hook=count) for n in (1, 2)], key=[])
@triton.jit
def copy(x, y, BY: tl.constexpr, N: tl.constexpr):
    tl.store(y, tl.load(x) + BY)

copy.fn.add_pre_run_hook(lambda *_, **__: calls.append(1))
x, y = torch.zeros(2, 4, device="xpu")
y.block_shape = [4]
for by in (0, 0, 1, 1):
    copy[(1,)](x, y, by)
assert (x[0].item(), len(calls)) == (6, 6)
"""


def test_every_config_is_reported_and_hooks_act_no_more_often_than_in_a_run(tmp_path):
    (script := tmp_path / "hooked.py").write_text(HOOKED)
    rows = json.loads(output(triton_grf("report", "--device", "bmg", "--json", "-", script)))
    assert len(rows["kernels"]) == 4
