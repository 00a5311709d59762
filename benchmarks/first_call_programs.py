"""What `first_call.py` runs in each process: the first call of some autotuned kernels.

`own` tunes kernels of the corpus. The rest need `pip install fla-core`.
"""

import contextlib
import importlib
import itertools
import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import torch
import triton

from corpus import attention, matmuls, norms


def _configs(**axes):
    for point in itertools.product(*axes.values()):
        sizes = dict(zip(axes, point, strict=True))
        yield triton.Config(sizes, num_warps=sizes.pop("warps"), num_stages=sizes.pop("stages", 2))


def _own():
    x, stats = torch.empty(16, dtype=torch.bfloat16), torch.empty(16)

    def launch(kernel, configs, *arguments, **constants):
        triton.autotune(list(configs), key=[])(kernel)[(1,)](*arguments, **constants)

    def call():
        tiles = _configs(M=(64, 128), N=(64, 128, 256), K=(32,), warps=(4, 8), stages=(2, 3))
        launch(matmuls.matmul, tiles, x, x, x, 4096, 4096, 4096)
        tiles = _configs(M=(64, 128), N=(32, 64), warps=(4, 8), stages=(2, 3))
        launch(attention.causal_attention, tiles, x, x, x, x, 4096, 0.1, D=128)
        rows = _configs(warps=(1, 2, 4, 8, 16, 32))
        launch(norms.rms_norm_grad, rows, x, x, x, stats, x, stats, 4096, 8192, BLOCK=8192)
        launch(norms.looped_norm, _configs(BLOCK=(1024, 4096), warps=(4, 16)), x, x, x, 8192, 1e-6)

    return call


def _show_fla_an_xpu():
    """It asks torch about the GPU that Triton reports. Its tensors stay on the CPU."""
    name = triton.runtime.driver.active.get_current_target().arch["name"]
    vars(torch.xpu).update(
        get_device_name=lambda index=0: name,
        get_device_properties=lambda index=0: SimpleNamespace(name=name),
        device=lambda index: contextlib.nullcontext(),
        device_count=lambda: 1,
        current_device=lambda: 0,
    )
    return [torch.zeros(1, 256, 4, 128, dtype=torch.bfloat16) for _ in range(4)]


def _gated_delta_rule():
    q, k, v, _ = _show_fla_an_xpu()
    from fla.ops.gated_delta_rule import chunk_gated_delta_rule

    gate = torch.zeros(q.shape[:-1])
    return lambda: chunk_gated_delta_rule(q, k, v, gate, gate.bfloat16())


def _gated_linear_attention():
    tensors = _show_fla_an_xpu()
    from fla.ops.gla import chunk_gla

    return lambda: chunk_gla(*tensors)


def _retention():
    q, k, v, _ = (tensor.requires_grad_() for tensor in _show_fla_an_xpu())
    from fla.ops.retention import chunk_retention

    return lambda: chunk_retention(q, k, v)[0].sum().backward()


PROGRAMS = {
    "own": _own,
    "fla-delta": _gated_delta_rule,
    "fla-gla": _gated_linear_attention,
    "fla-retention": _retention,
}


class _Watch:
    """Notes the spill of each config that is timed."""

    def __init__(self, driver):
        self.spills, self._driver = {}, driver
        driver.get_benchmarker = lambda: self._run_once

    def _run_once(self, call, quantiles):
        call()
        autotuner = sys._getframe(1).f_locals
        config = f"{autotuner['self'].base_fn.__name__} {autotuner['config']}"
        self.spills[config] = self._driver.spill_bytes(self._driver.launched[-1])
        return [1.0] * len(quantiles)


def _claim_cores():
    """The plugin leaves busy cores alone, even where their work would give way to this."""
    if cores := sys.modules.get("triton_grf") and importlib.import_module(
        "triton_grf._native.cores"
    ):
        cores.idle_cores = lambda: cores.usable_cores() - 1


def main(program, result, *flags):
    if "--claim-cores" in flags:
        _claim_cores()
    watch = _Watch(triton.runtime.driver.active)
    call = PROGRAMS[program]()
    start = time.perf_counter()
    call()
    figures = {"seconds": time.perf_counter() - start, "spills": watch.spills}
    Path(result).write_text(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
