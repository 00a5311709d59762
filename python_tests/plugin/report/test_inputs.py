"""`triton-grf report` on each kind of input, as a user runs it."""

import json
import os
import signal
import subprocess
from pathlib import Path
from unittest import mock

import psutil
import pytest
import triton

from support.explained import rows_from_a_worker
from support.processes import (
    PROJECT,
    command,
    environment,
    eventually,
    marked_processes,
    output,
    triton_grf,
)
from support.samples import CLEAN, SPILLS_WHEN_LARGE, SPILLS_WHEN_SMALL, compile_row, row_spirv
from triton_grf import ProgramError, Row
from triton_grf import report as triton_grf_report
from triton_grf._cli import report as cli
from triton_grf._cli.main import main
from triton_grf._native.spirv import read_kernel
from triton_grf._native.zebin import read_kernel_info
from triton_grf._report.model.job import AnalysisOptions, Job

TTIR = PROJECT / "lit_tests/policies/Inputs/row.ttir"
QUICK = ("--no-execute", "--explain", "none")
PROGRAM = """
import sys, torch, triton, triton.language as tl
from support.samples import hold_row

@triton.jit
def broken(x):
    tl.store(x + tl.arange(0, 3), 0)

def launch(x):
    configs = [triton.Config({"HEAD": head}, num_warps=1) for head in (64, 2048)]
    triton.autotune(configs, key=[])(hold_row)[(1,)](x, TAIL=64)
    return x

if __name__ == "__main__":
    print("the program's own output")
    x = torch.zeros(4096, device=sys.argv[1])
    broken[(1,)](x)
    if launch(x).any():
        sys.exit("a kernel was executed")
    for _ in range(3):
        kernel = hold_row[(1,)](x, HEAD=32, TAIL=32, large_grf=True)
    if (kernel.n_regs, kernel.metadata.shared) != (256, 0):
        sys.exit("the program was shown wrong figures")
"""


def report(*arguments, status=0, **variables):
    result = triton_grf("report", *QUICK, "--json", "-", *arguments, **variables)
    assert result.returncode == status, result.stderr
    document = json.loads(result.stdout)
    assert document["schema"] == 1
    return document["kernels"], result.stderr


def outcomes(rows):
    return [(row["device"], row["grf"], row["spill_bytes"]) for row in rows]


@pytest.mark.parametrize(
    ("device", "way"), [("xpu", ["prögram.py"]), ("cuda", ["--any-device", "-m", "prögram"])]
)
def test_a_programs_kernels_are_compiled_and_not_executed(tmp_path, device, way):
    folder = tmp_path / "my kernels"
    folder.mkdir()
    (folder / "prögram.py").write_text(PROGRAM)
    rows, screen = report(
        "--device", "B580", "--save", "out", *way, "--", device, status=1, cwd=folder
    )
    failed, *built = rows
    assert (failed["name"], failed["spill_bytes"]) == ("broken", None)
    assert "power of 2" in failed["error"].splitlines()[0]
    assert [(row["constants"], row["grf"]) for row in built] == [
        ("HEAD=64, TAIL=64", 128),
        ("HEAD=2048, TAIL=64", 256),
        ("HEAD=32, TAIL=32", 256),
    ]
    assert built[0]["specialization"] == "x: *fp32:16, HEAD=64, TAIL=64"
    for row in built:
        assert read_kernel_info(Path(row["binary"]).read_bytes()).grf == row["grf"]
        assert read_kernel(Path(row["spirv"]).read_bytes()).num_warps == row["num_warps"]
    assert "4 kernels:" in screen and "FAILED" in screen
    assert "own output" not in screen and "the program ended" not in screen
    assert screen.count("results are garbage") == 1


def test_a_program_that_fails_keeps_its_rows_and_shows_why(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import triton\nfrom support.samples import row_source\n"
        "triton.compile(row_source(256))\nraise KeyError('halfway')"
    )
    rows, screen = report("--device", "pvc", script, status=1)
    assert outcomes(rows) == [("pvc", 128, 0)]
    assert "KeyError: 'halfway'" in screen


def test_the_demo_shows_clean_rebuilt_and_still_spilling_kernels():
    rows, screen = report(
        "--device",
        "bmg",
        PROJECT / "examples/all_three.py",
        "--no-check",
        TRITON_INTEL_GRF_PREDICT=0,
    )
    for name in ("layer_norm_kernel", "matmul_kernel", "attention_kernel"):
        assert {row["grf"] for row in rows if row["name"] == name} == {128, 256}
    rebuilt = [row for row in rows if row["grf"] == 256]
    assert all(row["builds"][0]["spill_bytes"] > row["spill_bytes"] for row in rebuilt)
    assert {bool(row["spill_bytes"]) for row in rebuilt} == {False, True}
    assert f"{rebuilt[0]['builds'][0]['spill_bytes']:,} B" in screen


