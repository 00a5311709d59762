"""`with_grf_modes` on an XPU."""

import pytest
import triton

import triton_grf
from triton_grf._compat.offline.driver import OfflineDriver
from triton_grf._core.simulation import Simulation

# Up to 3.5 a driver that has not started is a proxy; later it is None.
SLOT = "_active" if hasattr(triton.runtime.driver, "_active") else "active"


@pytest.fixture(autouse=True)
def xpu(monkeypatch):
    monkeypatch.setattr(triton.runtime.driver, SLOT, OfflineDriver(Simulation("bmg")))


def test_each_config_comes_once_for_each_mode():
    configs = [triton.Config({"BLOCK": block}, num_warps=8, pre_hook=print) for block in (64, 128)]
    expanded = triton_grf.with_grf_modes(configs, [False, "256", "large", "fit:1k"])
    assert [config.kwargs for config in expanded] == [
        {"BLOCK": block, "large_grf": mode}
        for block in (64, 128)
        for mode in ("never", "always", "fit:1024")
    ]
    assert {(config.num_warps, config.pre_hook) for config in expanded} == {(8, print)}
    assert configs[0].kwargs == {"BLOCK": 64}


@pytest.mark.parametrize("option", ["large_grf", "grf_mode"])
def test_a_config_that_names_a_mode_stays(option):
    configs = [triton.Config({option: "auto"})]
    assert triton_grf.with_grf_modes(configs) == configs


@pytest.mark.parametrize("modes", [[], [None], ["huge"], "always"])
def test_bad_modes_are_refused(modes):
    with pytest.raises(triton_grf.PolicyError, match="polic"):
        triton_grf.with_grf_modes([triton.Config({})], modes)


@pytest.mark.parametrize(("found", "count"), [(True, 2), (False, 1)])
def test_a_driver_that_has_not_started_is_not_started(monkeypatch, found, count):
    never_started = type(triton.runtime.driver.default)(pytest.fail) if SLOT == "active" else None
    monkeypatch.setattr(triton.runtime.driver, SLOT, never_started)
    monkeypatch.setattr(triton.backends.backends["intel"].driver, "is_active", lambda: found)
    assert len(triton_grf.with_grf_modes([triton.Config({})])) == count
