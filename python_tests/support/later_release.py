"""Gives the installed release the outward shape of 3.9, then runs pytest on it.

3.9 cannot be installed or built here, so this follows Intel's pull requests and tests. On 3.3 it
also brings what 3.6 did. The IR passes, the SPIR-V and the driver beneath stay real. Run it with
`support.level_zero`.
"""

import dataclasses
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import triton
from triton.backends import backends
from triton.compiler import CompiledKernel

from support.releases import INSTALLED, Shape, shape_under_test

SHAPE = shape_under_test()
Backend = backends["intel"].compiler
NAMES = Backend.parse_target.__globals__
LARGE_FLAG = "-cl-intel-256-GRF-per-thread"
AUTO_FLAG = "-cl-intel-enable-auto-large-GRF-mode"


def _reshape_loader(driver):
    load_3_3 = driver.utils.load_binary

    def load_binary(name, binary, shared, flags, *rest):
        is_spv, device, _largest_mode = rest
        os.putenv("TRITON_XPU_GEN_NATIVE_CODE", str(int(not is_spv)))
        try:
            # 3.3 makes and discards a retry of its own, so this one does not add to `loads`.
            handles = load_3_3(name, binary, shared, flags, device)
            if is_spv and "GRF" not in flags and handles[3] > SHAPE.retry_above_bytes:
                flags = f"{flags} {LARGE_FLAG}"
                handles = load_3_3(name, binary, shared, flags, device)
                driver.loads.pop()
        finally:
            os.unsetenv("TRITON_XPU_GEN_NATIVE_CODE")
        driver.utils.last_flags = flags
        return (*handles[:3], SHAPE.n_spills(handles[3]), 1024)

    def init_handles(kernel):
        if kernel.module is not None:
            return
        kernel._run = driver.launcher_cls(kernel.src, kernel.metadata)
        metadata = kernel.metadata
        rest = (not metadata.generate_native_code, 0, "256")
        kernel.module, kernel.function, kernel.n_regs, kernel.n_spills, kernel.n_max_threads = (
            driver.utils.load_binary(
                kernel.name, kernel.kernel, metadata.shared, metadata.build_flags, *rest
            )
        )
        kernel.metadata = metadata._replace(build_flags=driver.utils.last_flags)

    def run(kernel):
        if getattr(kernel, "_run", None) is None:
            kernel._init_handles()
        return kernel._run

    driver.utils.load_binary = load_binary
    del CompiledKernel.__getattribute__
    CompiledKernel._init_handles, CompiledKernel.run = init_handles, property(run)


def _count_spills_per_lane(driver):
    load_in_bytes = driver.utils.load_binary

    def load_binary(*arguments):
        module, function, n_regs, spill_bytes, most_threads = load_in_bytes(*arguments)
        return module, function, n_regs, SHAPE.n_spills(spill_bytes), most_threads

    driver.utils.load_binary = load_binary


def _reshape_options():
    @dataclasses.dataclass
    class XPUOptions(NAMES["XPUOptions"]):
        grf_mode: str = "default"

    NAMES["XPUOptions"] = XPUOptions


def _reshape_stages():
    def make_spv(cls, src, metadata, options):
        spirv, metadata["name"] = NAMES["intel"].translate_to_spirv(src)
        # The plugin learns of the 512 mode from this function's constants.
        modes = (*SHAPE.grf_modes[:2], "512")
        flags = {mode: f" -cl-intel-{mode}-GRF-per-thread" for mode in modes}
        flags.update(default="", auto=f" {AUTO_FLAG}")
        if options.grf_mode not in flags:
            raise RuntimeError(f"no such mode: {options.grf_mode}")
        metadata["build_flags"] = metadata.get("build_flags", "") + flags[options.grf_mode]
        return spirv

    def make_zebin(cls, src, metadata, options):
        raise AssertionError("Triton's own native build, with its own retry, was reached")

    def add_stages(self, stages, options, language="triton"):
        stages_3_3(self, stages, options)
        if options.generate_native_code:
            stages["zebin"] = lambda src, metadata: self.make_zebin(src, metadata, options)
        if hook := triton.knobs.runtime.add_stages_inspection_hook:
            hook(self, stages, options, language, None)

    stages_3_3 = Backend.add_stages
    Backend.make_spv = classmethod(make_spv)
    Backend.make_zebin, Backend.add_stages = classmethod(make_zebin), add_stages
    triton.knobs = SimpleNamespace(runtime=SimpleNamespace(add_stages_inspection_hook=None))


def _generate_subclasses():
    subclasses = {}

    def new(cls, target):
        made = type("XPUBackendImpl", (Backend,), {})
        return object.__new__(subclasses.setdefault(target.arch["architecture"], made))

    Backend.__new__ = staticmethod(new)


def _read_zebin_stage():
    construct = CompiledKernel.__init__

    def construct_with_zebin(kernel, src, files, hash):
        others = {name: path for name, path in files.items() if not name.endswith(".zebin")}
        construct(kernel, src, others, hash)
        for name in files.keys() - others.keys():
            kernel.asm["zebin"] = Path(files[name]).read_bytes()
        kernel.kernel = kernel.asm[getattr(kernel.metadata, "binary_ext", "spv")]

    CompiledKernel.__init__ = construct_with_zebin


if __name__ == "__main__":
    assert "triton_grf" not in sys.modules
    if not Shape(INSTALLED).keeps_retry:
        _reshape_loader(triton.runtime.driver.active)
    elif SHAPE.version > INSTALLED:
        _count_spills_per_lane(triton.runtime.driver.active)
    if not Shape(INSTALLED).staged:
        _reshape_options()
        _reshape_stages()
        _generate_subclasses()
        _read_zebin_stage()
    NAMES["MAX_REG_SPILL_SLOTS_PER_LANE"] = 16
    sys.exit(pytest.main(sys.argv[1:]))