@pytest.mark.parametrize("name", ["k.ttir", "k.ttgir", "k.spv"])
def test_ir_files_saved_by_windows_and_spirv(tmp_path, name):
    kernel = compile_row(**SPILLS_WHEN_SMALL)
    files = {
        "k.ttir": ("\ufeff// größe\n" + kernel.asm["ttir"].replace("\n", "\r\n")).encode(),
        "k.ttgir": kernel.asm["ttgir"].encode(),
        "k.spv": row_spirv(**SPILLS_WHEN_SMALL),
    }
    (tmp_path / name).write_bytes(files[name])
    warps = ["--num-warps", 1] if name == "k.ttir" else []
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0}
    rows, _ = report("--device", "bmg", *warps, tmp_path / name, **ascii_locale)
    assert [(row["name"], row["num_warps"]) for row in rows] == [("hold_row", 1)]
    assert outcomes(rows) == [("bmg", 256, 0)]


def test_a_cache_folder_of_this_and_of_another_release(cold_cache, tmp_path):
    compile_row("bmg", **CLEAN), compile_row("pvc", **CLEAN)
    compile_row(**SPILLS_WHEN_LARGE, large_grf="fit")
    compile_row(**SPILLS_WHEN_SMALL), compile_row(block=64)
    by_age = sorted(cold_cache.glob("*/hold_row.json"), key=lambda path: path.stat().st_mtime_ns)
    foreign, damaged = by_age[-2:]
    foreign.write_text(json.dumps({**json.loads(foreign.read_text()), "triton_version": "9"}))
    foreign.with_suffix(".ttir").write_text("the IR of another release")
    damaged.write_text("{")
    rows, screen = report("--device", "pvc", cold_cache, TRITON_CACHE_DIR=tmp_path / "other")
    assert sorted((row["grf"], row["num_warps"]) for row in rows) == [(128, 4), (256, 1), (256, 2)]
    assert f"skipped {damaged}" in screen


