import ctypes
import threading
import warnings

import pytest

from triton_grf._compat.triton.autotune.threads import run_all
from triton_grf._native import cores


def threads_used(monkeypatch, *, most, idle, alone=False, together=1):
    """Each task waits until `together` are running, so fewer threads than that is a failure."""
    monkeypatch.setattr(cores, "most_builds", lambda: most)
    monkeypatch.setattr(cores, "idle_cores", lambda: idle)
    barrier, ran = threading.Barrier(together, timeout=30), []

    def task():
        barrier.wait()
        ran.append(threading.get_ident())
        return True

    run_all([task] * 12, alone=alone)
    assert len(ran) == 12
    return len(set(ran))


def test_as_many_threads_as_the_share_allows(monkeypatch):
    assert threads_used(monkeypatch, most=3, idle=9, together=3) == 3


@pytest.mark.parametrize("limits", [{"most": 1}, {"idle": 0}, {"alone": True}])
def test_no_thread_without_a_free_core(limits, monkeypatch):
    assert threads_used(monkeypatch, **{"most": 4, "idle": 4, **limits}) == 1


def test_a_system_that_gives_no_thread_still_has_the_work_done(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert threads_used(monkeypatch, most=4, idle=4) == 1


def test_ctrl_c_starts_no_more_and_waits_for_none(monkeypatch):
    monkeypatch.setattr(cores, "most_builds", lambda: 2)
    monkeypatch.setattr(cores, "idle_cores", lambda: 1)
    started, release, helpers = threading.Event(), threading.Event(), []

    def interrupted():
        started.wait(30)
        raise KeyboardInterrupt

    def slow():
        helpers.append(threading.current_thread())
        started.set()
        return release.wait(30)

    with pytest.raises(KeyboardInterrupt):
        run_all([interrupted, slow, slow, slow])
    assert helpers[0].is_alive()
    release.set()
    helpers[0].join()
    assert len(helpers) == 1


def on_two_threads(monkeypatch, own, helpers):
    monkeypatch.setattr(cores, "most_builds", lambda: 2)
    monkeypatch.setattr(cores, "idle_cores", lambda: 1)
    both = threading.Barrier(2, timeout=30)
    run_all([lambda: [own(both), both.wait()], lambda: [helpers(both), both.wait()]])


def test_compiles_that_overlap_leave_the_warning_filters_as_they_were(monkeypatch):
    """Up to 3.6 Triton's front end ignores some warnings in this way."""

    def first_in_first_out(both):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BytesWarning)
            both.wait(), both.wait()
        both.wait()

    def last_in_last_out(both):
        both.wait()
        with warnings.catch_warnings():
            both.wait(), both.wait()

    before = list(warnings.filters)
    on_two_threads(monkeypatch, first_in_first_out, last_in_last_out)
    assert warnings.filters == before


def test_a_compile_has_a_deep_stack_whatever_other_threads_get(monkeypatch):
    libc, size, attributes = ctypes.CDLL(None), ctypes.c_size_t(), (ctypes.c_long * 16)()

    def measure(both):
        libc.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes)
        libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))

    usual = threading.stack_size(1 << 18)
    try:
        on_two_threads(monkeypatch, lambda both: None, measure)
    finally:
        assert threading.stack_size(usual) == 1 << 18
    assert size.value > 8 << 20
