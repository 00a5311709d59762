import threading

import pytest

from triton_grf._native import cores
from triton_grf._triton.autotune.threads import run_all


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
