"""Where, why and advice, on real builds."""

import json
import runpy
import shutil
import tempfile
from dataclasses import replace

import pytest
import triton

from support import processes, spilling
from support.explained import job_for, plain_row, rows_from_a_worker
from support.releases import shape_under_test
from support.spilling import line_of
from triton_grf._compat.capture.inductor import InductorLabels
from triton_grf._compat.triton import release
from triton_grf._core import devices
from triton_grf._core.record import Build
from triton_grf._report.build.trials import Trials
from triton_grf._report.explain import pressure
from triton_grf._report.explain import spills as explain
from triton_grf._report.explain.stock import stock_build
from triton_grf._report.model.details import StockBuild
from triton_grf._report.model.job import AnalysisOptions, Job
from triton_grf._report.pool import evaluate
from triton_grf._report.render import details_text, terminal

SPILLS, ALL = AnalysisOptions(explain="spills"), AnalysisOptions(explain="all")
COUNTS_ITS_WARPS = ("--", "count_warps:4096:1")
DETAILS = {"explanation", "pressure", "sweep"}


def details_of(row):
    return DETAILS & row.to_json().keys()


def lines_of(row):
    return {line.line: line for line in row.explanation.code.lines}


def test_lines_loops_tensors_and_advice(tmp_path):
    kernel = spilling.loop_and_sum
    job = job_for(kernel, 4096, 1, tmp_path)
    row = evaluate(job, SPILLS)
    code, lines = row.explanation.code, lines_of(row)
    assert (code.grf, code.spill_bytes) == (256, row.spill_bytes)
    loads, loop, sums, last = (
        line_of(kernel, comment) for comment in ("loads", "in the loop", "sums", "last")
    )
    assert lines[loads].spills > 0 == lines[loads].in_loops
    assert code.lines[0] is lines[loop] and lines[loop].in_loops > 0
    # The fills of `tl.sum` are at its call, not in Triton's library; none is at the last line.
    assert lines[sums].fills > 0 and last not in lines
    assert {line.file for line in lines.values()} == {spilling.__file__}
    assert sum(line.spills for line in lines.values()) == code.spills

    estimate = row.pressure
    largest = estimate.tensors[0]
    assert (largest.shape, largest.dtype, largest.bytes) == ([4096], "f32", 4 * 4096)
    assert max(estimate.registers) == estimate.peak_registers > 256

    change = row.explanation.advice
    advised = evaluate(replace(job, options=eval(f"dict({change.paste})")), SPILLS)
    assert (advised.grf, advised.spill_bytes) == (change.grf, 0)
    assert not details_of(advised)

    text = "\n".join(terminal.lines([row]))
    assert "in a loop  held = held * tl.load" in text and "Why, estimated:" in text
    assert f"compiling: clean at num_warps={change.num_warps} with 128 GRF\n    num_warps=" in text


def test_lines_are_found_in_a_file_whose_path_the_compiler_escapes(tmp_path):
    path = tmp_path / "é 数 it's?" / "kernels.py"
    path.parent.mkdir()
    shutil.copy(spilling.__file__, path)
    kernel = runpy.run_path(str(path))["hold"]
    lines = lines_of(evaluate(job_for(kernel, 2048, 1, tmp_path, large_grf="never"), SPILLS))
    assert {line.file for line in lines.values()} == {str(path)}
    assert "tl.load" in lines[line_of(spilling.hold, "loads")].text


def test_a_clean_large_build_is_explained_only_when_asked_and_in_the_small_mode(tmp_path):
    job = job_for(spilling.hold, 2048, 1, tmp_path)
    assert not details_of(evaluate(job, SPILLS))
    row = evaluate(job, ALL)
    assert (row.grf, row.spill_bytes, row.explanation.code.grf) == (256, 0, 128)
    assert lines_of(row)[line_of(spilling.hold, "loads")].spills > 0
    assert details_text.advice_text(row) == "clean at num_warps=2 with 128 GRF"


