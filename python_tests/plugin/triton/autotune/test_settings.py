"""`TRITON_INTEL_GRF_AUTOTUNE` on the native path."""

import contextlib
import gc
import inspect
import json
import os
import weakref
from pathlib import Path

import pytest
import triton

import triton_grf
from support.null_driver import Pointer
from support.tuning import (
    ASSERTS,
    BROKEN,
    HEAVIER,
    HEAVY,
    MEDIUM,
    REBUILT,
    SMALL,
    SPILLER,
    VARIABLE,
    Tuned,
    building_threads,  # noqa: F401
    builds,
    drops,
    logged_records,  # noqa: F401
    offline_xpu,  # noqa: F401
    row,
    three_free_cores,  # noqa: F401
)
from triton_grf._compat.triton import release
from triton_grf._compat.triton.autotune import ahead
from triton_grf._core import settings
from triton_grf._report import store


def binaries(cache):
    files = [*cache.rglob("checked_row.spv"), *cache.rglob("checked_row.zebin")]
    return {path.relative_to(cache): path.read_bytes() for path in files}


def test_all_gives_what_one_at_a_time_gives(monkeypatch, tmp_path, records):
    configs = [SMALL, ASSERTS, row(64, num_stages=1), REBUILT, row(64, warps=2)]

    def tune(setting):
        monkeypatch.setenv(VARIABLE, setting)
        monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / setting))
        records.clear()
        tuned = Tuned(configs)()
        logged = sorted((r["reason"], r["cached"]) for r in records)
        return tuned.tuner.configs_timings, tuned.kernel.hash, binaries(tmp_path / setting), logged

    ours = tune("all")
    assert ours == tune("off")
    assert len(ours[3]) == 4


def test_all_is_the_default_and_has_ended_before_the_first_timing(threads):
    tuned, at_timing = Tuned([SMALL, MEDIUM, row(128)]), []
    tuned.tuner.post_hook = lambda *_, **__: at_timing.append(len(threads))
    tuned()
    assert set(at_timing) == {3}
    assert "triton-grf compile" in threads


def test_stock_is_left_alone(monkeypatch, threads):
    monkeypatch.setenv("TRITON_INTEL_LARGE_GRF", "stock")
    Tuned([SMALL, MEDIUM])()
    assert threads == ["MainThread"] * 2


def test_configs_with_the_same_ir_share_their_lowering_and_their_build(monkeypatch, threads):
    backend, lowered = release.intel_backend(), []
    make_llir = backend.make_llir

    def counting(*args):
        lowered.append(args)
        return make_llir(*args)

    monkeypatch.setattr(backend, "make_llir", staticmethod(counting))
    tuned = Tuned(row(64, num_stages=stages) for stages in (1, 2, 3))()
    assert (len(lowered), len(threads), len(tuned.timed)) == (1, 1, 3)
    assert tuned.kernel.metadata.num_stages == 3


def test_configs_that_differ_in_their_mode_share_no_binary(records):
    Tuned(triton_grf.with_grf_modes([SMALL]))()
    assert sorted(record["grf"] for record in records) == [128, 256]


@pytest.mark.parametrize("setting", ["all", "prune"])
def test_an_error_is_raised_where_triton_raises_it(setting, monkeypatch):
    monkeypatch.setenv(VARIABLE, setting)
    tuned = Tuned([SMALL, BROKEN, MEDIUM])
    with pytest.raises(triton.CompilationError):
        tuned()
    assert len(tuned.timed) == 1


def test_a_failure_that_only_a_thread_meets_costs_nothing(monkeypatch):
    monkeypatch.setattr(ahead.AheadCompile, "finish", lambda *arguments: 1 / 0)
    assert Tuned([SMALL, MEDIUM])().kept == [SMALL, MEDIUM]


def test_a_skipped_config_does_not_keep_the_arguments_alive():
    tuned, argument = Tuned([SMALL, ASSERTS]), Pointer()
    alive = weakref.ref(argument)
    gc.disable()
    try:
        tuned.tuner[(1,)](argument)
        tuned.timed.clear()
        del argument
        assert alive() is None
    finally:
        gc.enable()


