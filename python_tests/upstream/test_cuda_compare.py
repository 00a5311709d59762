"""`compare`'s timing on a real GPU. It uses only what every Triton driver has, so CUDA will do."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.processes import TESTS
from triton_grf._compare import render, runs
from triton_grf._compare.choice import PolicyRanking, Timings
from triton_grf._compare.summary import summarise
from triton_grf._compat.probe import records
from triton_grf._report.collect.program import Program

ELEMENTS = 2**26


@pytest.fixture(autouse=True)
def _cuda():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


def plan_of(part, folder, policies=("stock",)):
    program = Program([str(TESTS / "support/compared_on_gpu.py"), part, str(folder), str(ELEMENTS)])
    return runs.Experiment(program, list(policies))


def run_once(plan, policy, folder):
    run = runs.run_once(plan, policy, folder)
    assert run.status == 0, run.output
    return run


@pytest.mark.parametrize("part", ["jit", "inductor"])
def test_times_are_do_benchs_and_nothing_is_corrupted(tmp_path, part):
    run = run_once(plan_of(part, tmp_path), "stock", tmp_path / "run")
    found = json.loads((tmp_path / "found.json").read_text())
    print(run.machine, run.output, found)
    for key, case in run.cases.items():
        print(key, run.launches[key], case.time_us, case.build, case.remark)
    assert {count for ends in found.pop("increments") for count in ends} == {4}
    for name, expected_us in found.items():
        cases = {
            case.key.partition(" ")[0]: (case, run.launches[key])
            for key, case in run.cases.items()
            if name in case.name
        }
        assert (cases["tuning"][1], cases[""][1]) == (1, 3)
        case = cases[""][0]
        assert bool(case.remark) == (name == "through_table")
        assert case.time_us == pytest.approx(expected_us, rel=0.1)


def test_a_launch_into_a_graph_is_only_counted(tmp_path):
    run = run_once(plan_of("captured", tmp_path), "stock", tmp_path / "run")
    assert (run.cases, run.launches) == ({}, {("increment", ""): 1})


def test_equal_code_ties_and_slower_code_loses(tmp_path):
    plan = plan_of("by_policy", tmp_path, ["stock", "spill", "always"])
    with ThreadPoolExecutor(9) as pool:
        started = {
            policy: [
                pool.submit(run_once, plan, policy, tmp_path / f"{policy}{n}") for n in range(3)
            ]
            for policy in plan.policies
        }
    ended = {policy: [run.result() for run in its] for policy, its in started.items()}
    comparison = summarise(plan, runs.Results(ended, records.Store(tmp_path / "any")))
    print(render.terminal(comparison))
    for kernel in comparison.kernels:
        for row in kernel.cases:
            print(kernel.name, row.arguments, {p: r.times_us for p, r in row.policies.items()})
    assert [policy.outputs for policy in comparison.policies] == ["same"] * 3
    assert comparison.advice.value == "sines=always,spill"
    # By the times alone, without knowing that the builds are equal.
    (equal,) = (kernel for kernel in comparison.kernels if kernel.name == "increment")
    ranking = PolicyRanking({p: Timings(r.totals_us, p) for p, r in equal.policies.items()}, 2)
    assert not any(ranking.beats(one, other) for one in plan.policies for other in plan.policies)