def test_a_kernel_whose_spill_fit_ended_is_explained_as_it_was_written(tmp_path):
    row = evaluate(job_for(spilling.hold, 4096, 1, tmp_path, large_grf="fit"), ALL)
    assert row.num_warps > 1
    assert row.pressure.tensors[0].bytes == 4 * 4096
    assert details_text.advice_text(row) == "clean at num_warps=4 with 128 GRF"


def test_the_policy_is_compared_with_the_installed_releases_own_rule(tmp_path):
    row = evaluate(job_for(spilling.hold, 2048, 1, tmp_path), SPILLS)
    last = list(terminal.lines([row]))[-1]
    assert (row.stock.builds, row.spill_bytes) == (2, 0)
    # 3.3 builds the large mode too, and then runs the small one.
    if triton.__version__.startswith("3.3"):
        assert row.stock.grf == 128 and "the policy ends the spills of 1 kernel" in last
    else:
        assert row.stock == StockBuild(256, 0, 2) and "spills" not in last
    unmeasured = replace(row, stock=None)
    assert "leaves out 1 kernel" in list(terminal.lines([row, unmeasured]))[-1]


def test_the_installed_releases_rule_is_read_from_its_source():
    rule, shape = release.stock_rule(), shape_under_test()
    assert (rule.threshold_bytes, rule.keeps_rebuild) == (
        shape.retry_above_bytes,
        shape.keeps_retry,
    )
    assert [rule.rebuild_grf(gpu) for gpu in ("bmg", "cri")] == [256, shape.retry_grf("cri")]
    assert rule.most_native_warps == shape.most_warps_to_retry_natively


@pytest.mark.parametrize(
    ("device", "warps", "inductor", "expected"),
    [
        ("bmg", 4, None, StockBuild(256, 32, 2)),
        ("cri", 4, None, StockBuild(512, 0, 2)),
        ("bmg", 64, InductorLabels("", "", None, None), StockBuild(128, 64, 1)),
    ],
)
def test_mains_rule_rebuilds_for_any_spill_in_the_largest_mode_that_launches(
    device, warps, inductor, expected, monkeypatch
):
    monkeypatch.setattr(release, "stock_rule", lambda: release.StockRule(0, True, ("cri",), 32))
    builds = [
        Build(mode, warps, grf=grf, spill_bytes=spill)
        for mode, grf, spill in (("default", 128, 64), (256, 256, 32), (512, 512, 0))
    ]
    row = replace(plain_row("k", device=device), builds=builds, inductor=inductor)
    trials = Trials(Job("k", device, "ttir", ""), warps)
    assert stock_build(row, trials, may_build=False) == expected


def test_a_kernel_held_small_is_advised_the_large_mode(tmp_path):
    row = evaluate(job_for(spilling.hold, 2048, 1, tmp_path, large_grf="never"), SPILLS)
    assert details_text.advice_text(row) == "clean with 256 GRF"
    assert details_text.paste_text(row).startswith("grf_mode=")


@pytest.mark.parametrize("kind", ["spv", "ttgir"])
def test_lowered_input_has_lines_and_keeps_its_warps(tmp_path, kind):
    row = evaluate(job_for(spilling.hold, 4096, 1, tmp_path, kind=kind), SPILLS)
    assert line_of(spilling.hold, "loads") in lines_of(row)
    assert bool(row.pressure) == (kind == "ttgir")
    assert row.explanation.advice is None
    assert "no other warp count was tried" in row.explanation.notes[0]


def test_extra_builds_leave_no_trace_and_awkward_paths_work(tmp_path, cold_cache, monkeypatch):
    job = job_for(spilling.hold, 4096, 1, tmp_path)
    awkward = tmp_path / "a b,ç'"
    awkward.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(awkward))
    monkeypatch.setenv("TRITON_INTEL_GRF_LOG", str(tmp_path / "log"))
    plain = evaluate(job, AnalysisOptions())
    cached = sorted(cold_cache.rglob("*"))
    row = evaluate(job, SPILLS)
    assert lines_of(row) and row.explanation.advice
    assert replace(row, **dict.fromkeys(DETAILS), stock=plain.stock) == replace(plain, cached=True)
    assert len(processes.log_records(tmp_path / "log")) == 2
    assert sorted(cold_cache.rglob("*")) == cached
    assert not list(awkward.rglob("*.asm"))


