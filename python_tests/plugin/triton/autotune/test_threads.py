import ctypes
import threading

import pytest

from triton_grf._compat.triton.autotune.threads import run_all
from triton_grf._native import cores


def threads_used(monkeypatch, *, most, idle, together=1):
    """Each job waits until `together` are running, so fewer threads than that is a failure."""
    monkeypatch.setattr(cores, "idle_cores", lambda: idle)
    barrier, all_drawn, ran = threading.Barrier(together, timeout=30), threading.Event(), []

    def job():
        # A thread that found no job would exit, and the next would be counted as another.
        all_drawn.wait(30)
        barrier.wait()
        ran.append(threading.get_ident())

    def jobs():
        yield from [job] * 12
        all_drawn.set()

    run_all(jobs(), most)
    assert len(ran) == 12
    return len(set(ran))


def test_as_many_threads_as_the_share_allows(monkeypatch):
    assert threads_used(monkeypatch, most=3, idle=9, together=3) == 3


@pytest.mark.parametrize("limits", [{"most": 1}, {"idle": 0}])
def test_no_thread_without_a_free_core(limits, monkeypatch):
    assert threads_used(monkeypatch, **{"most": 4, "idle": 4, **limits}) == 1


def test_a_system_that_gives_no_thread_still_has_the_work_done(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert threads_used(monkeypatch, most=4, idle=4) == 1


def test_ctrl_c_starts_no_more_and_waits_for_none(monkeypatch):
    monkeypatch.setattr(cores, "idle_cores", lambda: 1)
    started, release, helpers = threading.Semaphore(0), threading.Event(), []

    def slow():
        helpers.append(threading.current_thread())
        started.release()
        release.wait(30)

    def jobs():
        yield from [slow] * 4
        assert started.acquire(timeout=30) and started.acquire(timeout=30)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_all(jobs(), 2)
    assert all(helper.is_alive() for helper in helpers)
    release.set()
    for helper in helpers:
        helper.join()
    assert len(helpers) == 2


def test_a_compile_has_a_deep_stack_whatever_other_threads_get():
    libc, size, attributes = ctypes.CDLL(None), ctypes.c_size_t(), (ctypes.c_long * 16)()

    def measure():
        libc.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes)
        libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))

    usual = threading.stack_size(1 << 18)
    try:
        run_all([measure], 2)
    finally:
        assert threading.stack_size(usual) == 1 << 18
    assert size.value > 8 << 20
