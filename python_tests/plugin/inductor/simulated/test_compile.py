"""The policy under `torch.compile`. These run under `triton-grf run`, from empty caches."""

import json
import pickle
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch._dynamo.utils import counters
from torch._inductor import async_compile, codecache, config, utils
from torch._inductor.runtime import benchmarking

from triton_grf._compat.inductor import workers as inductor_workers
from triton_grf._native import zebin

POLICY = "TRITON_INTEL_LARGE_GRF"


@pytest.fixture
def decisions(monkeypatch, tmp_path):
    """Returns what has been logged since it was last called."""
    log = tmp_path / "log.jsonl"
    monkeypatch.setenv("TRITON_INTEL_GRF_LOG", str(log))

    def take():
        lines = log.read_text().splitlines() if log.exists() else []
        log.write_text("")
        return [json.loads(line) for line in lines]

    return take


def compile_afresh(function, **options):
    """As a new process would, with only the caches on disk."""
    torch._dynamo.reset()
    utils.clear_caches()
    counters.clear()
    return torch.compile(function, fullgraph=True, **options)


def graph_cache_hits():
    return counters["inductor"]["fxgraph_cache_hit"], counters["aot_autograd"]["autograd_cache_hit"]


def test_caches_follow_the_policy(monkeypatch, decisions):
    x = torch.arange(4096.0, device="xpu")

    def run(policy):
        monkeypatch.setenv(POLICY, policy)
        assert torch.equal(compile_afresh(lambda x: x * 3 + 1)(x), x * 3 + 1)
        return graph_cache_hits(), [decision["grf"] for decision in decisions()]

    # Only a hit in the autotune cache leaves one config of the three to load.
    assert run("never") == ((0, 0), [128] * 3)
    assert run("always") == ((0, 0), [256] * 3)
    assert run("never") == ((1, 1), [128])
    assert run(" ON ") == ((1, 1), [256])
    assert torch.compiler.config.cache_key_tag == ""
    with torch.compiler.config.patch(cache_key_tag="the user's"):
        assert run("always") == ((0, 0), [256] * 3)


def test_a_kernel_still_in_memory_is_not_reused_under_another_policy(monkeypatch, decisions):
    for policy, grf in (("never", 128), ("always", 256)):
        monkeypatch.setenv(POLICY, policy)
        torch._dynamo.reset()
        torch.compile(lambda x: x - 5)(torch.ones(8, device="xpu"))
        assert {decision["grf"] for decision in decisions()} == {grf}


@pytest.mark.parametrize("start", ["subprocess", "fork", "spawn"])
def test_workers_that_started_under_another_policy(start, monkeypatch, decisions):
    with config.patch(compile_threads=2, worker_start_method=start):
        try:
            with monkeypatch.context() as bare:
                bare.delenv(POLICY)
                async_compile.AsyncCompile.wait_pool_ready()
            monkeypatch.setenv(POLICY, "triton_poi_*=always,never")
            monkeypatch.setattr(triton, "compile", lambda *_, **__: pytest.fail("in the parent"))
            x, shift = torch.arange(4096.0, device="xpu"), len(start)
            assert torch.equal(compile_afresh(lambda x: x + shift)(x), x + shift)
        finally:
            async_compile.shutdown_compile_workers()
    assert [(decision["grf"], decision["cached"]) for decision in decisions()] == [(256, False)] * 3


class StaticLauncher:
    """The C++ half of the static launcher, which only torch's XPU build has."""

    def __init__(self):
        self.launches = []

    def _load_kernel(self, path, name, shared, device):
        facts = zebin.read_kernel_info(Path(path).read_bytes(), name)
        return facts, 0, facts.spill_bytes

    def _launch_kernel(self, facts, x, y, z, num_warps, *rest):
        self.launches.append((facts.grf, num_warps, facts.spill_bytes))


