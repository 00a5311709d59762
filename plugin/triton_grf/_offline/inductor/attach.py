"""Has `torch.compile` generate an XPU's kernels for CPU tensors, through the active driver."""

from __future__ import annotations

import functools
from typing import Any

from ..._core.devices import Device
from ..._inductor import attach as inductor
from ..._inductor.adapting import adapt
from ..._inductor.workers import preparations
from ..target import target_for
from ..torch import attach as host_tensors
from . import branches as inductor_branches

_NOTES = "triton_grf_notes"
_TEMPLATE_CAVEAT = "on the GPU, timing picks this template's config and what is fused into it"
_TUNING_CAVEAT = "on the GPU, coordinate descent starts from these configs and times others"
_ATTENTION_CAVEAT = "this graph calls the CPU's attention; an XPU's may need other kernels"
_USES_CPU_ATTENTION = "triton_grf_cpu_attention"
_DEFAULT_SPILL_THRESHOLD = 16


def notes_for(compiled_kernel: Any) -> dict[str, Any]:
    """What Inductor knows of a kernel that it has compiled; empty for a kernel that is not its.

    `origin` is "inductor" or "inductor-user", `config` the config as text, `spill_threshold` the
    `n_spills` above which the autotuner drops the config (None: never), and `caveat` says where a
    GPU could lead to other configs (None: nowhere).
    """
    return dict(getattr(compiled_kernel, _NOTES, {}))


def _caveat(autotuner: Any) -> str | None:
    meta = autotuner.inductor_meta
    if autotuner.custom_kernel:
        return None
    if autotuner.heuristic_type.name == "TEMPLATE":
        return _TEMPLATE_CAVEAT
    if meta.get("coordinate_descent_tuning"):
        return _TUNING_CAVEAT
    return _ATTENTION_CAVEAT if meta.get(_USES_CPU_ATTENTION) else None


def _notes(autotuner: Any, config: Any) -> dict[str, Any]:
    meta = autotuner.inductor_meta
    settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
    # The threshold applies while configs are compared, and a lone config never is.
    is_compared = len(autotuner.configs or ()) > 1 or _caveat(autotuner) == _TUNING_CAVEAT
    threshold = meta.get("spill_threshold", _DEFAULT_SPILL_THRESHOLD)
    return {
        "origin": "inductor-user" if autotuner.custom_kernel else "inductor",
        "config": ", ".join(f"{name}={value}" for name, value in settings.items()),
        "spill_threshold": threshold if is_compared and not autotuner.custom_kernel else None,
        "caveat": _caveat(autotuner),
    }


def _mark_cpu_attention(codegen: Any) -> None:
    """ATen picks the attention operator for the device before Inductor sees the graph."""
    common = codegen.TritonKernel.inductor_meta_common

    @functools.lru_cache(maxsize=1)
    def calls_it(graph: Any) -> bool:
        return any("attention_for_cpu" in str(node.target) for node in graph.nodes)

    def inductor_meta_common() -> dict[str, Any]:
        graph = getattr(codegen.V.graph, "graph", None)
        return {**common(), _USES_CPU_ATTENTION: graph is not None and calls_it(graph)}

    codegen.TritonKernel.inductor_meta_common = staticmethod(inductor_meta_common)


def _describe_device(device: Device, hints: Any) -> None:
    genuine = hints.DeviceProperties.create

    def create(torch_device: Any) -> Any:
        if torch_device.type != "cpu":
            return genuine(torch_device)
        target = target_for(device)
        return genuine(torch_device)._replace(
            type="xpu",
            multi_processor_count=device.xe_cores,
            cc=target.arch,
            warp_size=target.warp_size,
        )

    hints.DeviceProperties.create = staticmethod(functools.cache(create))


def _keep_active_driver(device: Device, helpers: Any) -> None:
    # A compile worker has no driver, and needs no more than to know the architecture.
    helpers.set_driver_to_cpu = helpers.set_driver_to_gpu = lambda: target_for(device)


def _adapt_autotuner(heuristics: Any) -> None:
    autotuner = heuristics.CachingAutotuner
    precompile = autotuner._precompile_config

    def get_device_interface(self: Any) -> Any:
        from torch._dynamo.device_interface import CpuInterface

        return CpuInterface

    @functools.wraps(precompile)
    def compile_and_annotate(self: Any, config: Any) -> Any:
        result = precompile(self, config)
        setattr(result.kernel, _NOTES, _notes(self, config))
        return result

    autotuner.get_device_interface = get_device_interface
    autotuner._precompile_config = compile_and_annotate


def _time_nothing(benchmarking: Any) -> None:
    """The CPU's times would say nothing of the GPU, so all choices tie and the first one wins."""
    benchmarker = benchmarking.Benchmarker
    benchmarker.benchmark = benchmarker.benchmark_cpu = lambda self, *args, **kwargs: 1.0


def _compile_every_template(tuning: Any) -> None:
    """A template's candidates are compiled by their first timed call, which is never made."""

    def compile_only(self: Any, *args: Any, **kwargs: Any) -> float:
        self.precompile()
        return 1.0

    tuning.TritonBenchmarkRequest.benchmark = compile_only


def _remember_no_timings(codecache: Any) -> None:
    """The file of templates' timings is shared with programs that run on real devices."""
    codecache.PersistentCache.get_local_cache = lambda self: {}
    codecache.PersistentCache.update_local_cache = lambda self, timings: None


def _configure(executes: bool, config: Any) -> None:
    config.cpu_backend = "triton"
    # Spares a C++ compiler, which would be run to probe the CPU's vector instructions.
    config.cpp.vec_isa_ok = False
    # It is a part of torch's XPU build.
    config.use_static_cuda_launcher = False
    config.benchmark_epilogue_fusion = config.benchmark_fusion = False
    config.autotune_remote_cache = config.fx_graph_remote_cache = False
    if not executes:
        # A remembered winner or graph would hide the other configs.
        config.autotune_local_cache = config.fx_graph_cache = False
        # Only this process's compiles are watched.
        config.compile_threads = 1


@functools.cache
def install(device: Device, *, executes: bool = False) -> None:
    """Take effect as Inductor is imported. Unless the driver `executes`, every config is loaded."""
    host_tensors.install(device)
    inductor.install()
    preparations.append(functools.partial(install, device, executes=True))
    inductor_branches.install()
    adapt("torch._inductor.config", functools.partial(_configure, executes))
    adapt("torch._inductor.codecache", _remember_no_timings)
    adapt("torch._inductor.codegen.triton", _mark_cpu_attention)
    adapt("torch._inductor.runtime.benchmarking", _time_nothing)
    adapt("torch._inductor.runtime.hints", functools.partial(_describe_device, device))
    adapt("torch._inductor.runtime.triton_helpers", functools.partial(_keep_active_driver, device))
    adapt("torch._inductor.runtime.triton_heuristics", _adapt_autotuner)
    if not executes:
        adapt("torch._inductor.autotune_process", _compile_every_template)
