"""The search for advice, on real builds and through whole programs."""

import contextlib
import json
import pickle
import sys
import types
from dataclasses import replace

import pytest
import torch
import triton
import triton.language as tl

import triton_grf
from support import processes, spilling
from support.explained import job_for, plain_row
from triton_grf._compat.capture import calls, kernel_source
from triton_grf._compat.capture.calls import Call
from triton_grf._compat.capture.inductor import InductorLabels
from triton_grf._compat.offline.tunables import grf_mode_word
from triton_grf._core.devices import require_device
from triton_grf._report.build.changes import Change, Changes
from triton_grf._report.build.trials import Trials
from triton_grf._report.explain.advice import Search
from triton_grf._report.explain.paste import pasteable
from triton_grf._report.model.details import Advice
from triton_grf._report.model.job import AnalysisOptions
from triton_grf._report.pool import evaluate
from triton_grf._report.render import details_text, markdown, terminal
from triton_grf_passes import WarpDependence

PROGRAM = processes.TESTS / "support" / "advised.py"
LIMITS = torch.finfo(torch.half)
LARGE = f'grf_mode="{grf_mode_word(256)}"'


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """One run for all the tests that read it, as a program takes seconds to start."""
    path = tmp_path_factory.mktemp("advice") / "report.json"
    launches = ("tiled", "whole_row", "typed_stride", "tuned")
    options = ("--device", "B580", "--jobs", "1", "--json", path)
    text = processes.output(processes.triton_grf("report", *options, PROGRAM, *launches))
    return triton_grf.report(path), text


def named(report, name):
    return [row for row in report[0] if row.name == name]


def test_in_a_program_constants_are_tried_by_executing_and_configs_are_ranked(report):
    [tiled], [whole_row], [typed] = (
        named(report, n) for n in ("tiled", "whole_row", "typed_stride")
    )
    advice = tiled.explanation.advice
    assert (advice.constants, advice.spill_bytes) == ({"BLOCK": 2048}, 0)
    assert advice.executed and advice.grid_factors == [2, 1, 1]
    assert "compiling and executing: clean at BLOCK=2048" in report[1]
    assert f"inputs do\n    BLOCK=2048, {LARGE}  # multiply grid axis 0 by 2\n" in report[1]
    assert "inputs do. Use BLOCK=2048, grf" in "\n".join(markdown.lines(report[0], None))

    assert whole_row.explanation.advice is None
    assert "BLOCK=2048 would spill less, but then fails or gives other outputs" in report[1]

    [finding] = typed.findings
    assert finding.checked and finding.advice.startswith("remove `: tl.int64` from column_stride,")

    ranks = {
        row.constants.split(",")[0]: (row.rank.place, row.rank.of) for row in named(report, "tuned")
    }
    assert ranks == {"BLOCK=512": (1, 3), "BLOCK=32": (2, 3), "BLOCK=4096": (3, 3)}
    [spiller] = (row for row in named(report, "tuned") if row.spill_bytes)
    assert spiller.explanation.advice.executed and spiller.explanation.advice.grid_factors is None
    pasted = eval(details_text.paste_text(spiller))
    assert (pasted.kwargs["BLOCK"], pasted.kwargs["WAY"], pasted.num_warps) == (2048, "plain", 1)
    assert details_text.paste_text(spiller).endswith("# keep its pre_hook")
    assert "rank 1 of 3" in report[1] and "Ranks are estimates" in report[1]
    assert "\n".join(terminal.lines(report[0])).split() == report[1].split()


def with_source(job, source, folder):
    path = folder / "kernel.source"
    path.write_bytes(kernel_source.pickled(source, {}, None, is_template=False))
    saved = kernel_source.KernelSource.read(str(path))
    (folder / "again.ttir").write_text(saved.ttir(require_device("bmg"), job.options, {}))
    return replace(job, path=str(folder / "again.ttir"), source_path=str(path))


def test_a_constant_that_was_not_executed_says_what_to_check_and_the_budget_holds(tmp_path):
    job = job_for(spilling.count_warps, 4096, 1, tmp_path)
    job = with_source(job, spilling.source(spilling.count_warps, 4096), tmp_path)
    row = evaluate(job, AnalysisOptions(explain="spills"))
    assert details_text.advice_label(row) == "compiled, not executed"
    assert details_text.advice_text(row) == (
        "clean at BLOCK=2048 with 256 GRF; check that the grid follows BLOCK, and that the "
        "results are the same"
    )
    assert details_text.paste_text(row).endswith("# check the grid and the results")
    short = evaluate(job, AnalysisOptions(explain="spills", advice_builds=1)).explanation
    assert short.advice is None and "--advice-builds allows more" in short.notes[-1]
    with pytest.raises(triton_grf.InputError, match="advice_builds is 0"):
        triton_grf.report(spilling.__file__, advice_builds=0)


