"""Fixtures for the tests of the matrix products."""

import pytest

from triton_grf_kernels import BlasLt


@pytest.fixture
def blas(device):
    """The device's handle, empty before and after."""
    handle = BlasLt.get(device)
    limit = handle.cache_limit
    handle.clear_cache()
    yield handle
    handle.cache_limit = limit
    handle.clear_cache()
