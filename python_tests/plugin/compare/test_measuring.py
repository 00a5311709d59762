"""The first launch of a case and the check of its outputs, with torch operations as kernels."""

import math
import time
from types import SimpleNamespace

import pytest
import torch
import triton

from triton_grf._compare import agreement
from triton_grf._compat.offline.driver import OfflineDriver
from triton_grf._compat.probe import records, sampling, snapshot
from triton_grf._compat.probe.binaries import Binary
from triton_grf._compat.probe.calls import Call
from triton_grf._compat.probe.measuring import Measurer
from triton_grf._compat.probe.recorder import Recorder
from triton_grf._compat.probe.records import MOST_CASES_PER_NAME, Build, Case, Store
from triton_grf._core.simulation import Simulation
from triton_grf_passes.analysis.rounding import BufferUse

BUILD = Build(128, 4, 0)
READ, PLAIN = BufferUse(True, frozenset(), False), BufferUse(False, frozenset(), False)
QUANTISED = PLAIN._replace(is_quantised=True)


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


def measure(store, launch, *tensors, timed=False, uses=None, measurer=None):
    case = Case("k", "", "", BUILD)
    (measurer or Measurer(store, timed=timed)).first_launch(case, launch, tensors, uses, [], True)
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


def written(store, values, dtype=torch.float32, garbage=-7, use=PLAIN, given=(1.0,), measurer=None):
    """A kernel turns floats into `values`, and leaves the last element of its output unset."""
    values = torch.as_tensor(values).to(dtype)
    out = torch.full((len(values) + 1,), garbage).to(dtype)
    options = {"uses": [READ, use], "measurer": measurer}
    return measure(store, lambda: out[:-1].copy_(values), torch.as_tensor(given), out, **options)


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
        (torch.uint8, [1, 0, 0, 0, 1], [1, 0, 0, 0, 0], "differs"),
        (torch.float16, [6e-8], [12e-8], "close"),
        (torch.int64, [2**60], [2**60 + 1], "differs"),
        (torch.float32, [], [], "unchecked"),
    ],
)
def test_outputs_are_judged_by_their_type(store, dtype, reference, other, verdict):
    runs = [written(store, reference, dtype)] * 2, [written(store, other, dtype, garbage=-9)]
    assert agreement.judge(store, *runs) == verdict


def verdict_of(store, reference, other, dtype=torch.float32, **options):
    first, second = (written(store, values, dtype, **options) for values in (reference, other))
    return agreement.judge(store, [first] * 2, [second])


def noise(count):
    return torch.randn(count, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("real", [1, 3, 256])
@pytest.mark.parametrize("mask", [-1e30, -3e38, -1e9, -1e4, -math.inf])
def test_scores_are_not_judged_by_the_value_that_masks_the_others(store, dtype, real, mask):
    scores = torch.cat([noise(real), torch.full([1024], mask)])
    is_real = torch.arange(len(scores)) < real
    assert verdict_of(store, scores, scores + is_real, dtype) == "differs"
    assert verdict_of(store, scores, scores + 1e-5 * is_real, dtype) in ("same", "close")


@pytest.mark.parametrize(("mask", "scale"), [(-1e9, 50), (-1e7, 1), (-1e6, 1)])
def test_scores_are_not_judged_by_a_mask_that_was_added_to_the_others(store, mask, scale):
    is_real = torch.arange(4096) % 4 == 0
    scores = noise(4096) * scale + mask * ~is_real
    assert verdict_of(store, scores, scores + 0.1 * scale * is_real) == "differs"
    assert verdict_of(store, scores, scores * (1 + 1e-6)) == "close"


def test_each_element_is_judged_among_those_of_its_own_size(store):
    is_real = torch.arange(1024) % 4 == 0
    for masked in (noise(1024) - 1e4, noise(1024) * 1e30):
        scores = torch.where(is_real, noise(1024), masked)
        assert verdict_of(store, scores, scores + 0.1 * is_real) == "differs"
    cancelled = torch.where(is_real, 1e-7, 1) * noise(1024)
    assert verdict_of(store, cancelled, torch.where(is_real, -1, 1) * cancelled) == "close"


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_sums_in_another_order_are_close(store, dtype):
    terms = noise(2**20).view(4096, 256)
    forward, backward = (sum(columns) for columns in (terms.T, terms.T.flip(0)))
    assert not torch.equal(forward, backward)
    assert verdict_of(store, forward, backward, dtype) in ("same", "close")


def test_the_typical_size_is_that_of_the_elements_and_not_of_the_distinct_values(store):
    values = noise(60_000)
    assert verdict_of(store, values, values + 0.01, torch.bfloat16) == "close"


@pytest.mark.parametrize(
    ("other", "verdict"),
    [([2, 5, 9, 127], "close"), ([2, 6, 10, 126], "differs"), ([1, 5, 9, -128], "differs")],
)
def test_a_few_quantised_bytes_may_be_one_step_off(store, other, verdict):
    assert verdict_of(store, [1, 5, 9, 127], other, torch.int8, use=QUANTISED) == verdict


def test_a_float_is_as_coarse_as_what_its_kernel_rounded_to(store):
    through_bf16 = PLAIN._replace(rounded_to=frozenset(["bf16"]))
    assert verdict_of(store, [1, 2], [1.02, 2], use=through_bf16) == "close"


@pytest.mark.parametrize(("drift", "verdict"), [(0, "differs"), (1e-6, "differs"), (1e-2, "close")])
def test_an_earlier_coarse_launch_counts_only_if_it_changed_the_inputs(store, drift, verdict):
    def after_bf16(values, given):
        measurer = Measurer(store, timed=False)
        written(store, [1], torch.bfloat16, measurer=measurer)
        return written(store, values, given=given, measurer=measurer)

    reference, other = after_bf16([1, 2], [1.0]), after_bf16([1.02, 2], [1.0 + drift])
    assert agreement.judge(store, [reference] * 2, [other]) == verdict


def test_one_element_that_varies_does_not_excuse_the_others(store):
    ids = torch.arange(100)
    one, other, wrong = (written(store, v, torch.int32) for v in (ids, ids + (ids == 5), ids + 1))
    assert agreement.judge(store, [one, other], [other]) == "varies"
    assert agreement.judge(store, [one, other], [wrong]) == "differs"


def test_only_what_varies_under_the_reference_is_tolerated(store):
    one, near, nearby, far = (written(store, [value, 1]) for value in (1, 1.01, 1.02, 2))
    assert agreement.judge(store, [one, near], [nearby]) == "varies"
    assert agreement.judge(store, [one, near], [far]) == "differs"
    assert agreement.judge(store, [one, one], [one, nearby]) == "differs"


def test_a_large_output_is_checked_whole_within_the_budget_and_then_at_its_ends(store, monkeypatch):
    right = torch.ones(200_000)
    unsampled = next(iter({*range(len(right))} - {*sampling._positions(len(right) + 1).tolist()}))
    inside, at_end = (right.index_fill(0, torch.tensor(at), 0) for at in (unsampled, -1))
    assert verdict_of(store, right, inside) == "differs"
    assert not written(store, right).outputs[1].is_partial
    monkeypatch.setattr(sampling, "_WHOLE_ELEMENTS_IN_ALL", 100_000)
    assert verdict_of(store, right, at_end) == "differs"
    assert [sample.is_partial for sample in written(store, right).outputs] == [False, True]
