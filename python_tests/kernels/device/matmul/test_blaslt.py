"""Handles, the plan cache, algorithm lists and tuning."""

import dataclasses
import json
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import torch
import triton

from support.kernel_runs import recorded_launches
from support.matmul_cases import assert_matches, exact, plan_for, whole
from triton_grf_kernels import (
    BlasLt,
    Epilogue,
    GemmConfig,
    GroupedGemmConfig,
    MatrixLayout,
    matmul,
)
from triton_grf_kernels._launch import Launch
from triton_grf_kernels._matmul import plan as _plan
from triton_grf_kernels._tuning import file as _tuning_file
from triton_grf_kernels._tuning import timing


def config_of(m, n, k, dtype=torch.bfloat16, **fields):
    return GemmConfig(*(MatrixLayout(dtype, s) for s in ((m, k), (k, n), (m, n))), **fields)


def operands_of(config, device):
    return [whole(*x.shape, dtype=x.dtype, device=device) for x in (config.a, config.b, config.d)]


SKINNY = config_of(3, 21, 16400)
TINY = config_of(5, 6, 7)


def general_algorithms(plan):
    """These share one binary."""
    return [one for one in plan.algorithms() if one.name.startswith("general")]


@pytest.fixture
def clock(monkeypatch):
    """Replaces the timer: the third algorithm that is timed is the fastest."""
    timer = mock.Mock(side_effect=lambda *_: 1.0 if timer.call_count == 3 else 9.0)
    monkeypatch.setattr(timing, "time_us", timer)
    return timer


def test_a_device_has_one_handle(device):
    assert (
        BlasLt.get()
        is BlasLt.get(str(device).partition(":")[0])
        is BlasLt.get(torch.empty(0, device=device))
    )
    assert BlasLt.get().device == device
    assert BlasLt.get("meta").plan(TINY) is not BlasLt.get().plan(TINY)
    with pytest.raises(TypeError, match=r"BlasLt\.get"):
        BlasLt(device)


def test_configs_are_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        TINY.alpha = 2


def test_all_that_changes_the_result_is_in_the_key(blas):
    square = MatrixLayout(torch.float32, (8, 8))
    base = GemmConfig(square, square, square)
    changes = [
        {},
        {"alpha": 2},
        {"tf32": True},
        {"c": square, "beta": 1},
        {"c": square, "beta": 2},
        {"bias_dtype": torch.float16},
        {"a": MatrixLayout(torch.float32, (8, 8), (1, 8))},
        {"b": MatrixLayout(torch.float32, (8, 8), (9, 1))},
        {"d": MatrixLayout(torch.float16, (8, 8))},
    ]
    configs = [dataclasses.replace(base, **change) for change in changes]
    batch = MatrixLayout(torch.float32, (2, 8, 8))
    configs += [
        GemmConfig(batch, batch, batch),
        GroupedGemmConfig(batch, batch, batch, groups=2, ragged="batch"),
        GroupedGemmConfig(batch, batch, batch, groups=3, ragged="batch"),
    ]
    plans = {blas.plan(config, epilogue) for config in configs for epilogue in Epilogue}
    assert blas.cache_size == len(plans) == 12 * len(configs)


def test_equal_problems_share_a_plan(blas, device):
    a, b, d = operands_of(config_of(1, 6, 7), device)
    plan = blas.plan(config_of(1, 6, 7, alpha=1, tf32=True, bias_dtype=torch.bfloat16))
    assert plan_for(a.as_strided((1, 7), (99, 1)), b, d) is plan
    matmul(a, b)
    assert blas.cache_size == 1


def test_the_cache_is_bounded_and_can_be_cleared(blas, device):
    blas.cache_limit = 2
    first, second = blas.plan(TINY), blas.plan(TINY, Epilogue.RELU)
    blas.plan(TINY)
    blas.plan(TINY, Epilogue.GELU)
    assert blas.cache_size == 2
    assert blas.plan(TINY) is first
    assert blas.plan(TINY, Epilogue.RELU) is not second
    blas.cache_limit = 1
    assert blas.cache_size == 1
    blas.clear_cache()
    assert blas.cache_size == 0
    blas.cache_limit = 0
    a, b, d = operands_of(TINY, device)
    assert torch.equal(first.execute(a, b, d), matmul(a, b))
    assert blas.cache_size == 0
    with pytest.raises(ValueError, match="0 or more"):
        blas.cache_limit = -1


def test_a_repeated_call_counts_as_a_use_and_is_forgotten_with_its_plan(blas, device):
    blas.cache_limit = 2
    a, b, _ = operands_of(TINY, device)
    matmul(a, b)
    plan = blas.plan(TINY)
    blas.plan(TINY, Epilogue.RELU)
    matmul(a, b)
    blas.plan(TINY, Epilogue.GELU)
    assert blas.plan(TINY) is plan
    evicted = weakref.ref(plan)
    del plan
    blas.clear_cache()
    assert evicted() is None
    assert_matches(matmul(a, b), exact(a) @ exact(b))
    assert blas.cache_size == 1