def test_static_launcher(monkeypatch, decisions):
    from torch._inductor.runtime import static_triton_launcher, triton_heuristics

    launcher, registers = StaticLauncher(), []
    monkeypatch.setattr(torch._C, "_StaticXpuLauncher", launcher, raising=False)
    if not hasattr(triton.backends.backends["intel"].compiler, "make_zebin"):
        monkeypatch.setitem(triton_heuristics.GPU_KERNEL_BIN_EXTS, "xpu", ".spv")
    monkeypatch.setattr(benchmarking.benchmarker, "benchmark", lambda fn, **_: fn() or 1.0)
    static = static_triton_launcher.StaticallyLaunchedXpuKernel
    run = static.run
    monkeypatch.setattr(static, "run", lambda k, *a: (registers.append(k.n_regs), run(k, *a))[1])
    monkeypatch.setenv(POLICY, "fit")

    def normalise(x):
        return F.layer_norm(x[0], [128]) * x[1] + F.layer_norm(x[1], [128]) * x[2].softmax(-1)

    x = torch.ones(3, 128, 128, device="xpu")
    with config.patch(use_static_cuda_launcher=True, strict_static_cuda_launcher=True):
        compile_afresh(normalise)(x)
        built = decisions()
        kept = {(d["grf"], d["num_warps"], d["spill_bytes"]) for d in built}
        assert set(launcher.launches) == kept
        assert any(d["num_warps"] > d["builds"][0]["num_warps"] for d in built)
        assert registers == [grf for grf, _, _ in launcher.launches]

        monkeypatch.setattr(triton, "compile", lambda *_, **__: pytest.fail("compiled again"))
        compile_afresh(normalise)(x)
    assert graph_cache_hits() == (1, 1)
    restored = decisions()
    assert restored and all({**decision, "cached": False} in built for decision in restored)
    assert all(decision["cached"] for decision in restored)


@triton.jit
def accumulate(source, target, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + offsets, tl.load(target + offsets) + tl.load(source + offsets))


