"""`torch.xpu`, `torch.cuda` and `torch.accelerator` as the script sees them: one idle GPU."""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import psutil
import torch

from ...._core.devices import Device
from ...._core.vendors import OtherGpu
from ...._patching.patches import Layer, Patch, Wrapper, around, replaced_by
from ..target import capabilities
from .callers import is_script, names_xpu
from .placement import STAND_IN

# Ampere: scripts then use bfloat16, and none of the features that only later NVIDIA parts have.
_CUDA_CAPABILITY = (8, 0)
# Hopper's, and the major version that ROCm gives for gfx942.
_OTHER_CAPABILITY = (9, 0)
_SIMD = 32
# Each answer is also kept under this prefix, bare: Dynamo cannot trace a look at the caller.
TRACEABLE_PREFIX = "_triton_grf_"
_DO_NOTHING = (
    "empty_cache",
    "init",
    "reset_accumulated_memory_stats",
    "reset_max_memory_allocated",
    "reset_peak_memory_stats",
    "set_device",
    "set_device_index",
    "set_stream",
    "synchronize",
)
_SCOPES = ("device", "device_index", "device_of", "_DeviceGuard")
_ZERO = (
    "current_device",
    "current_device_index",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
)


class Event:
    """Work on the CPU is done when its call returns, so an event is a reading of the clock."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        self._seconds = time.perf_counter()

    def record(self, stream: object = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end_event: Event) -> float:
        return (end_event._seconds - self._seconds) * 1e3

    def query(self) -> bool:
        return True

    def synchronize(self, stream: object = None) -> None:
        """Nothing is ever pending."""

    wait = synchronize


class Scope:
    """Selects a device or a stream, of which there is only one."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    def __enter__(self) -> Scope:
        return self

    def __exit__(self, *error: object) -> None:
        pass


class Stream(Scope):
    device = STAND_IN
    cuda_stream = sycl_queue = 0

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def query(self) -> bool:
        return True

    def synchronize(self, other: object = None) -> None:
        """Nothing is ever pending."""

    wait_event = wait_stream = synchronize


def properties(device: Device) -> SimpleNamespace:
    """The fields of both vendors' device properties. The memory is this machine's."""
    return SimpleNamespace(
        **capabilities(device),
        total_memory=psutil.virtual_memory().total,
        local_mem_size=device.shared_memory_bytes,
        max_compute_units=device.xe_cores * device.eus_per_core,
        major=_CUDA_CAPABILITY[0],
        minor=_CUDA_CAPABILITY[1],
        multi_processor_count=device.xe_cores,
        shared_memory_per_block=device.shared_memory_bytes,
        shared_memory_per_block_optin=device.shared_memory_bytes,
        warp_size=_SIMD,
    )


def _answers(device: Device) -> dict[str, Callable[..., Any]]:
    def always(value: object) -> Callable[..., Any]:
        return lambda *args, **kwargs: value

    def manual_seed(seed: int) -> None:
        torch.default_generator.manual_seed(int(seed))

    return {
        **dict.fromkeys(_DO_NOTHING, always(None)),
        **dict.fromkeys(_ZERO, always(0)),
        **dict.fromkeys(("is_available", "is_initialized", "is_bf16_supported"), always(True)),
        **dict.fromkeys(("current_stream", "default_stream"), always(Stream())),
        **dict.fromkeys(("manual_seed", "manual_seed_all"), manual_seed),
        "current_accelerator": always(STAND_IN),
        "device_count": always(1),
        "get_device_capability": always(capabilities(device)),
        "get_device_name": always(capabilities(device)["name"]),
        "get_device_properties": always(properties(device)),
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "set_rng_state": lambda new_state, device=None: torch.set_rng_state(new_state),
        "initial_seed": torch.initial_seed,
        "is_current_stream_capturing": always(False),
        "mem_get_info": always((properties(device).total_memory,) * 2),
        "stream": Scope,
    }


def _is_cuda_available() -> bool:
    """Code that chooses between the vendors must take the branch it would take on an XPU."""
    return not names_xpu(sys._getframe(3))


def _answer_script(
    answer: Callable[..., Any], genuine: Callable[..., Any], *args: Any, **kwargs: Any
) -> Any:
    return (answer if is_script(sys._getframe(2)) else genuine)(*args, **kwargs)


def _stand_in_class(stand_in: type, genuine: type) -> type:
    """A class that torch takes for `genuine`, and whose instances are `stand_in`s in the script."""

    def create(cls: type, *args: Any, **kwargs: Any) -> Any:
        return (stand_in if is_script(sys._getframe(1)) else genuine)(*args, **kwargs)

    def is_instance(cls: type, instance: object) -> bool:
        return isinstance(instance, (genuine, stand_in))

    metaclass = type("Either", (type(genuine),), {"__instancecheck__": is_instance})
    members = {"__new__": create, "__init__": lambda *_, **__: None}
    return metaclass(genuine.__name__, (genuine,), {**members, "__module__": genuine.__module__})


def layer(device: Device) -> Layer:
    """Answer for `device` when the script asks, and as before when a framework does."""
    answers = _answers(device)
    for_cuda: dict[str, Callable[..., Any]] = {
        **answers,
        "is_available": _is_cuda_available,
        "get_device_capability": lambda device=None: _CUDA_CAPABILITY,
    }
    for_xpu = answers
    if isinstance(device, OtherGpu):
        for_xpu = {**answers, "is_available": lambda: False}
        for_cuda.update(
            is_available=lambda: True, get_device_capability=lambda *_: _OTHER_CAPABILITY
        )
    classes = {"Event": Event, "Stream": Stream, **dict.fromkeys(_SCOPES, Scope)}
    patches = []
    for module, its_answers in (
        (torch.xpu, for_xpu),
        (torch.cuda, for_cuda),
        (torch.accelerator, answers),
    ):
        for name in sorted((its_answers.keys() | classes.keys()) & vars(module).keys()):
            wrapper: Wrapper
            if name in classes:
                bare: object = classes[name]
                wrapper = functools.partial(_stand_in_class, classes[name])
            else:
                answer = its_answers[name]
                bare = answers[name] if answer is _is_cuda_available else answer
                wrapper = around(functools.partial(_answer_script, answer))
            patches += [
                Patch(f"{module.__name__}:{name}", wrapper, "answers the script for the GPU"),
                Patch(
                    f"{module.__name__}:{TRACEABLE_PREFIX}{name}",
                    replaced_by(bare),
                    "the same answer, for Dynamo to trace",
                    adds=True,
                ),
            ]

    def missing_from_cpu(name: str) -> Any:
        if (name in answers or name in classes) and is_script(sys._getframe(1)):
            return getattr(torch.xpu, name, answers.get(name))
        raise AttributeError(f"module 'torch.cpu' has no attribute {name!r}")

    reason = "`getattr(torch, tensor.device.type)` leads a script here"
    patches.append(Patch("torch.cpu:__getattr__", replaced_by(missing_from_cpu), reason, adds=True))
    patches += [
        Patch(f"torch.cpu:{kind.__name__}", functools.partial(_stand_in_class, kind), reason)
        for kind in (Event, Stream)
    ]
    return Layer("One idle GPU in torch, under `run` and `report`", tuple(patches))
