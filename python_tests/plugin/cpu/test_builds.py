"""The CPU compiler's process, the cache of its builds, and what happens when they go wrong."""

import subprocess
import sys
from collections import Counter

import pytest
import torch
import triton
import triton.language as tl

from support.cpu_device import executing, fresh
from triton_grf._core import workers
from triton_grf._core.errors import BuildError, ToolError
from triton_grf._cpu import builder, lowering, runtime
from triton_grf._cpu.spirv import adapt
from triton_grf._native.spirv import instructions

pytestmark = pytest.mark.usefixtures("cpu_device")


@triton.jit
def double(data):
    index = tl.arange(0, 128)
    tl.store(data + index, 2 * tl.load(data + index))


@triton.jit
def total(data):
    index = tl.arange(0, 128)
    tl.store(data + index, tl.sum(tl.load(data + index)))


@triton.jit
def square(data):
    index = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(data + index, tl.dot(tl.load(data + index), tl.load(data + index)))


def first_after(kernel):
    data = torch.ones(256)
    fresh(kernel)[(1,)](data)
    return data[0].item()


def compiled(kernel):
    return fresh(kernel).warmup(torch.ones(256), grid=(1,))


@pytest.fixture
def builds(monkeypatch, cold_cache):
    """The SPIR-V of every build made during the test."""
    made, build = [], builder.build
    monkeypatch.setattr(builder, "build", lambda *job: made.append(job[0]) or build(*job))
    return made


@pytest.mark.parametrize(("kernel", "optimize"), [(double, False), (total, True)])
def test_what_is_built_is_the_gpus_code(kernel, optimize, builds):
    def code(spirv):
        """The opcodes in its functions, except OpLine."""
        opcodes = [opcode for opcode, _ in instructions(spirv) if opcode != 8]
        return opcodes[opcodes.index(54) :]

    with executing(optimize=optimize):
        spirv = fresh(kernel)[(1,)](torch.ones(256), num_warps=2).asm["spv"]
    built, own = Counter(code(builds[0])), Counter(code(spirv))
    # What is added lets the host stop a launch.
    assert own - built == Counter()
    assert (built - own).total() < 150


def test_a_cached_build_is_not_lowered_again(builds, monkeypatch):
    assert first_after(square) == 16
    monkeypatch.delattr(lowering, "lower")
    assert (first_after(square), len(builds)) == (16, 1)


def test_another_runtime_builds_again(builds, monkeypatch):
    first_after(double)
    monkeypatch.setattr(runtime.get(), "version", "2099.1")
    assert (first_after(double), len(builds)) == (2, 2)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9] + bytes([1] * 9)])
def test_a_damaged_cache_entry_is_replaced(damage, builds, cold_cache):
    first_after(double)
    (entry,) = cold_cache.glob("*/triton_grf.cpu")
    entry.write_bytes(damage(entry.read_bytes()))
    assert (first_after(double), first_after(double), len(builds)) == (2, 2, 2)


def test_a_kernel_whose_ir_was_not_kept_is_refused(cold_cache, monkeypatch):
    monkeypatch.setenv("TRITON_STORE_BINARY_ONLY", "1")
    with pytest.raises(BuildError, match=r"double cannot run .* TRITON_STORE_BINARY_ONLY"):
        first_after(double)


def test_a_gpu_instruction_that_slips_through_is_named():
    with pytest.raises(BuildError, match=r"matrix_mad|unsupported capability 62\d\d"):
        builder.build(adapt(compiled(square).asm["spv"]).spirv, "-cl-opt-disable")


def test_a_crash_of_the_compiler_is_an_error_and_the_next_build_works(cold_cache, monkeypatch):
    builder._worker.stop()
    with monkeypatch.context() as patch:
        patch.setattr(workers, "_SERVE", "import os; os.write(2, b'unreachable'); os.abort()")
        with pytest.raises(BuildError, match=r"total cannot run .* status -6\nunreachable"):
            first_after(total)
    assert first_after(total) == 128


def test_a_missing_runtime_names_the_fix(monkeypatch, tmp_path):
    monkeypatch.setattr(runtime, "_candidate_libraries", lambda: [tmp_path / "libintelocl.so"])
    with pytest.raises(ToolError, match=r"not found.*pip install intel-opencl-rt"):
        runtime.Runtime()
    (tmp_path / "libintelocl.so").write_text("not a library")
    with pytest.raises(ToolError, match=r"does not start.*reinstall"):
        runtime.Runtime()


def test_starting_the_runtime_leaves_the_process_as_it_was():
    program = """
import os, pathlib
from triton_grf._cpu import runtime
def state():
    status = pathlib.Path("/proc/self/status").read_text().splitlines()
    caught = next(line.split()[1] for line in status if line.startswith("SigCgt"))
    return int(caught, 16) & 0x7FFFFFFF, dict(os.environ), 5e-324 * 2 > 0
before = state()
print(runtime.describe())
assert state() == before
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Intel CPU Runtime for OpenCL 20" in done.stdout
