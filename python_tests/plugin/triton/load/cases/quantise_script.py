"""Launches the row quantiser at block 8192, and prints what Triton and the driver say of it."""

import json
import shutil

import triton

from support.null_driver import Pointer
from support.samples import quantise
from triton_grf._native.locate import candidates

driver = triton.runtime.driver.active
pointers = map(Pointer, ("float16", "float32", "int8", "float32"))
kernel = quantise[(1,)](*pointers, 8192, BLOCK=8192, num_warps=4)
result = {
    "n_regs": kernel.n_regs,
    "n_spills": kernel.n_spills,
    "launched_spill_bytes": driver.spill_bytes(*driver.launched),
    "loads": driver.loads,
    "sees_ocloc": bool(candidates() or shutil.which("ocloc")),
}
print(json.dumps(result))
