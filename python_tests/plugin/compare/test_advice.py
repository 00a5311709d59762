"""The choice and its spelling, on injected timings."""

import json
import random
import shlex
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from triton_grf._compare import render
from triton_grf._compare.choice import PolicyRanking, Timings
from triton_grf._compare.globs import table_for
from triton_grf._compare.kernels import busy_seconds
from triton_grf._compare.runs import POLICIES, Experiment, Results
from triton_grf._compare.summary import summarise
from triton_grf._compat.probe.records import (
    Build,
    Case,
    Compile,
    Elements,
    Machine,
    Run,
    Sample,
    Store,
)
from triton_grf._core.policy import Policy, parse_policy, parse_table
from triton_grf._report.collect.program import Program

RUN_FACTORS = (1.0, 1.004, 0.997)


def run_of(policy, times_us, factor=1.0, launches=(), **details):
    """`times_us` is by name, or by name and case. Each policy has a build of its own."""
    run = Run(machine=Machine("Arc B580", "1.6.33578", "2.13.0", "3.8.0"))
    for case, time_us in times_us.items():
        name, key = case if isinstance(case, tuple) else (case, "case")
        build = Build(128, 4, 0, config=policy)
        run.cases[name, key] = Case(name, key, key, build, time_us=time_us * factor, **details)
        run.launches[name, key] = dict(launches).get(case, 1)
    return run


def runs_of(times_us, **details):
    return {
        policy: [run_of(policy, its, factor, **details) for factor in RUN_FACTORS]
        for policy, its in times_us.items()
    }


def compared(runs, store=None):
    return summarise(
        Experiment(Program(["a/model.py", "--token=x"]), list(runs)), Results(runs, store)
    )


def test_each_kernel_gets_the_policy_that_is_fastest_beyond_the_noise():
    spill = {"attn_fwd": 100, "attn_bwd": 300, "norm": 50, "add": 20}
    comparison = compared(
        runs_of(
            {
                "stock": {**spill, "norm": 80},
                "spill": spill,
                "fit": {**spill, "norm": 30, "add": 19.8},
                "always": {"attn_fwd": 70, "attn_bwd": 200, "norm": 40, "add": 25},
            }
        )
    )
    assert comparison.advice.value == "attn_*=always,norm=fit,spill"
    assert comparison.advice.total_us == 200 + 70 + 30 + 20
    *verdict, last = render.terminal(comparison).splitlines()[-3:]
    assert "1.56x stock" in " ".join(verdict)
    assert shlex.split(last) == ["TRITON_INTEL_LARGE_GRF=attn_*=always,norm=fit,spill"]
    stored = json.loads(render.json(comparison))
    assert (stored["schema"], stored["advice"]["value"]) == (1, comparison.advice.value)
    assert [kernel["advised"] for kernel in stored["kernels"]] == ["always"] * 2 + ["fit", "spill"]


def test_stock_is_advised_where_it_is_fastest():
    comparison = compared(runs_of({"stock": {"k1": 50, "k2": 9}, "spill": {"k1": 60, "k2": 9}}))
    assert comparison.advice.value == "k1=stock,spill"
    assert "No policy was faster than stock" in render.terminal(comparison)


@pytest.mark.parametrize(("launches", "value"), [(1, "k1=always,spill"), (1000, "spill")])
def test_the_cases_of_a_name_count_by_their_launches(launches, value):
    times_us = {
        "spill": {("k1", "prefill"): 1000, ("k1", "decode"): 10},
        "always": {("k1", "prefill"): 500, ("k1", "decode"): 12},
    }
    runs = runs_of(times_us, launches={("k1", "decode"): launches})
    assert compared(runs).advice.value == value


def test_a_policy_that_lacks_a_case_does_not_win_by_it():
    runs = runs_of({"spill": {("k1", "a"): 50, ("k1", "b"): 50}, "always": {("k1", "a"): 50}})
    comparison = compared(runs)
    assert (comparison.advice.value, comparison.policies[1].total_us) == ("spill", None)
    assert "k1: not measured alike" in comparison.notes[-1]


def test_a_glob_spares_kernels_that_were_only_compiled():
    runs = runs_of({"spill": {"mm_a": 50, "mm_b": 50}, "always": {"mm_a": 9, "mm_b": 9}})
    assert compared(runs).advice.value == "mm_*=always,spill"
    runs["spill"][0].compiles.append(Compile("mm_c", 0, 1))
    assert compared(runs).advice.value == "mm_a=always,mm_b=always,spill"


def test_a_whole_value_is_compared_like_a_policy():
    times_us = {"stock": {"a1": 50, "b1": 50}, "a*=256,fit": {"a1": 9, "b1": 9}}
    assert compared(runs_of(times_us)).advice.value == "a1=always,b1=fit,stock"


def test_a_policy_that_fails_once_is_not_advised():
    runs = runs_of({"spill": {"k1": 50}, "fit": {"k1": 40}, "always": {"k1": 9}})
    runs["always"][-1].status = 139
    comparison = compared(runs)
    assert comparison.advice.value == "k1=fit,spill"
    assert "FAILED, status 139" in render.terminal(comparison)


def test_another_policy_is_the_reference_if_stock_fails():
    runs = runs_of({"stock": {}, "spill": {"k1": 50}, "always": {"k1": 9}})
    runs["stock"] = [Run(status=1)]
    comparison = compared(runs)
    assert (comparison.reference, comparison.advice.value) == ("spill", "k1=always,spill")