def test_a_hook_that_sets_a_variable_has_its_config_compiled_under_it(monkeypatch):
    name = "TRITON_DISABLE_LINE_INFO"
    monkeypatch.setenv(name, "0")
    tuned = Tuned(
        row(head, pre_hook=lambda _, value=value: os.environ.update({name: value}))
        for head, value in ((64, "1"), (256, "0"))
    )()
    kernels = tuned.tuner.fn.device_caches[0][0].values()
    assert ["DILocation" in kernel.asm["llir"] for kernel in kernels] == [False, True]


def test_dumps_are_not_interleaved(monkeypatch, threads):
    monkeypatch.setenv("MLIR_ENABLE_DUMP", "another_kernel")
    Tuned([SMALL, MEDIUM])()
    assert threads == ["MainThread"] * 2


@pytest.mark.parametrize(
    ("typed", "setting"),
    [
        *((word, "off") for word in ("0", "False", "no", '"off"', " OFF\r")),
        *((word, "all") for word in ("1", "on", "True", "yes")),
        ("'first'", "first"),
    ],
)
def test_the_variable_as_it_is_typed(typed, setting, monkeypatch):
    monkeypatch.setenv(VARIABLE, typed)
    monkeypatch.delenv(settings.POLICY_VARIABLE, raising=False)
    assert settings.autotuning() == setting
    imported = []
    at_start_up = Path(triton_grf.__file__).parent.with_suffix(".pth").read_text()
    exec(at_start_up, {"__import__": imported.append})
    assert imported == ([] if setting == "off" else ["triton_grf"])


def test_a_passing_failure_changes_nothing_that_prune_drops(monkeypatch):
    monkeypatch.setenv(VARIABLE, "prune")
    finish, failures = ahead.AheadCompile.finish, [SystemError("a race")]

    def failing_once(*arguments):
        with contextlib.suppress(IndexError):
            raise failures.pop()
        return finish(*arguments)

    monkeypatch.setattr(ahead.AheadCompile, "finish", failing_once)
    light = [SMALL, MEDIUM, row(128)]
    assert Tuned([HEAVIER, row(16384), *light])().kept == light


