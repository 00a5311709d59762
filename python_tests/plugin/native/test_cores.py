import multiprocessing

import pytest

from triton_grf._native import cores


@pytest.fixture
def four_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(cores, "usable_cores", lambda: 4)
    monkeypatch.setattr(cores, "_LOAD_FILE", tmp_path / "loadavg")
    return lambda runnable: cores._LOAD_FILE.write_text(f"9.0 9.0 9.0 {runnable}/200 77")


def test_a_core_is_spare_only_while_one_is_idle(four_cores):
    assert not cores.has_spare_core()
    four_cores(3)
    assert cores.has_spare_core()
    four_cores(4)
    assert not cores.has_spare_core()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_pools_worker_never_has_one(four_cores):
    four_cores(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert (cores.has_spare_core(), pool.apply(cores.has_spare_core)) == (True, False)
