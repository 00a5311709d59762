"""Has `torch.compile` generate an XPU's kernels for CPU tensors, through the active driver."""

from __future__ import annotations

import functools
from typing import Any

from ...._core.devices import Device
from ...._patching.patches import Layer, Patch, around, replaced_by
from ...inductor import attach as inductor
from ...inductor.adapting import adapt, configure
from ...inductor.workers import preparations
from ..target import target_for
from ..torch import attach as host_tensors
from . import branches, notes


@functools.cache
def _properties(device: Device, genuine: Any, *arguments: Any) -> Any:
    properties = genuine(*arguments)
    if properties.type != "cpu":
        return properties
    target = target_for(device)
    return properties._replace(
        type="xpu",
        multi_processor_count=device.xe_cores,
        cc=target.arch,
        warp_size=target.warp_size,
    )


def _cpu_interface(autotuner: Any) -> Any:
    from torch._dynamo.device_interface import CpuInterface

    return CpuInterface


def _compile_only(request: Any, *args: Any, **kwargs: Any) -> float:
    request.precompile()
    return 1.0


def layer(device: Device, *, executes: bool) -> Layer:
    runtime = "torch._inductor.runtime"
    patches = [
        Patch(
            f"{runtime}.hints:DeviceProperties.create",
            around(functools.partial(_properties, device)),
            "describes the GPU in place of the CPU",
        ),
        *(
            Patch(
                f"{runtime}.triton_helpers:{name}",
                # A compile worker has no driver, and needs only to know the architecture.
                replaced_by(lambda: target_for(device)),
                "keeps the stand-in driver active",
            )
            for name in ("set_driver_to_cpu", "set_driver_to_gpu")
        ),
        Patch(
            f"{runtime}.triton_heuristics:CachingAutotuner.get_device_interface",
            replaced_by(_cpu_interface),
            "the tensors are on the CPU",
        ),
        Patch(
            f"{runtime}.triton_heuristics:CachingAutotuner._precompile_config",
            around(notes.compile_and_annotate),
            "notes each kernel's config, and whether Inductor would discard it",
        ),
        Patch(
            "torch._inductor.codegen.triton:TritonKernel.inductor_meta_common",
            around(notes.mark_cpu_attention),
            "notes that the graph calls the CPU's attention",
        ),
        *(
            Patch(
                f"{runtime}.benchmarking:Benchmarker.{name}",
                replaced_by(lambda self, *args, **kwargs: 1.0),
                "the CPU's times say nothing of the GPU, so all choices tie and the first wins",
            )
            for name in ("benchmark", "benchmark_cpu")
        ),
        *(
            Patch(
                f"torch._inductor.codecache:PersistentCache.{name}",
                replaced_by(lambda self, *timings: {}),
                "the file of templates' timings is shared with programs on real devices",
            )
            for name in ("get_local_cache", "update_local_cache")
        ),
    ]
    if not executes:
        patches.append(
            Patch(
                "torch._inductor.autotune_process:TritonBenchmarkRequest.benchmark",
                replaced_by(_compile_only),
                "a template's candidates are compiled by a timed call, which is never made",
            )
        )
    return Layer("Inductor with no GPU, under `run` and `report`", tuple(patches))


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
    branches.install()
    configure("torch._inductor.config", functools.partial(_configure, executes))
    adapt(layer(device, executes=executes))
