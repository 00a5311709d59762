"""The ways to name a GPU that `HostMode` does not see: other threads, autocast, generators."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

import torch

from ...._patching.patches import Layer, Patch, around
from .placement import GPU_TYPES, HostMode, names_gpu, on_host


def _in_mode(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if any(isinstance(m, HostMode) for m in torch.overrides._get_current_function_mode_stack()):
        return function(*args, **kwargs)
    with HostMode():
        return function(*args, **kwargs)


def _start_in_mode(start: Any, thread: threading.Thread) -> None:
    """A mode belongs to one thread, and Python has no hook that runs in each new one."""
    thread.run = functools.partial(_in_mode, thread.run)  # type: ignore[method-assign]
    start(thread)


def _with_cpu_arguments(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    def host(value: Any) -> Any:
        return "cpu" if not isinstance(value, int) and names_gpu(value) else value

    return function(*map(host, args), **{key: host(value) for key, value in kwargs.items()})


def _autocast_on_host(
    construct: Any, region: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any
) -> None:
    if device_type in GPU_TYPES:
        device_type, dtype = "cpu", dtype or torch.get_autocast_dtype(device_type)
    construct(region, device_type, dtype, *args, **kwargs)


def _set_autocast(states: dict[str, tuple[bool, torch.dtype]]) -> None:
    for gpu, (enabled, dtype) in states.items():
        torch.set_autocast_enabled(gpu, enabled)
        torch.set_autocast_dtype(gpu, dtype)


def _enter_for_all(enter: Any, region: Any) -> Any:
    gpus = GPU_TYPES if region.device == "cpu" else ()
    region.earlier_gpu_states = {
        gpu: (torch.is_autocast_enabled(gpu), torch.get_autocast_dtype(gpu)) for gpu in gpus
    }
    _set_autocast(dict.fromkeys(gpus, (region._enabled, region.fast_dtype)))
    return enter(region)


def _leave_for_all(leave: Any, region: Any, *error: Any) -> Any:
    _set_autocast(region.earlier_gpu_states)
    return leave(region, *error)


def _generator_on_host(genuine: Any) -> type:
    class LikeGenuine(type(genuine)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, genuine)

    class Generator(genuine, metaclass=LikeGenuine):
        def __new__(cls, device: Any = "cpu") -> Any:
            return genuine(on_host(device))

    return Generator


LAYER = Layer(
    "Tensors on the CPU for a GPU's, under `run` and `report`",
    (
        Patch(
            "torch.autograd:_engine_run_backward",
            around(_in_mode),
            "a mode is suspended while it handles a call, and `backward()` is one",
        ),
        Patch(
            "threading:Thread.start",
            around(_start_in_mode),
            "torch's modes are per thread, and a data loader's threads make tensors too",
        ),
        Patch("torch:autocast.__init__", around(_autocast_on_host), "casts on the CPU"),
        Patch(
            "torch:autocast.__enter__",
            around(_enter_for_all),
            "libraries ask whether the GPU's autocast is on, and cast their kernels' inputs if so",
        ),
        Patch("torch:autocast.__exit__", around(_leave_for_all), "restores the GPU's autocast"),
        Patch("torch:Generator", _generator_on_host, "draws on the CPU"),
        *(
            Patch(f"torch:{name}", around(_with_cpu_arguments), "takes the CPU for a GPU")
            for name in (
                "set_default_device",
                "amp.custom_fwd",
                "amp.custom_bwd",
                "amp.GradScaler.__init__",
            )
        ),
    ),
)