def test_a_decision_log_is_shown_as_it_was_written(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_INTEL_GRF_LOG", str(tmp_path / "decisions"))
    compile_row("bmg", **SPILLS_WHEN_SMALL), compile_row("pvc", **CLEAN)
    no_compiler = {"TRITON_INTEL_GRF_OCLOC": "/no/ocloc"}
    rows, _ = report(tmp_path / "decisions", **no_compiler)
    assert outcomes(rows) == [("bmg", 256, 0), ("pvc", 128, 0)]
    assert report("--device", "Max 1550", tmp_path / "decisions", **no_compiler)[0] == rows[1:]


def test_a_cache_that_cannot_be_written_costs_no_row():
    rows, screen = report("--device", "bmg", TTIR, TRITON_CACHE_DIR="/dev/null/cache")
    assert outcomes(rows) == [("bmg", 128, 0)]
    assert "cannot write" in screen


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--device", "bmg,b999", "whole.spv"], "unknown device 'b999'"),
        (["--device", "", "whole.spv"], "unknown device ''"),
        (["whole.spv", "more"], "more is no option"),
        (["missing.py"], "missing.py does not exist"),
        (["cut.spv"], "truncated"),
        (["bad.ttir"], "bad.ttir:2:"),
        (["empty.ttir"], "no kernel"),
        (["wide.ttir"], "save the IR as UTF-8"),
        (["deep.ttir"], "nest deeper than the limit of 100"),
        (["whole.spv", "--jsn", "x"], "--jsn would go to the program"),
        (["bad.py"], "not a Python script"),
        (["nothing"], "holds no Triton kernel"),
        (["-m", "no_such_module"], "no module named"),
        (["-m", "json.nope"], "no module named"),
        (["-m", "__main__"], "no module named"),
        (["x" * 300], "too long"),
        (["--baseline", "old.json", "--json", "old.json", "whole.spv"], "is the baseline"),
        (["--policy", "alwys", "whole.spv"], "'alwys'"),
        (["--json", "whole.spv", "whole.spv"], "overwritten"),
        (["--save", "whole.spv/folder", "whole.spv"], "cannot create"),
        (["--baseline", "missing.json", "whole.spv"], "cannot read missing.json"),
        (
            ["--write-baseline", "old.json", "--baseline", "old.json", "whole.spv"],
            "is the baseline",
        ),
        (["--device", "bmg,sm_90", "-m", "json"], "sm_90 cannot be executed: add --no-execute"),
        ([], "give one INPUT"),
    ],
)
def test_bad_input_is_one_line_and_status_2(tmp_path, arguments, words):
    module = row_spirv(**CLEAN)
    files = {
        "whole.spv": module,
        "cut.spv": module[:-400],
        "bad.ttir": b"\n)(",
        "empty.ttir": b"",
        "wide.ttir": "module {}".encode("utf-16"),
        "deep.ttir": b"module {\n" * 5000 + b"}\n" * 5000,
        "bad.py": b"def",
    }
    for name, data in {**files, "old.json": b'{"kernels": []}'}.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "nothing").mkdir()
    result = triton_grf("report", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert words in line
    assert (tmp_path / "whole.spv").read_bytes() == module


def test_a_worker_that_dies_costs_one_row(tmp_path):
    """Reading a pipe blocks the worker, so the test knows which job it is killed in."""
    os.mkfifo(tmp_path / "stuck.spv")
    (tmp_path / "k.spv").write_bytes(row_spirv(**CLEAN))
    others = psutil.Process().children()

    def jobs():
        yield Job("stuck", "bmg", "spv", str(tmp_path / "stuck.spv"))
        with open(tmp_path / "stuck.spv", "wb"):
            (worker,) = [child for child in psutil.Process().children() if child not in others]
            worker.kill()
        yield Job("fine", "bmg", "spv", str(tmp_path / "k.spv"))

    stuck, fine = rows_from_a_worker(jobs(), AnalysisOptions())
    assert "SIGKILL" in stuck.error
    assert fine.grf == 128


def test_a_killed_report_leaves_no_process_and_the_old_output(tmp_path):
    script, old = tmp_path / "script.py", tmp_path / "old.json"
    script.write_text(
        "import os, time, triton\nfrom support.samples import row_source\n"
        "triton.compile(row_source(256))\nos.fork()\ntime.sleep(900)"
    )
    old.write_text("earlier")
    variables = environment(MARK=tmp_path, TMPDIR=tmp_path)
    with subprocess.Popen(
        command("report", *QUICK, "--json", old, script), env=variables, stderr=subprocess.PIPE
    ) as process:
        assert any(b"1 compiled in" in line for line in process.stderr)
        process.kill()
    eventually(lambda: not marked_processes(tmp_path), seconds=30)
    assert old.read_text() == "earlier"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_rows_so_far_and_the_earlier_report(tmp_path, number):
    script, named = tmp_path / "script.py", tmp_path / "r.json"
    script.write_text(
        "import time, triton\nfrom support.samples import row_source\n"
        "try:\n triton.compile(row_source(256))\n time.sleep(900)\n"
        "finally:\n open('tidied', 'w')"
    )
    named.write_text("earlier")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    words = command("report", *QUICK, "--device", "bmg", "--json", named, script)
    variables = environment(MARK=tmp_path, TMPDIR=tmp_path)
    with subprocess.Popen(words, env=variables, cwd=tmp_path, **pipes) as process:
        assert any("1 compiled in" in line for line in process.stderr)
        process.send_signal(number)
        table, _ = process.communicate()
    assert process.returncode == 128 + number and "hold_row" in table
    assert not list(tmp_path.glob("triton-grf-*"))
    # A shell's background job passes on that it ignores Ctrl-C.
    assert (tmp_path / "tidied").exists() or signal.getsignal(signal.SIGINT) == signal.SIG_IGN
    written = json.loads((tmp_path / "r.partial.json").read_text())
    assert written["incomplete"] and outcomes(written["kernels"]) == [("bmg", 128, 0)]
    assert named.read_text() == "earlier"
    eventually(lambda: not marked_processes(tmp_path), seconds=30)


def test_the_function_returns_typed_rows_and_leaves_this_process_as_it_was(tmp_path):
    script, before, seen = tmp_path / "script.py", dict(os.environ), []
    script.write_text(
        "import sys, triton\nfrom support.samples import row_source\n"
        "triton.compile(row_source(int(sys.argv[1])))\nsys.exit('halfway')"
    )
    with (
        mock.patch.dict(os.environ, environment()),
        pytest.raises(ProgramError) as failure,
        pytest.warns(UserWarning, match="results are garbage"),
    ):
        triton_grf_report(script, arguments=[256], devices="B580", policy="always", execute=False)
    [row] = failure.value.rows
    assert isinstance(row, Row) and (row.device, row.grf, row.builds[0].mode) == ("bmg", 256, 256)
    assert row.triton == triton.__version__ and "halfway" in str(failure.value)
    rows = triton_grf_report(TTIR, devices=["bmg", "pvc"], jobs=1, on_row=seen.append)
    assert [row.device for row in rows] == ["bmg", "pvc"] and seen == rows
    assert dict(os.environ) == before


@pytest.mark.parametrize(
    ("words", "program", "json_file"),
    [
        ("k.py --json r -x --size 8", "-x --size 8", "r"),
        ("--json=r k.py 8 -m slow", "8 -m slow", "r"),
        ("-m pytest --sweep --json=r -q -m slow", "-q -m slow", "r"),
        ("-m pytest --json r -- --json y", "--json y", "r"),
    ],
)
def test_the_programs_arguments_begin_at_the_first_foreign_word(words, program, json_file):
    with mock.patch.object(cli, "execute", return_value=0) as execute, mock.patch("signal.signal"):
        main(["report", *words.split()])
    [args] = execute.call_args.args
    arguments = cli.split_arguments(args, cli._add_options)[2]
    assert (arguments, args.json) == (program.split(), Path(json_file))


@pytest.mark.parametrize(
    "words",
    ["--fail-on", "--fail_on_spill", "-x --fail-on-spill", "8 --baseline=b", "--baselines b"],
)
def test_a_gates_option_never_goes_to_the_program_unnoticed(words, capsys):
    with mock.patch("signal.signal"):
        assert main(["report", "k.py", "--device", "bmg", *words.split()]) == 2
    assert "would go to the program" in capsys.readouterr().err


def test_configs_that_the_autotuner_skips_do_not_fail_the_report(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("""
import torch, triton, triton.language as tl

configs = [triton.Config({"N": n}, num_warps=w) for n, w in [(1, 4), (1, 64), (2, 4)]]

@triton.autotune(configs, key=[])
@triton.jit
def tuned(x, THING: tl.constexpr, N: tl.constexpr):
    tl.static_assert(N == 1)
    tl.store(x, N)

tuned[(1,)](torch.zeros(1, device="xpu"), THING=object())
""")
    rows, screen = report("--device", "bmg", "--fail-on-spill", script)
    assert "has 64 warps" in rows[1]["error"]
    assert "1 clean in the default mode, 2 skipped by the autotuner" in screen
    assert rows[0]["constants"] == "THING=<object object>, N=1"


def test_a_gate_with_nothing_to_check_fails(tmp_path):
    (tmp_path / "script.py").touch()
    assert "no kernel to check" in report("--fail-on-spill", tmp_path / "script.py", status=1)[1]


GATED = """
import triton, triton.language as tl

@triton.jit
def edited(x):
    offsets = tl.arange(0, 64)
    values = tl.load(x + offsets)
    tl.debug_barrier()
    tl.store(x + offsets, values + 1)

arguments = edited, dict(x="*fp32"), None, {(0,): [["tt.divisibility", 16]]}
triton.compile(triton.compiler.ASTSource(*arguments), options=dict(num_warps=1))
"""


def gate(folder, source, *options):
    (folder / "script.py").write_text(source)
    return triton_grf("report", "--device", "bmg", *QUICK, "script.py", *options, cwd=folder)


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    """A folder with the clean kernel's report, `r.json`, and its baseline, `b.json`."""
    folder = tmp_path_factory.mktemp("gated")
    output(gate(folder, GATED, "--fail-on-spill", "--json", "r.json", "--write-baseline", "b.json"))
    return folder


@pytest.fixture(scope="module")
def worsened(gated):
    """The gate's run on a spilling kernel, which leaves `now.json` and `summary.md`."""
    options = ("--baseline", "b.json", "--markdown", "summary.md", "--json", "now.json")
    return gate(gated, GATED.replace("64", "4096"), *options)


def test_a_written_baseline_has_no_path_or_time(gated):
    text = (gated / "b.json").read_text()
    assert str(gated) not in text and "second" not in text


def test_the_gate_passes_a_renamed_kernel(gated):
    renamed = GATED.replace("edited", "renamed").replace("values", "v")
    assert "(before: edited)" in output(gate(gated, renamed, "--baseline", "b.json"))


def test_the_gate_fails_a_worse_kernel_and_says_why(gated, worsened):
    assert worsened.returncode == 1
    for text in (worsened.stdout, (gated / "summary.md").read_text()):
        assert "edited on bmg" in text and "needs 256 GRF, was 128" in text


@pytest.mark.usefixtures("worsened")
def test_a_stored_report_fails_on_its_spill(gated):
    assert triton_grf("report", gated / "now.json", "--fail-on-spill").returncode == 1


@pytest.mark.usefixtures("worsened")
def test_a_stored_report_is_compared_with_another(gated):
    done = triton_grf("report", gated / "r.json", "--baseline", gated / "now.json")
    assert "No kernel is worse" in output(done)
