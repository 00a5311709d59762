"""Executes kernels on the CPU device inside an ordinary pytest process."""

import contextlib
import os
from unittest import mock

import pytest
import triton

from triton_grf._core.devices import require_device
from triton_grf._cpu.driver import CpuDriver


@contextlib.contextmanager
def executing(device="bmg", *, optimize=False):
    """Launches execute meanwhile. No GPU binary is built, which would take most of the time."""
    driver = CpuDriver(require_device(device), optimize=optimize)
    driver.get_current_target().arch["triton_grf_spirv_only"] = True
    previous = triton.runtime.driver.active
    with mock.patch.dict(os.environ):
        driver.activate()
        try:
            yield driver
        finally:
            triton.runtime.driver.set_active(previous)


@pytest.fixture
def cpu_device():
    with executing() as driver:
        yield driver


def fresh(kernel):
    """The same kernel with nothing compiled, and bound to no driver yet."""
    return triton.jit(kernel.fn)
