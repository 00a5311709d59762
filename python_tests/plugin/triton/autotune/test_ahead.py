"""Work done ahead may only fill a cache whose key covers all its inputs."""

import collections
import functools
import os
import signal
import struct
import threading
import time

import pytest
import triton
import triton.language as tl
from triton._C import libtriton

import triton_grf
from support.null_driver import Pointer
from support.tuning import (
    ASSERTS,
    BROKEN,
    MEDIUM,
    SMALL,
    VARIABLE,
    Tuned,
    building_threads,  # noqa: F401
    logged_records,  # noqa: F401
    offline_xpu,  # noqa: F401
    row,
    three_free_cores,  # noqa: F401
)
from triton_grf._core import context
from triton_grf._native import builder, workers

PRECISION = "TRITON_F32_DEFAULT"
HELPER = "triton-grf compile"
needs_knobs = pytest.mark.skipif(not hasattr(triton, "knobs"), reason="this release has none")
state = threading.local()


def product(x):
    square = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(x + square, tl.dot(tl.load(x + square), tl.load(x + square)))


def call_once(call, quantiles):
    return call() or [1.0] * 3


def kernels_of(function):
    return list(function.device_caches[0][0].values())


@pytest.mark.parametrize("place", ["pre_hook", "heuristic", "do_bench", "pre_run_hook"])
def test_each_config_is_compiled_under_the_variables_of_its_own_launch(place, monkeypatch):
    monkeypatch.setenv(PRECISION, "tf32")
    wanted = iter(["tf32", "ieee", "tf32"])

    def hook(*_, **__):
        os.environ[PRECISION] = next(wanted, "tf32")

    kernel = function = triton.jit(product)
    options = {"do_bench": call_once}
    if place == "pre_hook":
        options["pre_hook"] = hook
    elif place == "heuristic":
        kernel = triton.heuristics({"num_ctas": lambda _: hook() or 1})(function)
    elif place == "do_bench":
        options["do_bench"] = lambda call, quantiles: hook() or call_once(call, quantiles)
    else:
        function.add_pre_run_hook(hook)
    configs = [triton.Config({}, num_warps=warps) for warps in (4, 8, 16)]
    triton.autotune(configs, key=[], **options)(kernel)[(1,)](Pointer())
    assert ["tf32" in each.asm["ttir"] for each in kernels_of(function)] == [True, False, True]


def test_nothing_compiled_ahead_outlives_a_search_that_raised(monkeypatch):
    tuned = Tuned([SMALL, MEDIUM, BROKEN])
    tuned.tuner.post_hook = lambda *_, **__: 1 / 0
    with pytest.raises(ZeroDivisionError):
        tuned()
    monkeypatch.setenv("TRITON_INTEL_LARGE_GRF", "always")
    kernel = tuned.tuner.fn[(1,)](Pointer(), **MEDIUM.all_kwargs())
    assert triton_grf.decision(kernel)["grf"] == 256
    assert tuned.tuner.fn.pre_run_hooks == []


@pytest.mark.parametrize("setting", ["all", "prune", "first"])
def test_hooks_run_on_the_programs_thread_and_no_more_often(setting, monkeypatch):
    def count(setting):
        monkeypatch.setenv(VARIABLE, setting)
        calls = collections.Counter()

        def hook(name, *_, **__):
            calls[name, threading.current_thread().name] += 1

        def noting(name):
            return functools.partial(hook, name)

        configs = [row(head, pre_hook=noting(head)) for head in (64, 128, 256)]
        wrap = triton.heuristics({"TAIL": lambda _: hook("heuristic") or 64})
        tuned = Tuned(configs, wrap, pre_hook=noting("pre"), post_hook=noting("post"))
        tuned.tuner.fn.fn.add_pre_run_hook(noting("run"))
        if knobs := getattr(triton, "knobs", None):
            monkeypatch.setattr(knobs.runtime, "jit_cache_hook", noting("cache"))
            monkeypatch.setattr(knobs.compilation, "listener", noting("listener"))
        else:
            monkeypatch.setattr(triton.JITFunction, "cache_hook", noting("cache"))
        tuned()
        # `first` has another winner, whose hook is the one that the real launch calls.
        calls[tuned.tuner.best_config.kwargs["HEAD"], "MainThread"] -= 1
        return calls

    ours, stock = count(setting), count("off")
    assert ours <= stock if setting == "first" else ours == stock


