"""The whole command, on the CPU device, and its probe on the real driver."""

import json
import os
import signal
import subprocess
from types import SimpleNamespace

import pytest
import triton

from support import level_zero
from support.processes import TESTS, command, environment, eventually, marked_processes, triton_grf
from support.releases import shape_under_test
from support.samples import SPILLS_WHEN_SMALL, compile_row
from triton_grf import InputError, decision
from triton_grf._cli.main import main
from triton_grf._compat.offline.driver import OfflineDriver
from triton_grf._compat.probe import binaries, records
from triton_grf._core.simulation import Simulation
from triton_grf._core.tool_variables import COMPARE_VARIABLE
from triton_grf._report.outputs import Outputs

PROGRAM = """
import os, random, sys
import numpy, torch, triton, triton.language as tl
from support.samples import hold_row

@triton.autotune([triton.Config({"BLOCK": block}) for block in (64, 128)], key=[])
@triton.jit
def scale(x, y, mask, factor, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.abs(tl.load(x + at)).to(tl.uint8))
    tl.store(mask + at, (tl.load(x + at) > 0) ^ (at + (factor > 2.1) == 1))

assert sys.argv[1:] == ["--runs", "7"]
is_stock = os.environ["TRITON_INTEL_LARGE_GRF"] == "stock"
assert ("TRITON_INTEL_GRF_AUTOTUNE" in os.environ) != is_stock
x = torch.randn(128, device="xpu") + random.random() + numpy.random.rand()
for _ in range(3):
    hold_row[(1,)](x, 32, 32)
hold_row[(1,)](x[64:], 32, 32)
factor = 2.0 if is_stock else 2.2
scale[lambda meta: (128 // meta["BLOCK"],)](x, *x.new_full((2, 128), 99, dtype=torch.uint8), factor)
"""


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """The three outputs of one comparison, in which `scale` is wrong under `always`."""
    folder = tmp_path_factory.mktemp("compared")
    (folder / "model.py").write_text(PROGRAM)
    options = ["--policy", "256", "--json", "-", "--markdown", "new/issue.md"]
    words = ["compare", "-m", "model", *options, "--", "--runs", "7"]
    done = triton_grf(*words, cwd=folder, TRITON_INTEL_GRF_AUTOTUNE="all")
    assert done.returncode == 1, done.stderr
    markdown = (folder / "new/issue.md").read_text()
    return {"json": json.loads(done.stdout), "terminal": done.stderr, "markdown": markdown}


def test_with_no_xpu_only_compiles_are_timed(compared):
    found = compared["json"]
    assert (found["schema"], found["timed"], found["advice"]) == (1, False, None)
    assert all(each["compile_seconds"] > 0 for each in found["policies"])


def test_one_wrong_element_is_blamed_on_its_kernel_and_policy(compared):
    found = compared["json"]
    verdicts = [(each["name"], each["runs"], each["outputs"]) for each in found["policies"]]
    assert verdicts == [("stock", 2, "same"), ("always", 1, "differs")]
    assert found["kernels"][0]["policies"]["always"]["outputs"] == "same"
    assert len(found["notes"]) == 1


def test_launches_are_counted_by_case_and_without_the_autotuners_trials(compared):
    row, scale = compared["json"]["kernels"]
    assert ([case["launches"] for case in row["cases"]], scale["launches"]) == ([3, 1], 1)


def test_each_policy_has_its_build_and_config(compared):
    results = compared["json"]["kernels"][1]["cases"][0]["policies"].values()
    assert [(each["builds"][0]["grf"], each["times_us"]) for each in results] == [
        (128, []),
        (256, []),
    ]
    assert all(each["builds"][0]["config"].startswith("BLOCK=64") for each in results)


@pytest.mark.parametrize("form", ["terminal", "markdown"])
def test_the_text_has_the_builds_and_the_wrong_kernel_and_no_times(compared, form):
    assert "first in scale" in compared[form] and "no kernel was timed" in compared[form]
    assert "256 / 0 B / 4" in compared[form] and "Per launch" not in compared[form]


def test_inductors_static_launcher_is_timed_without_its_trials(tmp_path):
    variables = {COMPARE_VARIABLE: f"timed:{tmp_path / 'run'}", "TRITON_INTEL_LARGE_GRF": "always"}
    script = TESTS / "plugin/compare/static_script.py"
    done = triton_grf("run", script, TORCHINDUCTOR_CACHE_DIR=tmp_path / "inductor", **variables)
    assert done.returncode == 0, done.stderr
    run = records.read(tmp_path / "run")
    (case,) = run.cases.values()
    assert case.name.startswith("triton_poi") and "XBLOCK" in case.build.config
    assert (run.launches.total(), case.build.grf, case.remark) == (2, 256, None)
    assert case.time_us > 0


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("triton-cache"))


