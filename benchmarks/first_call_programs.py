"""What `first_call.py` runs in each process: the first call of some autotuned kernels.

`own` tunes kernels of the corpus. The rest need `pip install fla-core`.
"""

import contextlib
import functools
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
    """Notes the spill of each config that is timed, and how long each compile took."""

    def __init__(self, driver):
        self.spills, self.batches, self._compiles, self._driver = {}, [], [], driver
        driver.get_benchmarker = lambda: self._run_once
        triton.compiler.compile = functools.partial(self._compile, triton.compiler.compile)
        # From 3.6 Triton's passes release the GIL, and only the front end holds it.
        self._front_ends = [] if hasattr(triton, "knobs") else None
        if self._front_ends is not None:
            source = triton.compiler.ASTSource
            source.make_ir = self._front_end(source.make_ir)

    def _front_end(self, make_ir):
        def timed(*arguments):
            start = time.thread_time()
            module = make_ir(*arguments)
            self._front_ends.append(time.thread_time() - start)
            return module

        return timed

    def _compile(self, compile_kernel, *arguments, **named):
        start, process_start = time.perf_counter(), time.thread_time()
        try:
            return compile_kernel(*arguments, **named)
        finally:
            self._compiles.append((start, time.perf_counter(), time.thread_time() - process_start))

    def _run_once(self, call, quantiles):
        if self._compiles:
            starts, ends, own = zip(*sorted(self._compiles), strict=True)
            compiles = [end - start for start, end in zip(starts, ends, strict=True)]
            seconds = max(ends) - starts[0]
            held = own if self._front_ends is None else self._front_ends
            self.batches.append(
                {"seconds": seconds, "compiles": compiles, "gil_seconds": sum(held)}
            )
            self._front_ends = self._front_ends and []
        call()
        self._compiles.clear()
        autotuner = sys._getframe(1).f_locals
        config = f"{autotuner['self'].base_fn.__name__} {autotuner['config']}"
        self.spills[config] = self._driver.spill_bytes(self._driver.launched[-1])
        return [1.0] * len(quantiles)


def main(program, result):
    watch = _Watch(triton.runtime.driver.active)
    call = PROGRAMS[program]()
    start = time.perf_counter()
    call()
    figures = {"seconds": time.perf_counter() - start, "spills": watch.spills}
    Path(result).write_text(json.dumps({**figures, "batches": watch.batches}))


if __name__ == "__main__":
    main(*sys.argv[1:])