def test_the_front_end_runs_on_the_programs_thread(monkeypatch, threads):
    make_ir, front_ends = triton.compiler.ASTSource.make_ir, set()

    @functools.wraps(make_ir)
    def noting(*args):
        front_ends.add(threading.current_thread().name)
        return make_ir(*args)

    monkeypatch.setattr(triton.compiler.ASTSource, "make_ir", noting)
    Tuned([SMALL, MEDIUM, row(128)])()
    assert (front_ends, threads) == ({"MainThread"}, [HELPER] * 3)


@pytest.mark.skipif(not hasattr(triton, "constexpr_function"), reason="this release has none")
def test_state_that_no_key_of_tritons_covers_is_that_of_each_launch():
    @triton.constexpr_function
    def current():
        return __import__(__name__, fromlist=["state"]).state.value

    @triton.jit
    def store(x):
        tl.store(x, current())

    configs = [
        triton.Config({}, num_warps=n, pre_hook=lambda _, n=n: setattr(state, "value", 100.0 + n))
        for n in (1, 2, 4)
    ]
    triton.autotune(configs, key=[], do_bench=call_once)(store)[(1,)](Pointer())
    for kernel in kernels_of(store):
        stored = struct.pack("<f", 100.0 + kernel.metadata.num_warps)
        assert stored in kernel.asm["spv"]


@needs_knobs
def test_a_knob_that_is_not_in_the_environment_is_in_the_key(monkeypatch):
    monkeypatch.setattr(triton.knobs, "propagate_env", False)

    def with_lines(is_on):
        return lambda _: setattr(triton.knobs.compilation, "disable_line_info", not is_on)

    with triton.knobs.compilation.scope():
        tuned = Tuned([row(64, pre_hook=with_lines(False)), row(256, pre_hook=with_lines(True))])()
    assert ["DILocation" in k.asm["llir"] for k in kernels_of(tuned.tuner.fn)] == [False, True]


@needs_knobs
def test_a_stage_hook_sees_only_real_compiles(monkeypatch, threads):
    def hook(*given):
        return ("key", "hash") if not given else None

    monkeypatch.setattr(triton.knobs.runtime, "add_stages_inspection_hook", hook, raising=False)
    Tuned([SMALL, MEDIUM])()
    assert threads == ["MainThread"] * 2


def test_static_print_prints_once_and_in_order(capsys):
    @triton.jit
    def talk(x, N: tl.constexpr):
        tl.static_print(N)

    configs = [triton.Config({"N": n}) for n in (1, 3, 2)]
    triton.autotune(configs, key=[], do_bench=call_once)(talk)[(1,)](Pointer())
    assert capsys.readouterr().out.split() == ["1", "3", "2"]


def test_a_heuristic_that_the_configs_do_not_change_costs_no_thread(threads):
    configs = [triton.Config({"HEAD": 16 << n}, num_warps=1) for n in range(5)]
    Tuned(configs, triton.heuristics({"TAIL": lambda _: 64}))()
    assert threads == [HELPER] * 5