def test_a_failed_creation_leaves_nothing(blas):
    operand = MatrixLayout(torch.float8_e4m3fn, (8, 8))
    config = GemmConfig(operand, operand, MatrixLayout(torch.float16, (8, 8)))
    with mock.patch.object(_plan, "fp8_dtypes", return_value=()):
        for _ in range(2):
            with pytest.raises(TypeError, match=r"has no torch\.float8_e4m3fn; use a wider dtype"):
                blas.plan(config)
    assert blas.cache_size == 0


def test_threads_get_one_plan(blas):
    start = threading.Barrier(8)

    def ask(_):
        start.wait()
        return [blas.plan(config_of(m, 64, 4096)) for m in range(1, 30)]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(ask, range(8)))
    finally:
        sys.setswitchinterval(interval)
    assert all(plans == answers[0] for plans in answers)
    assert blas.cache_size == 29


def test_two_threads_run_one_plan_with_different_algorithms(blas, device):
    plan = blas.plan(config_of(3, 21, 300))
    first, second = general_algorithms(plan)[:2]
    both_inside = threading.Barrier(2, timeout=120)
    launch, splits = Launch.__call__, {}

    def meet_then_launch(self, *leading):
        if threading.get_ident() not in splits:
            splits[threading.get_ident()] = self.fixed["splits"]
            both_inside.wait()
        launch(self, *leading)

    def run(algorithm):
        a, b, d = operands_of(plan.config, device)
        assert_matches(plan.execute(a, b, d, algorithm=algorithm), exact(a) @ exact(b))
        assert splits[threading.get_ident()] == algorithm._splits

    with mock.patch.object(Launch, "__call__", meet_then_launch), ThreadPoolExecutor(2) as pool:
        list(pool.map(run, (first, second)))
    assert len(set(splits.values())) == 2


def test_the_list_follows_its_limits_in_either_direction(blas):
    plan = blas.plan(SKINNY)
    with recorded_launches() as launches:
        everything = plan.algorithms(128, 2**30)
    assert not launches
    assert everything[0] == plan.default_algorithm
    assert len({one.name for one in everything}) == len(everything)
    for count, limit in [(1, 2**30), (4, 2**30), (4, 0), (4, 1100), (128, 1100), (128, 2**30)]:
        fitting = [one for one in everything if one.workspace_bytes <= limit]
        assert plan.algorithms(count, limit) == tuple(fitting[:count])
        assert plan.algorithms(count, limit) is plan.algorithms(count, limit)
    assert 0 < len(plan.algorithms(128, 0)) < len(plan.algorithms(128, 1100)) < len(everything)
    with pytest.raises(ValueError, match="max_count must be at least 1"):
        plan.algorithms(0)


def test_workspaces(blas, device):
    plan = blas.plan(SKINNY)
    a, b, d = operands_of(SKINNY, device)
    split = plan.default_algorithm
    short = torch.empty(split.workspace_bytes - 1, dtype=torch.uint8, device=device)
    with pytest.raises(ValueError, match=f"needs a workspace of {split.workspace_bytes} bytes"):
        plan.execute(a, b, d, algorithm=split, workspace=short)
    with recorded_launches() as launches:
        plan.execute(a, b, d, workspace=short)
    assert launches[0].fixed["splits"] < split._splits
    assert_matches(d, exact(a) @ exact(b))


def test_a_tile_that_does_not_fit_the_device_falls_back_to_the_next(blas, device):
    plan, launch = blas.plan(TINY), Launch.__call__
    a, b, d = operands_of(TINY, device)

    def refuse_specialised(self, *leading):
        if isinstance(self.fixed["flags"], triton.language.constexpr):
            raise triton.OutOfResources(2, 1, "shared memory")
        launch(self, *leading)

    with mock.patch.object(Launch, "__call__", refuse_specialised):
        plan.execute(a, b, d, algorithm=plan.algorithms()[-1])
    assert_matches(d, exact(a) @ exact(b))


def test_a_plan_runs_on_the_given_stream(blas, gpu):
    runtime, config = getattr(torch, gpu.type), config_of(512, 512, 512)
    plan, stream = blas.plan(config), runtime.Stream()
    a, b, d = operands_of(config, gpu)
    plan.execute(a, b, d)
    busy = torch.randn(8192, 8192, device=gpu)
    runtime.synchronize()
    with runtime.stream(stream):
        busy @ busy
        a.neg_()
    plan.execute(a, b, d, stream=stream)
    stream.synchronize()
    assert_matches(d, exact(a) @ exact(b))


def test_execute_checks_its_tensors_every_time(blas, device):
    plan = blas.plan(TINY, Epilogue.BIAS)
    good = dict(zip("abd", operands_of(TINY, device), strict=True), bias=whole(6, device=device))
    plan.execute(**good)
    for change, error, words in [
        ({"a": good["a"].float()}, TypeError, "a must be torch.bfloat16"),
        ({"a": good["a"][:4]}, ValueError, r"a must have shape \(5, 7\)"),
        ({"b": good["b"].T.contiguous().T}, ValueError, r"b has strides \(1, 7\)"),
        ({"b": good["b"].to("meta")}, ValueError, "b is on meta"),
        ({"bias": None}, ValueError, "needs bias"),
        ({"bias": whole(12, device=device)[::2]}, ValueError, "bias must be contiguous"),
        ({"aux": good["d"]}, ValueError, "takes no aux"),
        ({"bais": good["bias"]}, TypeError, "takes the tensors a, b, d, bias"),
        ({"d": good["b"][:5]}, ValueError, "must not share memory"),
        ({"algorithm": blas.plan(SKINNY).default_algorithm}, ValueError, "cannot run this plan"),
    ]:
        with recorded_launches() as launches, pytest.raises(error, match=words):
            plan.execute(**{**good, **change})
        assert not launches


