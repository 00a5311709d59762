"""Has `torch.compile` generate an XPU's kernels for CPU tensors, through the active driver."""

from __future__ import annotations

import functools
from typing import Any

from .._devices import Device
from .._imports import when_imported
from . import host_tensors, inductor, inductor_branches
from .offline import target_for

_NOTES = "triton_grf_notes"
_TEMPLATE_CAVEAT = "Inductor picks among this template's configs by timing them on the GPU"
_TUNING_CAVEAT = (
    "coordinate descent adds configs by timing on the GPU; these are its starting points"
)
_DEFAULT_SPILL_THRESHOLD = 16


def notes_for(compiled_kernel: Any) -> dict[str, Any]:
    """What Inductor knows of a kernel that it has compiled; empty for a kernel that is not its.

    `origin` is "inductor" or "inductor-user", `config` the config as text, `spill_threshold` the
    `n_spills` above which the autotuner drops the config (None: never), and `caveat` says where a
    GPU could lead to other configs (None: nowhere).
    """
    return dict(getattr(compiled_kernel, _NOTES, {}))


def _notes(autotuner: Any, config: Any) -> dict[str, Any]:
    meta = autotuner.inductor_meta
    settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
    caveat = None
    if autotuner.heuristic_type.name == "TEMPLATE":
        caveat = _TEMPLATE_CAVEAT
    elif meta.get("coordinate_descent_tuning") and not autotuner.custom_kernel:
        caveat = _TUNING_CAVEAT
    threshold = meta.get("spill_threshold", _DEFAULT_SPILL_THRESHOLD)
    return {
        "origin": "inductor-user" if autotuner.custom_kernel else "inductor",
        "config": ", ".join(f"{name}={value}" for name, value in settings.items()),
        "spill_threshold": None if autotuner.custom_kernel else threshold,
        "caveat": caveat,
    }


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
    benchmarking.Benchmarker.benchmark = lambda self, *args, **kwargs: 1.0


def _configure(executes: bool, config: Any) -> None:
    config.cpu_backend = "triton"
    # Spares a C++ compiler, which would be run to probe the CPU's vector instructions.
    config.cpp.vec_isa_ok = False
    # It is a part of torch's XPU build.
    config.use_static_cuda_launcher = False
    if not executes:
        # A remembered winner would hide the other configs, and only this process is watched.
        config.autotune_local_cache = config.autotune_remote_cache = False
        config.compile_threads = 1


@functools.cache
def install(device: Device, *, executes: bool = False) -> None:
    """Take effect as Inductor is imported. Unless the driver `executes`, every config is loaded."""
    host_tensors.install(device)
    inductor.install()
    inductor_branches.install()
    for module, adapt in {
        "config": functools.partial(_configure, executes),
        "runtime.hints": functools.partial(_describe_device, device),
        "runtime.triton_helpers": functools.partial(_keep_active_driver, device),
        "runtime.triton_heuristics": _adapt_autotuner,
        "runtime.benchmarking": _time_nothing,
    }.items():
        when_imported(f"torch._inductor.{module}", adapt)
