"""`TRITON_INTEL_GRF_AUTOTUNE` for a user's kernel, eagerly and under `torch.compile`."""

import pytest
import torch
import triton
from torch._inductor import config, utils

import triton_grf
from support.samples import hold_row
from support.tuning import (
    BROKEN,
    HEAVIER,
    MEDIUM,
    SMALL,
    VARIABLE,
    builds,
    drops,
    logged_records,  # noqa: F401
    three_free_cores,  # noqa: F401
)


def add_one(configs, **options):
    kernel = triton.autotune(configs, key=[], restore_value=["x"], **options)(hold_row)

    def call(x):
        kernel[(1,)](x)
        return x

    return call


def compiled(function):
    torch._dynamo.reset()
    utils.clear_caches()
    return torch.compile(function, fullgraph=True)


def adds_one(function):
    result = function(torch.zeros(16384, device="xpu"))
    return result.max() == 1 and bool((result[:128] == 1).all())


def test_first_gets_past_a_config_that_does_not_compile(monkeypatch):
    monkeypatch.setenv(VARIABLE, "first")
    assert adds_one(add_one([BROKEN, MEDIUM, SMALL]))


@pytest.mark.parametrize(
    ("setting", "dropped"), [("prune", [HEAVIER]), ("first", [MEDIUM, HEAVIER])]
)
def test_inductor_drops_configs_too(setting, dropped, monkeypatch, records):
    monkeypatch.setenv(VARIABLE, setting)
    assert adds_one(compiled(add_one([SMALL, MEDIUM, HEAVIER])))
    assert list(drops(records)) == list(map(str, dropped))
    assert not any(record["spill_bytes"] for record in builds(records))


def test_inductor_compiles_each_config_once_on_several_threads(monkeypatch, records):
    from torch._inductor.async_compile import AsyncCompile

    monkeypatch.setattr(AsyncCompile, "use_process_pool", classmethod(lambda cls: False))
    by = {"early_config_prune": triton_grf.prune_spilling}
    with config.patch(compile_threads=2):
        assert adds_one(compiled(add_one([MEDIUM, SMALL], prune_configs_by=by)))
    assert len([record for record in records if record["name"].startswith("hold_row")]) == 2