def test_autograd_notices_an_overwritten_result(blas, device):
    a, b, d = operands_of(TINY, device)
    loss = (d * torch.ones_like(d, requires_grad=True)).sum()
    blas.plan(TINY).execute(a, b, d)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"d": MatrixLayout(torch.bfloat16, (6, 5))}, ValueError, r"d must have shape \(5, 6\)"),
        ({"d": MatrixLayout(torch.bfloat16, (5, 6), (5, 1))}, ValueError, "elements of d overlap"),
        ({"d": MatrixLayout(torch.bfloat16, (5, 6), (0, 1))}, ValueError, "elements of d overlap"),
        ({"a": torch.ones(5, 7)}, TypeError, "must be a MatrixLayout"),
        ({"beta": 1}, ValueError, "so c is needed"),
        ({"alpha": torch.ones(())}, TypeError, "must be a number"),
        ({"a_scale": "block"}, ValueError, "a_scale must be None or"),
    ],
)
def test_bad_configs(change, error, words):
    with pytest.raises(error, match=words):
        dataclasses.replace(TINY, **change)


@pytest.mark.parametrize("layout", [((4,),), ((4, 4), (1,)), ((4, -1),), ((4, 2**31),)])
def test_bad_layouts(layout):
    with pytest.raises(ValueError, match="sizes"):
        MatrixLayout(torch.float32, *layout)


def test_tuning_leaves_one_entry_and_does_not_write_the_operands(blas, device, tuning_file):
    a, b, c = operands_of(TINY, device)
    before = c.clone()
    best = plan_for(a, b, c, c=c, beta=1).tune(a, b, c=c, max_count=2)
    assert blas.cache_size == 1
    assert torch.equal(c, before)
    content = json.loads(tuning_file.read_text())
    (timings,) = content["results"].values()
    assert content["schema"] == 1 and len(timings) == 2
    assert timings[best.name] == min(timings.values()) > 0


def test_tuning_a_grouped_plan_leaves_one_entry(blas, device, clock):
    a, b, d = (whole(*shape, device=device) for shape in ((64, 9), (2, 9, 8), (64, 8)))
    sizes = torch.tensor([16, 48], dtype=torch.int32, device=device)
    plan = plan_for(a, b, d, groups=2)
    plan.tune(a, b, group_sizes=sizes)
    assert (blas.cache_size, clock.call_count) == (1, len(plan.algorithms()))


def test_tuning_is_remembered_and_only_new_candidates_are_timed(blas, device, clock):
    a, b, _ = operands_of(SKINNY, device)
    best = blas.plan(SKINNY).tune(a, b, max_count=4)
    assert best == blas.plan(SKINNY).algorithms()[2] == blas.plan(SKINNY).default_algorithm
    blas.clear_cache()
    assert blas.plan(SKINNY).default_algorithm == best
    assert blas.plan(SKINNY, Epilogue.RELU).default_algorithm != best
    assert blas.plan(SKINNY).tune(a, b, max_count=5) == best
    assert clock.call_count == 5
    assert blas.plan(SKINNY).tune(a, b, max_workspace_bytes=0).workspace_bytes == 0


def test_matmul_tunes_once(blas, device, clock):
    a, b, _ = operands_of(TINY, device)
    for _ in range(2):
        assert_matches(matmul(a, b, tune=True), exact(a) @ exact(b))
    assert (blas.cache_size, clock.call_count) == (1, len(blas.plan(TINY).algorithms()))


def test_another_process_reads_and_extends_the_file(blas, device, clock):
    best = blas.plan(SKINNY).tune(*operands_of(SKINNY, device)[:2])
    script = f"""
import torch
from triton_grf_kernels import BlasLt, GemmConfig, MatrixLayout
from triton_grf_kernels._tuning import file as _tuning_file
print(BlasLt.get().plan({SKINNY!r}).default_algorithm.name)
_tuning_file.save("theirs", {{"one": 1.5}})
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == best.name
    assert _tuning_file.load("theirs") == {"one": 1.5}
    assert best.name in _tuning_file.load(blas.plan(SKINNY)._tuning_key)


def test_tuning_works_with_nowhere_to_save(blas, device, clock, tuning_file, monkeypatch, caplog):
    tuning_file.touch()
    monkeypatch.setenv("TRITON_GRF_TUNING_FILE", str(tuning_file / "below-a-file.json"))
    plan = blas.plan(SKINNY)
    assert plan.tune(*operands_of(SKINNY, device)[:2]) == plan.algorithms()[2]
    assert "not saved" in caplog.text
