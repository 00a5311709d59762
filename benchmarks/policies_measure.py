"""Runs the workloads, in a process that `policies.py` starts and watches."""

from __future__ import annotations

import json
import runpy
import sys
import traceback
from pathlib import Path
from unittest import mock

import torch

import triton_grf_kernels as kernels
from triton_grf._compat.probe.hooks import recorder
from triton_grf._core import simulation

DEVICE = kernels.default_device()
ON_XPU = DEVICE.type == "xpu" and simulation.of_this_process() is None


def _size(on_xpu: int, on_cpu: int) -> int:
    return on_xpu if ON_XPU else on_cpu


def _random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.float16, device=DEVICE)


def _smoothquant() -> None:
    for width in (4096, 8192, 28672):
        kernels.smoothquant(_random(_size(4096, 4), width), torch.rand(width, device=DEVICE))


def _gdn_split() -> None:
    heads = {"num_k_heads": 4, "num_v_heads": 12, "head_k_dim": 128, "head_v_dim": 128}
    for rows in (8, _size(4096, 64)):
        kernels.gdn_split(_random(rows, 4096), _random(rows, 24), **heads, layout="contiguous")


def _matmul() -> None:
    side = _size(4096, 128)
    for rows in (16, side):
        kernels.matmul(_random(rows, side), _random(side, side))


def _grouped_matmul() -> None:
    groups, rows, side = 8, _size(512, 16), _size(2048, 64)
    sizes = torch.full((groups,), rows, dtype=torch.int32, device=DEVICE)
    kernels.grouped_matmul(_random(groups * rows, side), _random(groups, side, side), sizes)


def _grouped_conv() -> None:
    side = _size(28, 8)
    x = _random(_size(128, 1), side, side, 256).permute(0, 3, 1, 2).requires_grad_()
    weight = _random(256, 3, 3, 8).permute(0, 3, 1, 2).requires_grad_()
    y = kernels.grouped_conv(x, weight, padding=1, groups=32)
    y.backward(torch.randn_like(y))


_KERNEL_SET = {
    call.__name__.lstrip("_"): call
    for call in (_smoothquant, _gdn_split, _matmul, _grouped_matmul, _grouped_conv)
}


def _run(workload: str) -> str | None:
    """What went wrong, if anything."""
    torch.manual_seed(0)
    try:
        if workload in _KERNEL_SET:
            _KERNEL_SET[workload]()
        else:
            folders = [str(Path(workload).resolve().parent), *sys.path]
            with mock.patch.multiple(sys, argv=[workload], path=folders):
                runpy.run_path(workload, run_name="__main__")
    except SystemExit as ending:
        return f"exit status {ending.code}" if ending.code else None
    except Exception as error:
        traceback.print_exc()
        return f"{type(error).__name__}: {error}".splitlines()[0]
    return None


def main(output: str, *workloads: str) -> None:
    errors: dict[str, str | None] = {}
    for workload in workloads:
        recorder().section = Path(workload).name
        errors[workload] = _run(workload)
        # Saved as it goes, in case the next workload takes the process down.
        Path(output).write_text(json.dumps(errors))


if __name__ == "__main__":
    main(*sys.argv[1:])
