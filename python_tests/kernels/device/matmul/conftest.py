"""Fixtures for the tests of the matrix products."""

import pytest

from triton_grf_kernels import BlasLt


@pytest.fixture(autouse=True)
def tuning_file(tmp_path, monkeypatch):
    path = tmp_path / "tuning.json"
    monkeypatch.setenv("TRITON_GRF_TUNING_FILE", str(path))
    return path


@pytest.fixture
def blas(device):
    """The device's handle, empty before and after."""
    handle = BlasLt.get(device)
    limit = handle.cache_limit
    handle.clear_cache()
    yield handle
    handle.cache_limit = limit
    handle.clear_cache()
