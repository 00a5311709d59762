"""What `first_call.py` runs in each process: the first call of some autotuned kernels.

`own` tunes kernels of the corpus. `model` needs `pip install transformers`, and the rest
`pip install fla-core`. With `--prebuild` in place of a result's file, it only makes the call.
"""

import contextlib
import importlib
import itertools
import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import triton


def _configs(**axes):
    for point in itertools.product(*axes.values()):
        sizes = dict(zip(axes, point, strict=True))
        yield triton.Config(sizes, num_warps=sizes.pop("warps"), num_stages=sizes.pop("stages", 2))


def _own():
    import torch

    from corpus import attention, matmuls, norms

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
    import torch

    tensors = [torch.zeros(1, 256, 4, 128, dtype=torch.bfloat16) for _ in range(4)]
    if torch.xpu.is_available():
        return tensors
    name = triton.runtime.driver.active.get_current_target().arch["name"]
    vars(torch.xpu).update(
        get_device_name=lambda index=0: name,
        get_device_properties=lambda index=0: SimpleNamespace(name=name),
        device=lambda index: contextlib.nullcontext(),
        device_count=lambda: 1,
        current_device=lambda: 0,
    )
    return tensors


def _gated_delta_rule():
    q, k, v, _ = _show_fla_an_xpu()
    from fla.ops.gated_delta_rule import chunk_gated_delta_rule

    gate = q.new_zeros(q.shape[:-1]).float()
    return lambda: chunk_gated_delta_rule(q, k, v, gate, gate.bfloat16())


def _gated_linear_attention():
    tensors = _show_fla_an_xpu()
    from fla.ops.gla import chunk_gla

    return lambda: chunk_gla(*tensors)


def _retention():
    q, k, v, _ = (tensor.requires_grad_() for tensor in _show_fla_an_xpu())
    from fla.ops.retention import chunk_retention

    return lambda: chunk_retention(q, k, v)[0].sum().backward()


def _give_torch_an_xpu():
    """The simulated device for torch's tensors. Triton keeps the real driver's properties."""
    from triton_grf._compat.device import attach
    from triton_grf._compat.offline import inductor
    from triton_grf._compat.triton.targets import OFFLINE_KEY
    from triton_grf._core.simulation import Simulation

    attach.install(gpu := Simulation(os.environ["BENCHMARK_DEVICE"]))
    inductor.install(gpu)
    import torch

    real = triton.runtime.driver.active.capabilities
    properties = {k: v for k, v in torch.xpu.get_device_capability().items() if k != OFFLINE_KEY}
    torch.xpu.get_device_capability = lambda device=None: properties | real
    # As on a GPU, a second process finds the compiled graph.
    importlib.import_module("torch._inductor.config").fx_graph_cache = True


def _model():
    """A forward pass of DistilGPT2 under `torch.compile`. Its weights make no difference."""
    if "BENCHMARK_DEVICE" in os.environ:
        _give_torch_an_xpu()
    import torch
    from transformers import GPT2Config, GPT2Model

    model = torch.compile(GPT2Model(GPT2Config(n_layer=6, use_cache=False)).eval().to("xpu"))
    tokens = torch.zeros(2, 128, dtype=torch.long, device="xpu")
    return torch.no_grad()(lambda: model(tokens))


PROGRAMS = {
    "model": _model,
    "own": _own,
    "fla-delta": _gated_delta_rule,
    "fla-gla": _gated_linear_attention,
    "fla-retention": _retention,
}


class _Watch:
    """Notes the spill of each config that is timed, and each kernel that is loaded."""

    def __init__(self, driver):
        self.spills, self._driver = {}, driver
        self.launchers, launcher_cls = [], driver.launcher_cls
        driver.get_benchmarker = lambda: self._run_once
        driver.launcher_cls = lambda *given: self.launchers.append(given[0]) or launcher_cls(*given)

    def host_code(self):
        """The C++ that Triton would have compiled, which the driver here does not need."""
        from triton_grf._compat.prebuild import launchers

        codes = [*launchers.helpers(also_lts=False), *map(launchers.launcher_of, self.launchers)]
        return list(dict.fromkeys((code.name, code.text) for code in codes if code))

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
    if result == "--prebuild":
        PROGRAMS[program]()()
        return
    if "--claim-cores" in flags:
        _claim_cores()
    watch = _Watch(triton.runtime.driver.active)
    call = PROGRAMS[program]()
    start, cpu_start = time.perf_counter(), sum(os.times()[:4])
    call()
    figures = {"seconds": time.perf_counter() - start, "spills": watch.spills}
    # With the children that have ended, as stock's ocloc has and the plugin's workers have not.
    figures["cpu_seconds"] = sum(os.times()[:4]) - cpu_start
    figures.update(kernels=len(watch.launchers), host_code=watch.host_code())
    Path(result).write_text(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