def test_a_failure_to_explain_is_a_note(tmp_path, monkeypatch):
    monkeypatch.setattr(explain, "explain", lambda *arguments: 1 / 0)
    row = evaluate(job_for(spilling.hold, 4096, 1, tmp_path), SPILLS)
    assert row.error is None and row.spill_bytes
    assert "ZeroDivisionError" in row.explanation.notes[0]


def test_a_crash_while_explaining_is_a_note(tmp_path, monkeypatch):
    job = job_for(spilling.hold, 4096, 1, tmp_path)
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nfrom triton_grf._report.explain import spills\n"
        "spills.explain = lambda *arguments: os.kill(os.getpid(), 9)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    [row] = rows_from_a_worker([job], SPILLS)
    assert row.error is None and row.spill_bytes
    assert "SIGKILL" in row.explanation.notes[0]


def test_a_long_kernels_curve_is_cut_down_and_keeps_its_peak(tmp_path, monkeypatch):
    monkeypatch.setattr(pressure, "MOST_POINTS", 3)
    job = job_for(spilling.loop_and_sum, 256, 1, tmp_path)
    estimate = evaluate(job, AnalysisOptions(pressure=True)).pressure
    assert len(estimate.registers) == len(estimate.lines) == 3
    assert max(estimate.registers) == estimate.peak_registers


def test_the_command_never_advises_warps_for_a_kernel_that_counts_them(tmp_path):
    script = tmp_path / "my kernels, né" / "script.py"
    script.parent.mkdir()
    shutil.copy(spilling.__file__, script)
    report = ("report", "--no-execute", "--device", "bmg", "--json", "r.json", script)
    text = processes.output(processes.triton_grf(*report, *COUNTS_ITS_WARPS, cwd=tmp_path))
    assert "Source: my kernels, né/script.py" in text and "held = tl.load(x + at)" in text
    assert "compiled, not executed: clean at BLOCK=2048 with" in text and "num_warps=2" not in text
    again = processes.triton_grf("report", "r.json", "--html", "r.html", cwd=tmp_path)
    assert processes.output(again) == text
    assert "def count_warps" in (tmp_path / "r.html").read_text()


def test_the_command_explains_nothing_when_told_not_to(tmp_path):
    report = ("report", "--no-execute", "--device", "bmg", "--json", "r.json", "--explain", "none")
    program = (spilling.__file__, *COUNTS_ITS_WARPS)
    processes.output(processes.triton_grf(*report, *program, cwd=tmp_path))
    [row] = json.loads((tmp_path / "r.json").read_text())["kernels"]
    assert row["spill_bytes"] and not DETAILS & row.keys()


def test_a_kernel_whose_warps_would_race_is_advised_fit_and_no_bare_count(tmp_path):
    row = evaluate(job_for(spilling.in_place, 4096, 1, tmp_path), replace(SPILLS, sweep=True))
    assert details_text.advice_text(row).startswith('clean with large_grf="fit", which gives it')
    assert {cell.num_warps for cell in row.sweep} == {1}


def test_a_kernel_that_overflows_scratch_gets_advice(tmp_path, monkeypatch):
    """With a smaller limit, as a kernel that overflows the real one takes minutes to build."""
    device = replace(devices.require_device("bmg"), scratch_bytes_per_thread=1024)
    monkeypatch.setitem(devices._BY_SPELLING, "bmg", device)
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    row = evaluate(job_for(spilling.hold, 4096, 1, tmp_path), SPILLS)
    assert "scratch" in row.error and row.pressure.peak_registers > 256
    assert details_text.advice_text(row).startswith("clean at num_warps=4 with 128 GRF")


def test_without_line_information_there_are_totals_and_a_note(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_DISABLE_LINE_INFO", "1")
    row = evaluate(job_for(spilling.hold, 4096, 1, tmp_path), SPILLS)
    assert list(lines_of(row)) == [None] and row.explanation.code.spills > 0
    assert "unset TRITON_DISABLE_LINE_INFO" in "\n".join(terminal.lines([row]))
