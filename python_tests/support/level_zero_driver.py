"""The inside of a process started by `support.level_zero`: Triton's XPU driver without torch."""

import contextlib
import ctypes
import os
import runpy
import sys
import tempfile
from pathlib import Path
from unittest import mock

import triton
from triton.backends import backends
from triton.backends.compiler import GPUTarget

_XPUDriver = backends["intel"].driver


@contextlib.contextmanager
def _a_file_named_ocloc():
    """From 3.5 to 3.7.0, driver.c starts only beside an OpenCL device or an ocloc. It runs none."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, PATH=folder):
        Path(folder, "ocloc").touch(mode=0o755)
        yield


class Driver(_XPUDriver):
    """Triton's own, but for what it asks of torch, and for the launcher, which only takes notes.

    `loads` has the flags of each call that reached `driver.c`; `launched`, each function handle.
    A test may replace `tamper`, which gives the flags that `driver.c` gets, or raises.
    """

    def __init__(self, library, device):
        self._helper = ctypes.PyDLL(library)
        self._helper.test_queue.restype = ctypes.c_void_p
        self._helper.test_capabilities.restype = ctypes.py_object
        self._helper.test_spill_bytes.restype = ctypes.py_object
        self.capabilities = {**_features(device), **self._helper.test_capabilities()}
        self.loads, self.launched = [], []
        self.tamper = str
        self._use(library)
        with _a_file_named_ocloc():
            load_binary = self.utils.load_binary

        def noting_flags(name, binary, shared, flags, *rest):
            self.loads.append(flags.strip())
            return load_binary(name, binary, shared, self.tamper(flags), *rest)

        self.utils.load_binary = noting_flags
        limits = self.utils.get_device_properties(0)
        self.capabilities.update(
            max_work_group_size=limits["max_work_group_size"],
            max_num_sub_groups=limits["max_work_group_size"] // min(limits["sub_group_sizes"]),
            sub_group_sizes=list(limits["sub_group_sizes"]),
        )

    def _use(self, library):
        """Triton would compile its two helpers into each new cache folder."""
        names = _XPUDriver.__init__.__globals__
        helpers = {
            "spirv_utils": names["SpirvUtils"](library),
            "arch_utils": names["ArchParser"](library),
        }
        for helper in helpers.values():
            # They are held until Python has taken apart the modules that this needs.
            del type(helper).__del__
        for scope in (names, backends["intel"].compiler.parse_target.__globals__):
            scope["compile_module_from_src"] = lambda src, name, **_: helpers[name]
        names["XPUUtils"].get_sycl_queue = lambda utils: self._helper.test_queue()
        # After 3.8 it asks torch for the driver's version, only to choose how to compile driver.c.
        names["XPUUtils"]._is_lts = lambda utils: False

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return self._helper.test_queue()

    def get_current_target(self):
        return GPUTarget("xpu", self.capabilities, 32)

    def launcher_cls(self, source, metadata):
        return lambda x, y, z, stream, function, *rest: self.launched.append(function)

    def spill_bytes(self, function):
        """What Level Zero itself says of a function handle."""
        return self._helper.test_spill_bytes(ctypes.py_object(function))


def _features(device):
    return {
        "has_fp64": device != "dg2",
        "has_subgroup_matrix_multiply_accumulate": True,
        "has_subgroup_matrix_multiply_accumulate_tensor_float32": device != "dg2",
        **dict.fromkeys(("has_subgroup_2d_block_io", "has_2d_block_io"), device != "dg2"),
        **dict.fromkeys(("has_bfloat16_conversions", "has_bfloat16_conversion"), True),
        "__intel_already_queried_extensions__": True,
    }


def main():
    _, library, device, *sys.argv = sys.argv
    triton.runtime.driver.set_active(Driver(library, device))
    folder = Path(sys.argv[0]).resolve().parent
    # As Python does, unless that would let these helpers hide modules of the same name.
    sys.path[:1] = [] if folder == Path(__file__).resolve().parent else [str(folder)]
    runpy.run_path(sys.argv[0], run_name="__main__")