def test_a_source_that_gives_other_ir_is_not_used(tmp_path):
    job = job_for(spilling.hold, 64, 1, tmp_path)
    saved = with_source(job, spilling.source(spilling.hold, 128), tmp_path)
    assert Changes(saved).source is not None
    assert Changes(replace(saved, path=job.path)).source is None


def test_a_constant_that_a_heuristic_sets_is_not_the_callers_to_change():
    source, call = spilling.source(spilling.hold, 64), Call(spilling.hold, (), {})

    def constants(*args):
        return pickle.loads(kernel_source.pickled(source, {}, call, is_template=False)).constants()

    heuristics = types.SimpleNamespace(values={"BLOCK": len})
    assert constants() == {"BLOCK": 64}
    assert calls._run_noting_heuristics(constants, heuristics) == {}


def test_a_kernel_travels_with_only_what_it_names(monkeypatch):
    library = types.ModuleType("library")
    library.hold, library.unpicklable = spilling.hold, (each for each in ())
    block = tl.constexpr(64)

    @triton.jit
    def caller(x, n: tl.int32, LEAST: tl.constexpr = LIMITS.min):
        library.hold(x, n, block)

    source = triton.compiler.ASTSource(caller, {"x": "*fp32", "n": "i32", "LEAST": "constexpr"})
    pickled = kernel_source.pickled(source, {}, Call(caller, (None, 1), {}), is_template=False)
    monkeypatch.delitem(sys.modules, "support.spilling")
    saved = pickle.loads(pickled)
    assert saved.unit_arguments == {"n": ": tl.int32"}
    cells = dict(zip(caller.fn.__code__.co_freevars, saved.function.fn.__closure__, strict=True))
    travelled = cells["library"].cell_contents
    assert travelled.hold.src == spilling.hold.src and not hasattr(travelled, "unpicklable")
    assert vars(saved.function.__globals__["LIMITS"]) == {"min": -65504}
    assert cells["block"].cell_contents.value == 64


class Scripted(Changes):
    """Builds nothing: the spill is that of the first rule whose settings the change has."""

    def __init__(self, job, rules):
        super().__init__(job)
        self.rules = rules

    def compiled(self, change: Change):
        options = {"num_warps": 4, **change.options}
        spill = next(spill for needed, spill in self.rules if needed.items() <= options.items())
        grf = 128 if options.get("large_grf") == "never" else 256
        row = plain_row("k", spill, grf, num_warps=options["num_warps"])
        return contextlib.nullcontext((self.job, types.SimpleNamespace(row=row)))


@pytest.mark.parametrize(
    ("rules", "pasted"),
    [
        ([({"large_grf": "fit"}, 0), ({"num_warps": 16}, 9900)], 'large_grf="fit"'),
        ([({"large_grf": "fit"}, 0), ({"num_stages": 1}, 0)], f"{LARGE}, num_stages=1"),
        ([({"large_grf": "fit"}, 0), ({"num_stages": 1}, 64)], 'large_grf="fit"'),
        ([({"num_warps": 16}, 0), ({"num_warps": 8, "large_grf": "always"}, 0)], "num_warps=16"),
        ([({"num_warps": 8}, 5000), ({"num_warps": 16}, 9000)], f"{LARGE}, num_warps=8"),
        ([({"num_warps": 8}, 9900)], None),
    ],
    ids=["fit", "no-plugin", "whole-cure", "full-occupancy", "least-spill", "no-real-gain"],
)
def test_the_best_of_what_was_tried_is_advised(tmp_path, rules, pasted):
    job = job_for(spilling.loop_and_sum, 256, 4, tmp_path)
    changes = Scripted(job, [*rules, ({}, 10_000)])
    search = Search(plain_row("k", 10_000, 256), Trials(job, 4), changes, 20)
    advice, _ = list(search.improvements())[-1]
    assert (advice and advice.paste) == pasted


def test_more_warps_are_advised_with_a_condition_where_arguments_may_overlap(tmp_path):
    trials = Trials(job := job_for(spilling.loop_and_sum, 256, 4, tmp_path), 4)
    trials.dependence = WarpDependence("aliasing", "why")
    changes = Scripted(job, [({"num_warps": 8}, 0), ({}, 640)])
    advice, notes = list(Search(plain_row("k", 640, 256), trials, changes, 20).improvements())[-1]
    assert advice.num_warps == 8 and "no two arguments overlap" in notes[0]


def test_inductors_user_is_given_a_variable_or_kernel_options():
    def pasted(prefix, advice):
        labels = InductorLabels("inductor", "", None, None, options_prefix=prefix)
        return pasteable(advice, replace(plain_row("k"), inductor=labels), 16, None).paste

    fit = Advice(256, 16, None, 0, "fit")
    assert pasted(None, fit) == "TRITON_INTEL_LARGE_GRF=fit"
    smaller = Advice(256, 16, None, 0, constants={"BLOCK_M1": 32})
    options = json.loads(pasted("bwd_", smaller).removeprefix("kernel_options="))
    assert options == {"bwd_BLOCK_M1": 32, "bwd_num_warps": 16}
