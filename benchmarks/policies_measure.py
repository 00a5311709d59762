"""Runs workloads under one policy and times each Triton launch. `policies.py` starts it."""

from __future__ import annotations

import functools
import json
import runpy
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import triton
import triton.testing

import triton_grf
import triton_grf_kernels as kernels

DEVICE = kernels.default_device()
ON_XPU = DEVICE.type == "xpu"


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


def _tensors(arguments: Sequence[Any]) -> list[torch.Tensor]:
    found = []
    for argument in arguments:
        if isinstance(argument, tuple):
            found += _tensors(argument)
        # A tensor descriptor, and the result of `triton.reinterpret`, hold theirs as `base`.
        elif isinstance(tensor := getattr(argument, "base", argument), torch.Tensor):
            found.append(tensor)
    return found


def _time_us(launch: Callable[[], object], tensors: list[torch.Tensor]) -> float:
    """The tensors are left as they were, so the program's results stay right."""
    storages = [tensor.untyped_storage() for tensor in tensors]
    saved = [storage.clone() for storage in storages]
    milliseconds = triton.testing.do_bench(launch, return_mode="median")
    for storage, copy in zip(storages, saved, strict=True):
        storage.copy_(copy)
    return 1000 * float(milliseconds)


class LaunchTimer:
    """Times each compiled kernel once for each set of shapes that it is launched on.

    A row is a kernel's name and shapes, and its last launch counts: after autotuning, the winner.
    """

    def __init__(self) -> None:
        self.workload = ""
        self.timings: dict[str, dict[str, Any]] = {}
        self._us: dict[tuple[str, str], float] = {}

    def _launch(self, kernel: Any, launcher: Any, *arguments: Any, **keywords: Any) -> Any:
        launch = functools.partial(launcher, *arguments, **keywords)
        tensors = _tensors(arguments)
        shapes = dict.fromkeys("x".join(map(str, tensor.shape)) for tensor in tensors)
        row = f"{self.workload}: {kernel.name} {' '.join(shapes)}"
        if (row, kernel.hash) not in self._us:
            self._us[row, kernel.hash] = _time_us(launch, tensors)
        decision = triton_grf.decision(kernel)
        self.timings[row] = {"us": self._us[row, kernel.hash], "decision": decision}
        return launch()

    def install(self) -> None:
        load = triton.compiler.CompiledKernel._init_handles

        def load_and_wrap(kernel: Any) -> None:
            loaded = kernel.module is not None
            load(kernel)
            if not loaded:
                slot = "_run" if "_run" in vars(kernel) else "run"
                setattr(kernel, slot, functools.partial(self._launch, kernel, vars(kernel)[slot]))

        triton.compiler.CompiledKernel._init_handles = load_and_wrap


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
    timer = LaunchTimer()
    timer.install()
    errors: dict[str, str | None] = {}
    results = {
        "device": triton.runtime.driver.active.get_current_target().arch["name"],
        "on_xpu": ON_XPU,
        "torch": torch.__version__,
        "triton": triton.__version__,
        "timings": timer.timings,
        "errors": errors,
    }
    for workload in workloads:
        # Saved as it goes, in case the next workload takes the process down.
        Path(output).write_text(json.dumps(results))
        timer.workload = Path(workload).name
        errors[workload] = _run(workload)
    Path(output).write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
