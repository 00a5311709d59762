"""The rule itself, against a compiler whose every answer the test chooses."""

import threading
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from triton_grf._core.decide import Case, Fail, Keep, Refuse
from triton_grf._core.devices import DEVICES, require_device
from triton_grf._core.flags import with_mode
from triton_grf._core.policy import parse_policy
from triton_grf._core.record import Build
from triton_grf._core.run_policy import run_policy

results = st.sampled_from([0, 0, 64, 512, 4096, "crash", "overflow"])
cases = st.builds(
    Case,
    st.sampled_from("spill spill:512 fit fit:64 always 512 never auto".split()).map(parse_policy),
    st.sampled_from(DEVICES),
    st.sampled_from([1, 4, 32]),
    st.sampled_from([16, 32]),
    explicit=st.booleans(),
    estimate=st.sampled_from([None, "clean", "spills", "unsure"]),
    fixed_warps=st.sampled_from([None, "it must"]),
).flatmap(lambda case: st.sampled_from([case, replace(case, num_warps=64, simd=16)]))


def build_of(request, result, chosen=128):
    if result == "crash":
        return Build(request.mode, request.num_warps, error="crash")
    if result == "overflow":
        return Build(request.mode, request.num_warps, error="overflow", overflow_bytes=(9, 8))
    grf = request.mode if isinstance(request.mode, int) else chosen
    return Build(request.mode, request.num_warps, grf=grf, spill_bytes=result)


def play(policy, *answers, device="bmg", num_warps=4, simd=32, chosen=128, **known):
    case = Case(parse_policy(policy), require_device(device), num_warps, simd, **known)
    remaining = list(answers)
    outcome = run_policy(case, lambda request: build_of(request, remaining.pop(0), chosen))
    assert not remaining
    return outcome


def modes(outcome):
    return [(build.mode, build.num_warps) for build in outcome.builds]


@settings(max_examples=600)
@given(cases, st.lists(results, min_size=12, max_size=12), st.sampled_from([96, 192, 256]))
def test_invariants(case, answers, choice):
    chosen = choice if case.device.compiler_picks_grf else 128
    outcome = run_policy(case, lambda request: build_of(request, answers.pop(), chosen))
    builds, verdict = outcome.builds, outcome.verdict
    built = [build for build in builds if build.error is None]
    assert len(set(modes(outcome))) == len(builds)
    assert all(case.fits(build.grf, build.num_warps) for build in built)
    if case.policy.kind != "fit" or case.fixed_warps:
        assert {build.num_warps for build in builds} <= {case.num_warps}
    assert isinstance(verdict, Keep) == bool(built)
    if built:
        least = min(build.spill_bytes for build in built)
        assert verdict.build is next(build for build in built if build.spill_bytes == least)
        assert all(build.spill_bytes > case.policy.threshold_bytes for build in built[:-1])
        assert verdict.reason
    if not builds:
        assert case.explicit and isinstance(verdict, Refuse)


@pytest.mark.parametrize("second", [512, 4096, "crash", "overflow"])
def test_a_rebuild_that_is_no_better_leaves_the_first_build(second):
    outcome = play("spill", 512, second)
    assert outcome.verdict.build is outcome.builds[0]
    assert "kept the build at 128" in outcome.verdict.reason


def test_the_threshold_itself_is_tolerated():
    assert "within the threshold of 512 B" in play("spill:512", 512).verdict.reason
    assert play("spill:512", 513, 0).verdict.build.grf == 256


def test_cri_goes_on_to_512_from_whatever_the_compiler_chose():
    assert modes(play("spill", 9, 5, 0, device="cri", chosen=192))[1:] == [(256, 4), (512, 4)]
    assert modes(play("spill", 9, 0, device="cri", chosen=256))[1:] == [(512, 4)]


def test_a_blanket_always_falls_back_and_an_explicit_one_fails():
    assert play("always", "crash", 64).verdict.build.grf == 128
    assert play("always", "crash", explicit=True).verdict == Fail("crash")


def test_a_sure_estimate_skips_the_small_build_unless_the_large_one_fails():
    assert play("spill", 0, estimate="spills").verdict.predicted
    outcome = play("spill", "crash", 64, estimate="spills")
    assert (outcome.verdict.build.grf, outcome.verdict.predicted) == (128, False)


def test_a_clean_estimate_never_hides_a_spill():
    assert play("spill", 64, 0, estimate="clean").verdict.build.grf == 256


def test_fit_doubles_to_the_limit_and_keeps_the_least_spilling():
    outcome = play("fit", 900, 800, "overflow", 100, 200)
    assert modes(outcome) == [("default", 4), (256, 4), (256, 8), (256, 16), (256, 32)]
    assert outcome.verdict.build.num_warps == 16


def test_overflow_under_never_advises_the_large_mode():
    assert "'spill'" in play("never", "overflow").verdict.advice


def test_stock_keeps_its_rebuild_without_comparing():
    assert play("stock", 64, 512).verdict.build.spill_bytes == 512


@pytest.mark.parametrize(("small", "kept"), [(0, 128), (64, 256)])
def test_an_unsure_kernel_is_built_in_both_modes_at_once(small, kept):
    case = Case(parse_policy("spill"), require_device("bmg"), 4, 32, estimate="unsure")
    both_started = threading.Barrier(2, timeout=60)

    def build(request):
        both_started.wait()
        return build_of(request, small if request.mode == "default" else 0)

    assert run_policy(case, build, lambda: True).verdict.build.grf == kept
    assert len(run_policy(case, lambda request: build_of(request, 0), lambda: False).builds) == 1


def test_a_mode_replaces_the_old_one_and_spares_other_flags():
    flags = "-cl-intel-128-GRF-per-thread -cl-opt-disable -cl-intel-enable-auto-large-GRF-mode -g"
    assert with_mode(flags, 256) == "-cl-opt-disable -g -cl-intel-256-GRF-per-thread"
    assert with_mode(flags, "default") == "-cl-opt-disable -g"


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("B580", "bmg"),
        (" a770 ", "dg2"),
        ("Max 1550", "pvc"),
        ("max1550", "pvc"),
        ("ARL_H", "arl-h"),
        ("ptl_u", "ptl"),
        ("Intel(R) Arc(TM) B580 Graphics", "bmg"),
        ("Intel(R) Data Center GPU Max 1100", "pvc"),
    ],
)
def test_device_names(typed, name):
    assert require_device(typed).name == name


@pytest.mark.parametrize(
    ("name", "grf", "simd", "warps"),
    [
        ("bmg", 128, 16, 64),
        ("bmg", 256, 16, 32),
        ("bmg", 256, 32, 32),
        ("dg2", 256, 8, 64),
        ("ptl", 160, 16, 48),
        ("cri", 512, 16, 32),
    ],
)
def test_work_group_limits(name, grf, simd, warps):
    assert require_device(name).max_warps(grf, simd) == warps
