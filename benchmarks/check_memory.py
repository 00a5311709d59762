"""How far a launch raises the process's peak memory, as it stores to more of one huge tensor.

triton-grf run [--check] benchmarks/check_memory.py
"""

from __future__ import annotations

import re
from pathlib import Path

import torch
import triton
import triton.language as tl

_MIB = 2**20
_STORAGE_MIB = 4096
_ROW = 1024
# Written to `clear_refs`, this makes Linux forget the peak so far.
_RESET_PEAK = "5"


@triton.jit
def fill_rows(table, rows, WIDTH: tl.constexpr):
    tl.store(table + tl.load(rows + tl.program_id(0)) * WIDTH + tl.arange(0, WIDTH), 1.0)


def _peak_mib() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def rise_mib(table: torch.Tensor, touched_mib: int) -> float:
    """For rows scattered over the whole table. They are resident before the launch."""
    table = table.view(-1, _ROW)
    rows = torch.randperm(len(table))[: touched_mib * _MIB // table[0].nbytes].to(table.device)
    table[rows] = 0
    fill_rows[(1,)](table, rows, _ROW)
    Path("/proc/self/clear_refs").write_text(_RESET_PEAK)
    before = _peak_mib()
    fill_rows[(len(rows),)](table, rows, _ROW)
    return _peak_mib() - before


def main() -> None:
    torch.manual_seed(0)
    for dtype in (torch.float32, torch.bfloat16):
        table = torch.empty(_STORAGE_MIB * _MIB // dtype.itemsize, dtype=dtype, device="xpu")
        for touched_mib in (1, 16, 256):
            rise = rise_mib(table, touched_mib)
            print(f"{dtype}, {touched_mib} of {_STORAGE_MIB} MiB touched: {rise:.0f} MiB more")


if __name__ == "__main__":
    main()
