"""The first launch of a case and the check of its outputs, with torch operations as kernels."""

import math
import time
from types import SimpleNamespace

import pytest
import torch
import triton

from triton_grf._compare import agreement
from triton_grf._compat.offline.driver import OfflineDriver
from triton_grf._compat.probe import records, snapshot
from triton_grf._compat.probe.binaries import Binary
from triton_grf._compat.probe.calls import Call
from triton_grf._compat.probe.measuring import Measurer
from triton_grf._compat.probe.recorder import Recorder
from triton_grf._compat.probe.records import MOST_CASES_PER_NAME, Build, Case, Store
from triton_grf._core.simulation import Simulation

BUILD = Build(128, 4, 0)


class Event:
    def __init__(self, enable_timing):
        self.seconds = None

    def record(self):
        self.seconds = time.perf_counter()

    def elapsed_time(self, end):
        return 1e3 * (end.seconds - self.seconds)


@pytest.fixture(autouse=True)
def _wall_clock(monkeypatch):
    active = OfflineDriver(Simulation("bmg"))
    active.get_device_interface = lambda: SimpleNamespace(Event=Event, synchronize=lambda: None)
    active.get_active_torch_device = lambda: torch.device("cpu")
    monkeypatch.setattr(triton.runtime, "driver", SimpleNamespace(active=active))


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "run")


def measure(store, launch, *tensors, timed=False):
    case = Case("k", "", "", BUILD)
    Measurer(store, timed=timed).first_launch(case, launch, tensors, [], True)
    return case


def test_every_repeat_starts_from_the_programs_memory(store, monkeypatch):
    monkeypatch.setattr(snapshot, "_PIECE_BYTES", 64)
    whole, seen = torch.arange(100.0), []

    def launch():
        seen.append(whole.tolist())
        whole.data[40:] += 1
        time.sleep(0.002)

    case = measure(store, launch, whole[:10], whole[5:7], torch.empty(0), timed=True)
    assert len(seen) > 5 and all(each == list(range(100)) for each in seen)
    assert whole.tolist() == [*range(40), *range(41, 101)]
    assert case.time_us >= 2000 and whole._version == 0


def test_lack_of_memory_costs_the_time_and_not_the_result(store, monkeypatch):
    def fail(*_):
        raise torch.OutOfMemoryError("no room\nat all")

    x = torch.zeros(4)
    monkeypatch.setattr(torch.Tensor, "clone", fail)
    assert measure(store, lambda: x.add_(1), x, timed=True).time_us > 0
    monkeypatch.setattr(torch, "equal", fail)
    case = measure(store, lambda: x.add_(1), x, timed=True)
    assert (case.time_us, case.remark, x.tolist()) == (None, "not timed: no room", [2] * 4)


def launched(folder, is_contained, arguments):
    """A run with one launch for each of `arguments`, and how often the kernel really ran."""
    recorder, x, ran = Recorder(folder, timed=not is_contained), torch.zeros(1), []
    for argument in arguments:
        binary, values = Binary("k", BUILD, None, is_contained), (x, argument)
        if not recorder.take(binary, Call(None, values), values, lambda: ran.append(1)):
            ran.append(1)
    recorder._write_counts()
    return records.read(folder), len(ran)


def test_a_kernel_that_follows_addresses_is_never_repeated(tmp_path):
    run, ran = launched(tmp_path / "once", False, [0])
    assert (ran, [case.time_us for case in run.cases.values()]) == (1, [None])
    run, ran = launched(tmp_path / "often", False, [0] * 20)
    (case,) = run.cases.values()
    assert (ran, run.launches.total()) == (20, 20) and case.time_us > 0


def test_one_late_launch_of_two_is_not_the_time(tmp_path):
    later = [records.LaterTime("k", "", time_us) for time_us in (240, 180)]
    for record in (Case("k", "", "", BUILD), *later):
        records.write(tmp_path, record)
    assert records.read(tmp_path).cases["k", ""].time_us == 180


def test_floats_and_addresses_make_no_case_and_the_rest_are_capped(tmp_path):
    run, _ = launched(tmp_path / "one", True, [0.1, 0.2, 2**40, 2**41] * 50)
    assert list(run.launches.values()) == [200]
    run, ran = launched(tmp_path / "many", True, range(30))
    assert (len(run.cases), run.launches.total(), ran) == (MOST_CASES_PER_NAME, 30, 30)


def written(store, values, dtype=torch.float32, garbage=-7):
    """A kernel turns floats into `values`, and leaves the last element of its output unset."""
    values = torch.as_tensor(values).to(dtype)
    out = torch.full((len(values) + 1,), garbage).to(dtype)
    return measure(store, lambda: out[:-1].copy_(values), torch.ones(3), out)


@pytest.mark.parametrize(
    ("dtype", "reference", "other", "verdict"),
    [
        (torch.float32, [1, math.nan, math.inf], [1, math.nan, math.inf], "same"),
        (torch.float32, [1, 2, 1e-7], [1.00001, 2, -1e-7], "close"),
        (torch.float32, [1, 2, 3], [1.01, 2, 3], "differs"),
        (torch.float32, [1, 2, -1e38], [1.5, 2, -1e38], "differs"),
        (torch.float32, [1, 2, 3], [1, math.nan, 3], "differs"),
        (torch.float32, [1, 2, 3], [1, 2, -9], "differs"),
        (torch.bfloat16, [1, 2, 3], [1.01, 2, 3], "close"),
        (torch.float8_e4m3fn, [1, 2, 3], [1.125, 2, 3], "close"),
        (torch.complex64, [1, 2j], [1, 3j], "differs"),
        (torch.int8, [1, 127], [2, 126], "close"),
        (torch.int8, [1, 127], [1, -128], "differs"),
        (torch.int64, [2**60], [2**60 + 1], "differs"),
        (torch.float32, [], [], "unchecked"),
    ],
)
def test_outputs_are_judged_by_their_type(store, dtype, reference, other, verdict):
    runs = [written(store, reference, dtype)] * 2, [written(store, other, dtype, garbage=-9)]
    assert agreement.judge(store, *runs) == verdict


def test_only_what_varies_under_the_reference_is_tolerated(store):
    one, near, nearby, far = (written(store, [value, 1]) for value in (1, 1.01, 1.02, 2))
    assert agreement.judge(store, [one, near], [nearby]) == "varies"
    assert agreement.judge(store, [one, near], [far]) == "differs"
    assert agreement.judge(store, [one, one], [one, nearby]) == "differs"


def test_the_end_of_a_large_tensor_is_checked(store):
    right, wrong = torch.ones(10**6), torch.ones(10**6)
    wrong[-1] = 0
    assert agreement.judge(store, [written(store, right)], [written(store, wrong)]) == "differs"