def launching(kernel, **keywords):
    def function(x):
        y = torch.ones_like(x)
        kernel[lambda meta: (64 // meta["BLOCK"],)](x, y, **keywords)
        return y

    return function


def tuned(*keywords):
    configs = [triton.Config(each) for each in keywords]
    return triton.autotune(configs, key=[], restore_value=["target"])(accumulate)


MIXED = tuned({"BLOCK": 16, "grf_mode": "large"}, {"BLOCK": 32, "large_grf": False}, {"BLOCK": 64})
OPTIONS = {
    "launch": (launching(accumulate, BLOCK=64, large_grf=True, num_warps=2), ["always"]),
    "launch-grf_mode": (launching(accumulate, BLOCK=64, grf_mode="256"), ["always"]),
    "launch-policy": (launching(accumulate, BLOCK=64, large_grf="spill:1k"), ["spill:1024"]),
    "launch-over-configs": (
        launching(tuned({"BLOCK": 16}, {"BLOCK": 32}), large_grf=True),
        ["always", "always"],
    ),
    "configs": (launching(MIXED), ["always", "never", "spill"]),
    "first-config": (launching(tuned({"BLOCK": 64, "large_grf": "never"})), ["never"]),
}


def assert_accumulates(function, caplog):
    x = torch.arange(64.0, device="xpu")
    assert function(x).tolist() == list(range(1, 65))
    # Dynamo logs when it cannot read a kernel, and then takes every argument as written to.
    assert "identify_" not in caplog.text


@pytest.mark.parametrize("case", OPTIONS)
def test_options_of_a_users_kernel(case, decisions, caplog):
    function, policies = OPTIONS[case]
    assert_accumulates(compile_afresh(function), caplog)
    logged = [decision for decision in decisions() if decision["name"].startswith("accumulate")]
    logged.sort(key=lambda decision: decision["policy"])
    assert [decision["policy"] for decision in logged] == policies
    assert [decision["grf"] for decision in logged] == [
        256 if policy == "always" else 128 for policy in policies
    ]


def test_options_under_a_backend_other_than_inductor(caplog):
    assert_accumulates(compile_afresh(launching(MIXED), backend="aot_eager"), caplog)


def test_options_inside_a_triton_op(decisions, caplog):
    @torch.library.triton_op("cases::plus_one", mutates_args=())
    def plus_one(x: torch.Tensor) -> torch.Tensor:
        y = torch.ones_like(x)
        torch.library.wrap_triton(accumulate)[(8,)](x, y, BLOCK=8, large_grf="always")
        return y

    assert_accumulates(compile_afresh(lambda x: plus_one(x)), caplog)
    assert [d["grf"] for d in decisions() if d["name"].startswith("accumulate")] == [256]


def test_a_parameter_of_the_same_name_is_not_an_option(decisions, caplog):
    @triton.jit
    def own_parameter(source, target, BLOCK: tl.constexpr, large_grf: tl.constexpr):
        offsets = tl.arange(0, BLOCK)
        tl.store(target + offsets, tl.load(source + offsets) + large_grf)

    assert_accumulates(compile_afresh(launching(own_parameter, BLOCK=64, large_grf=1)), caplog)
    assert {decision["policy"] for decision in decisions()} == {"spill"}


def test_a_worker_builds_under_the_parents_compiler_variables(monkeypatch, decisions):
    with config.patch(compile_threads=2):
        try:
            async_compile.AsyncCompile.wait_pool_ready()
            monkeypatch.setattr(triton, "compile", lambda *_, **__: pytest.fail("in the parent"))
            monkeypatch.setenv("IGC_TotalGRFNum", "256")
            compile_afresh(lambda x: x - 7)(torch.ones(8, device="xpu"))
        finally:
            async_compile.shutdown_compile_workers()
    assert {decision["grf"] for decision in decisions()} == {256}


def test_a_bad_option_is_named():
    with pytest.raises(Exception, match="large_grf: unknown policy 'huge'"):
        compile_afresh(launching(accumulate, BLOCK=64, large_grf="huge"))(
            torch.ones(64, device="xpu")
        )


def test_keys_and_jobs_are_stock_where_the_plugin_builds_nothing(monkeypatch):
    def as_inductor_sees_it():
        details = codecache.FxGraphHashDetails(None, [], {}, [])
        job = pickle.dumps(async_compile._worker_compile_triton)
        kernel_key = torch.utils._triton.triton_hash_with_backend()
        return hasattr(details, "triton_grf"), b"triton_grf" in job, kernel_key

    graphs_are_keyed, jobs_carry_plugin, key_with_plugin = as_inductor_sees_it()
    assert graphs_are_keyed and jobs_carry_plugin
    monkeypatch.delenv("_TRITON_GRF_OFFLINE")
    monkeypatch.setattr(torch.xpu, "is_available", lambda: False)
    *without_xpu, stock_key = as_inductor_sees_it()
    assert without_xpu == [False, False] and stock_key != key_with_plugin

    monkeypatch.setattr(inductor_workers, "compiles_for_xpu", lambda: True)
    monkeypatch.setenv(POLICY, "stock")
    assert as_inductor_sees_it() == (False, True, stock_key)


@triton.jit
def _add_one(x, y, N: tl.constexpr):
    tl.store(y + tl.arange(0, N), tl.load(x + tl.arange(0, N)) + 1)


def test_passes_are_skipped_by_the_variable_and_by_the_option(monkeypatch, decisions):
    def step(x):
        _add_one[(1,)](x, y := torch.empty_like(x), 64, skip_passes="prefetch")
        return y * 5

    x = torch.ones(64, device="xpu")
    for skipped in ([], ["combine"]):
        monkeypatch.setenv("TRITON_INTEL_GRF_SKIP_PASSES", "triton_poi_*=combine" * len(skipped))
        assert torch.equal(compile_afresh(step)(x), x * 10)
        by_origin = {each["name"][:4]: each["skipped_passes"] for each in decisions()}
        assert by_origin == {"_add": ["prefetch"], "trit": skipped}