def test_wrong_guesses_take_only_the_cores_that_would_be_idle(threads):
    configs = [triton.Config({"HEAD": 16 << n}, num_warps=1) for n in range(4)]
    tuned = Tuned(configs, triton.heuristics({"TAIL": lambda given: given["HEAD"] // 2}))()
    assert [k.src.constants[(2,)] for k in kernels_of(tuned.tuner.fn.fn)] == [8, 16, 32, 64]
    assert len(threads) == 3 + 3 + 2 + 1


def test_prune_judges_a_config_by_its_real_arguments(monkeypatch):
    monkeypatch.setenv(VARIABLE, "prune")
    configs = [triton.Config({"TAIL": tail}, num_warps=1) for tail in (64, 1024, 128)]
    wrap = triton.heuristics({"HEAD": lambda given: 8192 if given["TAIL"] == 1024 else 64})
    assert Tuned(configs, wrap)().kept == [configs[0], configs[2]]
    by = {"early_config_prune": triton_grf.prune_spilling}
    monkeypatch.setenv(VARIABLE, "all")
    assert Tuned(configs, wrap, prune_configs_by=by)().kept == [configs[0], configs[2]]


def test_only_configs_that_tritons_cache_lacks_are_compiled(threads):
    Tuned([SMALL, MEDIUM])()
    threads.clear()
    Tuned([row(128), SMALL, ASSERTS, MEDIUM, row(32)])()
    assert threads == [HELPER] * 2


def test_a_build_that_fails_ahead_is_made_again_by_the_real_compile(monkeypatch, records):
    run = builder._run

    def short_of_memory(*arguments):
        is_ahead = threading.current_thread().name == HELPER
        return workers.Run("", failure="error -11") if is_ahead else run(*arguments)

    monkeypatch.setattr(builder, "_run", short_of_memory)
    assert Tuned([SMALL, MEDIUM])().kept == [SMALL, MEDIUM]
    assert [(record["grf"], len(record["builds"])) for record in records] == [(128, 1)] * 2


def test_the_record_has_the_time_of_a_build_made_ahead(records):
    Tuned([SMALL, MEDIUM])()
    assert all(r["build_seconds"] >= r["builds"][0]["seconds"] > 0 for r in records)


class PreemptedError(Exception):
    pass


@pytest.fixture
def preempt():
    """Returns a function that has a handler raise on the main thread."""

    def handler(number, frame):
        raise PreemptedError

    def send():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        time.sleep(0.05)

    usual = signal.signal(signal.SIGUSR1, handler)
    yield send
    signal.signal(signal.SIGUSR1, usual)
    for thread in threading.enumerate():
        if thread.name == HELPER:
            thread.join()


@pytest.mark.parametrize("setting", ["all", "prune", "first"])
@pytest.mark.parametrize("moment", ["front end", "stage"])
def test_a_signal_handlers_exception_reaches_the_program(setting, moment, preempt, monkeypatch):
    monkeypatch.setenv(VARIABLE, setting)
    generator = __import__("triton.compiler.code_generator", fromlist=["_"]).CodeGenerator
    owner, name = (generator, "visit_FunctionDef")
    if moment == "stage":
        owner, name = builder, "build"
    work, pending = getattr(owner, name), [preempt]

    def interrupted(*args, **kwargs):
        if (moment == "stage" or context.current().is_ahead) and pending:
            pending.pop()()
        return work(*args, **kwargs)

    monkeypatch.setattr(owner, name, interrupted)
    with pytest.raises(PreemptedError):
        Tuned([SMALL, MEDIUM])()


def test_a_config_that_was_compiled_ahead_is_not_lowered_again(monkeypatch):
    @triton.jit
    def total(x, n, BLOCK: tl.constexpr):
        sums = tl.zeros((BLOCK,), tl.float32)
        for start in range(0, n, BLOCK):
            sums += tl.load(x + start + tl.arange(0, BLOCK))
        tl.store(x, tl.sum(sums))

    lowered, translate = [], libtriton.intel.translate_to_spirv
    monkeypatch.setattr(
        libtriton.intel, "translate_to_spirv", lambda llir: lowered.append(llir) or translate(llir)
    )
    configs = [triton.Config({"BLOCK": block}) for block in (64, 128, 256)]
    triton.autotune(configs, key=[], do_bench=call_once)(total)[(1,)](Pointer(), 1024)
    assert len(lowered) == len(configs)