def test_a_policy_with_wrong_outputs_is_advised_for_no_kernel(tmp_path):
    store = Store(tmp_path / "run")
    right, wrong = (
        [Sample("int8", Elements(store.put(v), store.put(b"\1")), 0)] for v in (b"\5", b"\7")
    )
    slow, fast = {"k1": 50, "k2": 50}, {"k1": 9, "k2": 9}
    runs = runs_of({"stock": slow, "spill": fast, "fit": {"k1": 30, "k2": 50}}, outputs=right)
    runs["spill"][1].cases["k2", "case"].outputs = wrong
    comparison = compared(runs, store)
    assert comparison.advice.value == "k1=fit,stock"
    assert "Outputs under spill differ from those under stock, first in k2" in comparison.notes[0]


def test_one_run_gives_no_advice():
    runs = {policy: [run_of(policy, {"k1": us})] for policy, us in (("spill", 50), ("fit", 9))}
    assert compared(runs).advice is None


@pytest.mark.parametrize(
    ("spill", "always", "same_build", "winner"),
    [
        ([100, 101, 102], [90, 91, 92], False, "always"),
        ([100, 101, 102], [90, 91, 92], True, "spill"),
        ([100, 100, 100], [99, 99, 99], False, "spill"),
        ([100, 110, 120], [80, 90, 95], False, "spill"),
        ([100, 101, 102], [60, 61, 100], False, "spill"),
        ([2.0, 2.0, 2.0], [1.9, 1.9, 1.9], False, "spill"),
        ([0, 0, 0], [0, 0, 0], False, "spill"),
    ],
)
def test_what_counts_as_a_gain(spill, always, same_build, winner):
    timings = {"spill": Timings(spill, True), "always": Timings(always, same_build)}
    assert PolicyRanking(timings, 1).winner("spill") == winner


@pytest.mark.parametrize("noise", [0.005, 0.02, 0.05])
def test_noise_seldom_wins_and_a_gain_nearly_always_does(noise):
    chance = random.Random(0)

    def winner(gain):
        means_us = dict.fromkeys(POLICIES, 100) | {"always": 100 * (1 - gain)}
        timings = {
            policy: Timings([us * chance.gauss(1, noise) for _ in range(3)], policy)
            for policy, us in means_us.items()
        }
        return PolicyRanking(timings, 1).winner("spill")

    assert Counter(winner(0) for _ in range(1000))["spill"] >= 985
    assert Counter(winner(0.02 + 6 * noise) for _ in range(1000))["always"] >= 970


@given(st.lists(st.lists(st.floats(1, 1000), min_size=2, max_size=4), min_size=2, max_size=6))
def test_a_winner_is_faster_in_every_run_and_is_never_beaten(totals_us):
    timings = {policy: Timings(us, policy) for policy, us in zip(POLICIES, totals_us, strict=False)}
    ranking = PolicyRanking(timings, 1)
    winner = ranking.winner("spill")
    assert winner == "spill" or max(timings[winner].totals_us) < min(timings["spill"].totals_us)
    assert not any(ranking.beats(policy, winner) for policy in timings)


WORDS = st.sampled_from(["a", "ab", "_", "0", "1", "kernel", "spill", "Fit", "[", "]", "*", "é"])
NAMES = st.lists(WORDS, min_size=1, max_size=5).map("".join)


@given(st.dictionaries(NAMES, st.sampled_from(POLICIES).map(parse_policy), max_size=12))
def test_the_value_selects_exactly_the_intended_kernels(choices):
    table = parse_table(str(table_for(choices, Policy())))
    assert {name: table.for_kernel(name) for name in choices} == choices
    assert (table.default, table.warnings()) == (Policy(), [])


def test_a_name_that_the_syntax_cannot_hold_takes_no_other_with_it():
    always = Policy("always")
    assert str(table_for({"f(a, b=1)": always}, Policy())) == "f(a??b?1)=always,spill"
    assert str(table_for({"a b": always, "a_b": Policy()}, Policy())) == "spill"


def test_markdown_names_the_machine_keeps_text_as_text_and_fits_a_comment():
    times_us = {"<b>|@me": 500} | {f"{'long_' * 20}{number}": 50 for number in range(400)}
    text = render.markdown(compared(runs_of({"stock": times_us, "spill": times_us})))
    for fact in ("model.py", "GPU: Arc B580", "driver: 1.6.33578", "Triton: 3.8.0", "torch: 2.13"):
        assert fact in text
    assert r"| \<b\>\|\@me |" in text and "token" not in text
    assert len(text) < 65536 and "more did not fit" in text
    assert text.endswith("\n\n    TRITON_INTEL_LARGE_GRF=spill\n")


@pytest.mark.parametrize("columns", [80, 120])
def test_the_tables_fit_a_terminal_and_lose_nothing(monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    name, policy = "triton_red_fused_" + "native_layer_norm_" * 9, "attn_*=always," * 8 + "fit"
    runs = runs_of({"stock": {name: 12345.6, "k": 5}, policy: {name: 999.9, "k": 5}})
    for number, run in enumerate(runs[policy]):
        run.cases[name, "case"].build = Build(256, 32, 123456 + number)
    *lines, assignment = render.terminal(compared(runs)).splitlines()
    assert max(map(len, lines)) <= columns and assignment.startswith("TRITON_INTEL_LARGE_GRF=")
    assert name in "".join(lines) and "advised, beats stock" in "".join(lines)
    [line] = [line for line in lines if "256 / 123,456 B / 32 (+2)" in line]
    assert "999.9 us" in line and "12.35x" in line


def test_compiles_at_the_same_time_count_once():
    assert busy_seconds(Compile("k", *span) for span in [(5, 6), (0, 3), (1, 2), (2, 4)]) == 5