@pytest.mark.parametrize("policy", ["stock", "never"])
def test_builds_on_the_real_driver_are_those_that_triton_launches(tmp_path, shared_cache, policy):
    script = TESTS / "plugin/triton/load/cases/quantise_script.py"
    # 3.3 says 256, for a rebuild that it does not launch.
    grf = 256 if policy == "stock" and shape_under_test().keeps_retry else 128
    env = {"TRITON_INTEL_LARGE_GRF": policy, COMPARE_VARIABLE: f"timed:{tmp_path / policy}"}
    env["TRITON_CACHE_DIR"] = shared_cache
    done = level_zero.run("bmg", script, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    run = records.read(tmp_path / policy)
    (case,) = run.cases.values()
    spill_bytes = json.loads(done.stdout)["launched_spill_bytes"]
    assert case.build == records.Build(grf, 4, spill_bytes) and (spill_bytes > 0 or grf == 256)
    assert (case.decision is None) == (policy == "stock")
    assert {each.name for each in run.compiles} == {"quantise"}


def test_a_build_of_stock_tritons_is_read_from_its_binary_or_else_from_the_loader(monkeypatch):
    kernel = compile_row(**SPILLS_WHEN_SMALL, large_grf="never")
    spill_bytes = decision(kernel)["spill_bytes"]
    kernel.metadata = kernel.metadata._replace(large_grf_decision=None)
    kernel.n_regs = kernel.n_spills = 0
    assert spill_bytes and binaries.of_compiled(kernel).build == records.Build(128, 1, spill_bytes)
    kernel.kernel = b"SPIR-V"
    for device, grf in (("bmg", 128), ("ptl", None)):
        driver = SimpleNamespace(active=OfflineDriver(Simulation(device)))
        monkeypatch.setattr(triton.runtime, "driver", driver)
        assert binaries.of_compiled(kernel).build == records.Build(grf, 1, 0)


def test_a_file_in_a_folder_that_cannot_be_written_is_refused_at_once(tmp_path, monkeypatch):
    (tmp_path / "earlier.json").touch()
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(InputError, match="cannot write in"):
        Outputs(tmp_path / "earlier.json").prepare()


@pytest.mark.parametrize(
    ("source", "message"),
    [("raise KeyError('on purpose')", "KeyError: 'on purpose'"), ("", "launched no Triton kernel")],
)
def test_a_program_with_no_kernel_is_run_once(source, message, tmp_path):
    (tmp_path / "p.py").write_text(source)
    (tmp_path / "kept.json").write_text("earlier")
    done = triton_grf("compare", "--json", "kept.json", "--", "p.py", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr and "run 2 of" not in done.stderr
    assert (tmp_path / "kept.json").read_text() == "earlier"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_runs_that_ended_and_leaves_nothing_behind(tmp_path, number):
    (tmp_path / "p.py").write_text("""
import os, pathlib, time
from triton_grf._compat.probe import records
if os.environ["TRITON_INTEL_LARGE_GRF"] != "stock":
    pathlib.Path("waiting").touch()
    time.sleep(600)
folder = pathlib.Path(os.environ["_TRITON_GRF_COMPARE"].partition(":")[2])
records.write(folder, records.Case("k1", "key", "", records.Build(128, 4, 0)))
""")
    (tmp_path / "out.json").write_text("earlier")
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        command("compare", "p.py", "--json", "out.json"),
        cwd=tmp_path,
        env=environment(MARK=tmp_path, TMPDIR=scratch),
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        eventually((tmp_path / "waiting").exists)
        process.send_signal(number)
        assert "k1" in process.stdout.read()
    assert (process.returncode, marked_processes(tmp_path)) == (128 + number, [])
    assert (tmp_path / "out.json").read_text() == "earlier" and not list(scratch.iterdir())
    assert json.loads((tmp_path / "out.partial.json").read_text())["interrupted"]


def test_a_failed_run_replaces_no_earlier_file(tmp_path):
    (tmp_path / "p.py").write_text("""
import os, pathlib
from triton_grf._compat.probe import records
assert os.environ["TRITON_INTEL_LARGE_GRF"] == "stock"
folder = pathlib.Path(os.environ["_TRITON_GRF_COMPARE"].partition(":")[2])
records.write(folder, records.Case("k1", "key", "", records.Build(128, 4, 0)))
""")
    (tmp_path / "out.md").write_text("earlier")
    done = triton_grf("compare", "--policy", "fit", "p.py", "--markdown", "out.md", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "out.md").read_text()) == (1, "earlier")
    assert "FAILED" in (tmp_path / "out.partial.md").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "nothing to compare"),
        ("missing.py", "cannot read missing.py"),
        ("-m missing", "no module named"),
        ("--policy sometimes p.py", "unknown policy 'sometimes'"),
        ("--policy never,always p.py", "can be repeated"),
        ("--policy stock p.py", "another policy"),
        ("--runs 1 p.py", "--runs 2 or more"),
        ("p.py --device xpu", "goes after --"),
        ("p.py --steps 3 --json out.json", "would go to the program"),
        ("--json p.py p.py", "would be overwritten"),
        ("--markdown . p.py", "is a folder"),
        ("--json p.py/out.json p.py", "cannot create the folder"),
    ],
)
def test_bad_usage_exits_2_before_any_run(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    (tmp_path / "p.py").touch()
    assert main(["compare", *words.split()]) == 2
    printed = capsys.readouterr().err
    assert message in printed and "run 1 of" not in printed
