"""Compiles the launches of a call for a GPU that is not there, and reads their spills."""

import functools
import re
import subprocess
import tempfile
from dataclasses import dataclass
from unittest import mock

import torch
import triton

from triton_grf._compat.offline.driver import OfflineDriver
from triton_grf._core.simulation import Simulation
from triton_grf._core.vendors import require_any
from triton_grf_kernels import _backend
from triton_grf_kernels._launch import Launch

INTEL_TARGETS = ("bmg", "pvc", "dg2")
_VENDORS = {"sm_90": "cuda", "gfx942": "rocm"}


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

    @property
    def block_io(self):
        """Which of Intel's 2D block loads and stores the kernel makes."""
        calls = re.findall(
            r"call .*2d_?block_?(read|load|write|store)", self.kernel.asm["llir"], re.I
        )
        return {"load" if kind.lower() in ("read", "load") else "store" for kind in calls}

    @property
    def findings(self):
        """What `triton-grf report` finds in this binary. Intel only."""
        import triton_grf
        from triton_grf._report.build.decide import Compiled, Lowered
        from triton_grf._report.explain.speed.remedies import examined
        from triton_grf._report.model.job import Job

        row = triton_grf.Row.from_json(triton_grf.decision(self.kernel))
        made, ttgir = self.kernel.metadata, self.kernel.asm["ttgir"]
        with tempfile.NamedTemporaryFile("w", suffix=".ttir") as ttir:
            ttir.write(self.kernel.asm["ttir"])
            ttir.flush()
            lowered = Lowered(b"", made.threads_per_warp, made.build_flags, ttgir, made.shared)
            job = Job(self.name, row.device, "ttir", ttir.name)
            return examined(job, Compiled(row, self.kernel.kernel, lowered)).findings


@functools.cache
def _driver(target):
    driver = OfflineDriver(Simulation(target, any_device=True))
    # The JIT keeps one cache per device, so the target's name serves as the device.
    driver.get_current_device = lambda: target
    return driver


@functools.cache
def backend_for(target):
    """It needs no Triton backend for the target."""
    gpu, cpu = require_any(target), torch.device("cpu")
    if target in _VENDORS:
        return _backend.Backend(_VENDORS[target], cpu, target, gpu.xe_cores)
    return _backend._intel(cpu, gpu.simd_widths, gpu.xe_cores)


def standing_in_for(target):
    config = triton.runtime.driver
    # Reading `active` would make a newer Triton look for a real GPU.
    name = "_active" if hasattr(config, "_active") else "active"
    return mock.patch.object(config, name, _driver(target))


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

    with (
        standing_in_for(target),
        mock.patch.object(_backend, "_cpu_backend", lambda: backend_for(target)),
        mock.patch.object(Launch, "__call__", compile_only),
    ):
        call()
    assert built, "the call launched no kernel"
    return built
