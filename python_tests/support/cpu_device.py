"""Executes kernels on the CPU device inside an ordinary pytest process, on CPU tensors."""

import contextlib
import functools
from unittest import mock

import pytest
import triton

from triton_grf._compat.offline.driver import OfflineDriver
from triton_grf._core.simulation import Simulation
from triton_grf._cpu.launch import Executable
from triton_grf._cpu.program import Mode

# From 3.8 a kernel asks the active driver to unload it, and ours outlive theirs.
if "__del__" in vars(triton.compiler.CompiledKernel):
    del triton.compiler.CompiledKernel.__del__


@contextlib.contextmanager
def executing(device="bmg", *, optimize=False, check=False):
    """Launches execute meanwhile. No GPU binary is built, which would take most of the time."""
    mode = Mode.CHECK if check else Mode.OPTIMIZE if optimize else Mode.PLAIN
    executor = functools.partial(Executable, mode=mode, any_device=True)
    driver = OfflineDriver(Simulation(device, executes=True, any_device=True), executor)
    driver.get_current_target().arch["triton_grf_spirv_only"] = True
    with mock.patch.dict(vars(triton.runtime.driver)):
        driver.activate()
        yield driver


@pytest.fixture
def cpu_device():
    with executing() as driver:
        yield driver


def fresh(kernel):
    """The same kernel with nothing compiled, and bound to no driver yet."""
    return triton.jit(kernel.fn)
