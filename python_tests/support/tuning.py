"""An autotuned `hold_row` whose timer takes notes, for any driver."""

import gc
import threading

import pytest
import triton
import triton.language as tl

from support.null_driver import Pointer
from support.samples import hold_row
from triton_grf._compat.offline.driver import OfflineDriver
from triton_grf._core import events
from triton_grf._core.simulation import Simulation
from triton_grf._native import builder, cores

VARIABLE = "TRITON_INTEL_GRF_AUTOTUNE"
SLOT = "_active" if hasattr(triton.runtime.driver, "_active") else "active"


@triton.jit
def checked_row(x, HEAD: tl.constexpr, TAIL: tl.constexpr):
    tl.static_assert(HEAD != 2)
    hold_row(x, HEAD, TAIL)


def row(head, tail=64, warps=1, **more):
    return triton.Config({"HEAD": head, "TAIL": tail}, num_warps=warps, **more)


SMALL, MEDIUM, REBUILT = row(64), row(256), row(2048)
# A little over what 256 registers hold, and surely far over.
SPILLER, HEAVY, HEAVIER = row(4096, 256), row(4096, 2048), row(8192, 1024)
ASSERTS, BROKEN = row(2), row(3)


class Tuned:
    """As in a new process. The last config that is timed is the fastest."""

    def __init__(self, configs, wrap=lambda kernel: kernel, **options):
        self.timed = []
        kernel = wrap(triton.jit(checked_row.fn))
        self.tuner = triton.autotune(list(configs), key=[], do_bench=self._time, **options)(kernel)

    def _time(self, call, quantiles):
        call()
        self.timed.append(call)
        return [1 / len(self.timed)] * len(quantiles)

    def __call__(self, **options):
        self.kernel = self.tuner[(1,)](Pointer(), **options)
        return self

    @property
    def kept(self):
        timings = self.tuner.configs_timings.items()
        return [config for config, times in timings if times[0] < float("inf")]


@pytest.fixture(name="records")
def logged_records(monkeypatch):
    records = []
    monkeypatch.setattr(events.decision_made, "listeners", [records.append])
    return records


@pytest.fixture(name="free_cores", autouse=True)
def three_free_cores(monkeypatch):
    monkeypatch.setattr(cores, "most_builds", lambda: 3)
    monkeypatch.setattr(cores, "idle_cores", lambda: 2)


@pytest.fixture(name="xpu", autouse=True)
def offline_xpu(monkeypatch, cold_cache):
    monkeypatch.setattr(triton.runtime.driver, SLOT, OfflineDriver(Simulation("bmg")))
    yield
    # A kernel asks the active driver to unload it.
    gc.collect()


@pytest.fixture(name="threads")
def building_threads(monkeypatch):
    threads, build = [], builder.build

    def noting(*args, **kwargs):
        threads.append(threading.current_thread().name)
        return build(*args, **kwargs)

    monkeypatch.setattr(builder, "build", noting)
    return threads


def drops(records):
    return {r["dropped_config"]: r["reason"] for r in records if "dropped_config" in r}


def builds(records):
    return [r for r in records if "dropped_config" not in r and not r["cached"]]