def test_heuristics_and_the_programs_own_pruning_come_first(records):
    configs = [triton.Config({"HEAD": head}, num_warps=1) for head in (3, 64, 128)]
    wrap = triton.heuristics({"TAIL": lambda arguments: arguments["HEAD"] // 2})
    own = {"early_config_prune": lambda configs, named, **_: configs[1:]}
    assert Tuned(configs, wrap, prune_configs_by=own)().kept == configs[1:]
    assert [record["cached"] for record in records] == [False, False]


def test_prune_drops_before_building_where_it_is_sure(monkeypatch, records, tmp_path):
    monkeypatch.setenv(VARIABLE, " Prune ")
    monkeypatch.setenv("TRITON_INTEL_GRF_LOG", str(tmp_path / "log"))
    assert Tuned([HEAVIER, REBUILT, SPILLER, SMALL])().kept == [REBUILT, SMALL]
    reasons = drops(records)
    assert reasons[str(HEAVIER)].startswith("estimated to spill")
    assert reasons[str(SPILLER)].endswith("where another spills 0 B") and len(reasons) == 2
    logged = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert drops(logged) == reasons
    assert len(store.read(tmp_path / "log", pytest.fail).rows) == len(builds(records)) < 4


def test_prune_drops_by_measurement_with_no_estimate(monkeypatch, records):
    monkeypatch.setenv(VARIABLE, "prune")
    monkeypatch.setenv("TRITON_INTEL_GRF_PREDICT", "0")
    assert Tuned([SPILLER, SMALL])().kept == [SMALL]
    assert drops(records)[str(SPILLER)].startswith("spills ")


def test_a_warm_prune_lowers_nothing(monkeypatch, records):
    monkeypatch.setenv(VARIABLE, "prune")
    Tuned([HEAVIER, SMALL, MEDIUM])()
    monkeypatch.setattr(triton.compiler.ASTSource, "make_ir", lambda *_: pytest.fail("lowered"))
    assert Tuned([HEAVIER, SMALL, MEDIUM])().kept == [SMALL, MEDIUM]


def test_prune_keeps_the_least_of_those_that_all_spill(monkeypatch):
    monkeypatch.setenv(VARIABLE, "prune")
    tuned = Tuned([row(16384), ASSERTS, HEAVY])()
    assert tuned.kept == [HEAVY] and triton_grf.decision(tuned.kernel)["spill_bytes"] > 1024


def test_prune_leaves_a_config_that_fit_makes_clean(monkeypatch):
    monkeypatch.setenv(VARIABLE, "prune")
    assert Tuned([HEAVY, SMALL])(large_grf="fit").kept == [HEAVY, SMALL]


def test_the_pruning_function(records):
    by = {"early_config_prune": triton_grf.prune_spilling}
    assert Tuned([HEAVIER, SMALL, MEDIUM], prune_configs_by=by)().kept == [SMALL, MEDIUM]
    assert list(drops(records)) == [str(HEAVIER)] and len(records) == 3
    assert triton_grf.prune_spilling([HEAVIER, SMALL], {}) == [HEAVIER, SMALL]


def test_the_pruning_function_needs_no_keywords_passed_on():
    by = {"early_config_prune": lambda every, named, **_: triton_grf.prune_spilling(every, named)}
    assert Tuned([HEAVIER, SMALL, MEDIUM], prune_configs_by=by)().kept == [SMALL, MEDIUM]


def test_first_keeps_a_config_that_is_listed_twice(monkeypatch):
    monkeypatch.setenv(VARIABLE, "first")
    assert Tuned([BROKEN, SMALL, row(64), SMALL])().tuner.best_config == SMALL


def test_first_does_not_time_the_only_config_left(monkeypatch):
    monkeypatch.setenv(VARIABLE, "first")
    by = {"early_config_prune": lambda configs, named, **_: configs[1:]}
    assert Tuned([MEDIUM, SMALL], prune_configs_by=by)().timed == []


def test_first_takes_the_lightest_that_builds_and_times_nothing(monkeypatch, records):
    monkeypatch.setenv(VARIABLE, "first")
    tuned = Tuned([HEAVIER, BROKEN, MEDIUM, ASSERTS, SMALL])()
    assert (tuned.tuner.best_config, tuned.timed, len(builds(records))) == (SMALL, [], 1)
    assert drops(records)[str(BROKEN)].startswith("does not build: ")


def test_first_takes_a_spiller_if_nothing_else_builds(monkeypatch):
    monkeypatch.setenv(VARIABLE, "first")
    assert Tuned([BROKEN, HEAVIER, HEAVY])().tuner.best_config == HEAVY


def test_first_with_no_config_that_builds_raises_tritons_error(monkeypatch):
    monkeypatch.setenv(VARIABLE, "first")
    with pytest.raises(triton.CompilationError):
        Tuned([BROKEN, row(5)])()


@pytest.mark.skipif(
    "cache_results" not in inspect.signature(triton.autotune).parameters,
    reason="this release stores no timings",
)
def test_stored_timings_are_kept_apart_by_setting(monkeypatch, records):
    def tune(setting):
        monkeypatch.setenv(VARIABLE, setting)
        records.clear()
        tuned = Tuned([SMALL, MEDIUM], cache_results=True)
        return str(tuned().tuner.best_config), len(tuned.timed)

    assert tune("first") == (str(SMALL), 0)
    assert tune("all") == (str(MEDIUM), 2)
    assert tune("off") == tune("all") == (str(MEDIUM), 0)
    assert len(records) == 1
    assert tune("first") == (str(SMALL), 0)
    searches = []
    named = {"tuning_key": (), "configs": [SMALL], "bench_fn": lambda: searches.append(1)}
    Tuned([SMALL]).tuner.check_disk_cache(**named)
    assert searches == [1]
