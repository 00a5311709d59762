"""Compiles the launches of a call for a GPU that is not there, and reads their spills."""

import contextlib
import functools
import re
import subprocess
import tempfile
from dataclasses import dataclass
from types import SimpleNamespace
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget

from triton_grf_kernels import _backend
from triton_grf_kernels._launch import Launch

INTEL_TARGETS = ("bmg", "pvc", "dg2")
_UPSTREAM = {
    "sm_90": ("cuda", 132, GPUTarget("cuda", 90, 32)),
    "gfx942": ("rocm", 304, GPUTarget("hip", "gfx942", 64)),
}


@dataclass(frozen=True)
class Built:
    name: str
    # Per hardware thread on Intel, per lane elsewhere.
    spill_bytes: int
    registers: int
    # Whether it uses the matrix unit: DPAS, wgmma or mma, MFMA.
    has_dpas: bool
    kernel: object
    launch: Launch


@functools.cache
def backend_for(target):
    if target in _UPSTREAM:
        name, cores, _ = _UPSTREAM[target]
        return _backend.Backend(name, torch.device("cpu"), target, cores)
    return _backend._cpu_backend.__wrapped__(target)


def _gpu_target(target):
    if target in _UPSTREAM:
        return _UPSTREAM[target][2]
    from triton_grf._core.devices import require_device
    from triton_grf._offline.target import target_for

    return target_for(require_device(target))


@contextlib.contextmanager
def _driver_for(target):
    gpu_target = _gpu_target(target)
    # The JIT keeps one cache per device, so the target's name serves as the device.
    stand_in = SimpleNamespace(
        get_current_device=lambda: target,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: gpu_target,
    )
    config = triton.runtime.driver
    # Reading `active` would make a newer Triton look for a real GPU.
    with mock.patch.object(config, "_active" if hasattr(config, "_active") else "active", stand_in):
        yield


def _number(pattern, text):
    return int(re.search(pattern, text)[1])


def _resources(target, kernel):
    if target == "gfx942":
        text = kernel.asm["amdgcn"]
        spill_bytes = 4 * _number(r"\.vgpr_spill_count:\s*(\d+)", text)
        return spill_bytes, _number(r"\.vgpr_count:\s*(\d+)", text), "v_mfma" in text
    if target == "sm_90":
        with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
            cubin.write(kernel.asm["cubin"])
            cubin.flush()
            command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", cubin.name]
            text = subprocess.check_output(command, text=True)
        return (
            _number(r"STACK:(\d+)", text),
            _number(r"REG:(\d+)", text),
            "mma" in kernel.asm["ptx"],
        )
    import triton_grf

    decision = triton_grf.decision(kernel)
    return decision["spill_bytes"], decision["grf"], decision["has_dpas"]


def compile_launches(target, call):
    """One `Built` for each launch that `call()` makes on CPU tensors. Nothing is executed.

    `target` is an Intel GPU's name (with triton-xpu), or "sm_90" or "gfx942" (with upstream).
    """
    built = []

    def compile_only(launch, *leading):
        kernel = launch.through_jit(*leading, compile_only=True)
        built.append(Built(kernel.name, *_resources(target, kernel), kernel, launch))

    backend = backend_for(target)
    with (
        _driver_for(target),
        mock.patch.object(_backend, "_cpu_backend", lambda offline_name: backend),
        mock.patch.object(Launch, "__call__", compile_only),
    ):
        call()
    assert built, "the call launched no kernel"
    return built
