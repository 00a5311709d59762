"""The functions and classes of `torch._C` on which `torch.xpu` and `torch.cuda` are written.

They are supplied before torch's Python is imported, which then takes the paths of a GPU build.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from types import SimpleNamespace
from typing import Any, NoReturn

from ..._core.simulation import Simulation
from . import native, properties

# Of the toolkits that torch 2.13 is built with.
_VERSIONS = {"xpu": "20260000", "cuda": "13.0", "hip": "7.2.0"}
# Torch's Python needs these names, and defines placeholders for them only in a build with no GPU.
_GRAPHS_AND_POOLS = {
    "xpu": """_XPUGraph _xpu_graph_pool_handle _xpu_XPUAllocator _XPUMemPool
        _xpu_beginAllocateCurrentThreadToPool _xpu_endAllocateToPool _xpu_releasePool""",
    "cuda": "_CUDAGraph _graph_pool_handle",
}


def _answering(value: object) -> Callable[..., Any]:
    return lambda *arguments: value


def _unavailable(name: str) -> type:
    def refuse(*arguments: object, **named: object) -> NoReturn:
        raise NotImplementedError(
            f"triton-grf's GPU has no graphs and no memory pools ({name}): switch them off"
        )

    return type(name, (), {"__new__": refuse})


def _classes(c: Any, device_type: str) -> tuple[type, type]:
    class Stream(c.Stream):
        def __new__(cls, priority: int = 0, **identity: int) -> Any:
            if identity:
                return super().__new__(cls, **identity)
            return super().__new__(cls, device_type, priority=priority)

        priority = 0
        priority_range = staticmethod(_answering((0, 0)))
        sycl_queue = cuda_stream = property(lambda self: self.stream_id)

    class Event(c.Event):
        def __new__(cls, enable_timing: bool = False, **other_flags: bool) -> Any:
            event = super().__new__(cls, device_type)
            # Torch measures only up to an event that is not of a subclass.
            event._timer = c.Event(device_type, enable_timing=enable_timing)
            return event

        def record(self, stream: Any = None) -> None:
            super().record(stream)
            self._timer.record(stream)

        def elapsed_time(self, end_event: Any) -> float:
            return float(self._timer.elapsed_time(end_event._timer))

        sycl_event = cuda_event = property(lambda self: self.event_id)

    return Stream, Event


def _functions(c: Any, device_type: str, fields: dict[str, Any]) -> dict[str, Any]:
    """The functions of `torch._C`, by their names without `_xpu_` or `_cuda_`."""
    described = SimpleNamespace(**fields)

    def describe(index: int) -> SimpleNamespace:
        c._accelerator_setDeviceIndex(index)
        return described

    def init() -> None:
        native.start()
        generator = sys.modules["torch"].ops.triton_grf_device.default_generator()
        vars(sys.modules[f"torch.{device_type}"]).update(
            default_generators=(generator,), _get_device_properties=describe
        )

    def exchange(index: int) -> int:
        return -1 if index < 0 else int(c._accelerator_exchangeDevice(index))

    def current_stream(index: int) -> tuple[int, int, int]:
        stream = c._accelerator_getStream(index)
        return stream.stream_id, stream.device_index, stream.device_type

    def set_stream(**identity: int) -> None:
        c._accelerator_setStream(c.Stream(**identity))

    return {
        "init": init,
        "isInBadFork": native.is_in_bad_fork,
        "hasPrimaryContext": _answering(True),
        "getArchFlags": _answering(None),
        "getDeviceCount": _answering(1),
        "getDevice": _answering(0),
        "setDevice": c._accelerator_setDeviceIndex,
        "exchangeDevice": exchange,
        "maybeExchangeDevice": lambda index: exchange(index),
        "canDeviceAccessPeer": _answering(False),
        "synchronize": _answering(None),
        "sleep": _answering(None),
        "getCurrentStream": current_stream,
        "getDefaultStream": lambda index: (0, *current_stream(index)[1:]),
        "getCurrentRawStream": lambda index: current_stream(index)[0],
        "setStream": set_stream,
        "isCurrentStreamCapturing": _answering(False),
        "emptyCache": _answering(None),
        "ipc_collect": _answering(None),
        "memoryStats": c._accelerator_getDeviceStats,
        "resetPeakMemoryStats": c._accelerator_resetPeakStats,
        "resetAccumulatedMemoryStats": c._accelerator_resetAccumulatedStats,
        "getMemoryInfo": c._accelerator_getMemoryInfo,
        "getMemoryFraction": _answering(1.0),
        "setMemoryFraction": _answering(None),
    }


def _supply_vendor(c: Any, device_type: str, fields: dict[str, Any]) -> None:
    def empty_strided(size: Any, stride: Any, dtype: Any) -> Any:
        return sys.modules["torch"].empty_strided(size, stride, dtype=dtype, device=device_type)

    functions = _functions(c, device_type, fields)
    stream, event = _classes(c, device_type)
    vars(c).update(
        {f"_{device_type}_{name}": function for name, function in functions.items()}
        | {name: _unavailable(name) for name in _GRAPHS_AND_POOLS[device_type].split()}
        | {
            f"_{device_type.title()}StreamBase": stream,
            f"_{device_type.title()}EventBase": event,
            f"_{device_type.title()}DeviceProperties": SimpleNamespace,
        }
    )
    setattr(c._dynamo.guards, f"_empty_strided_{device_type}", empty_strided)
    if device_type == "cuda":
        c._cudart = SimpleNamespace(cudaMemGetInfo=c._accelerator_getMemoryInfo)


def supply(c: Any, simulation: Simulation) -> None:
    """Add the GPU's functions to `c`, which is `torch._C`, and remove any other vendor's."""
    device_type, product = simulation.device_type, simulation.product
    _supply_vendor(c, device_type, properties.of_gpu(product))
    if device_type == "xpu":
        # By this name torch tells a CUDA build.
        vars(c).pop("_cuda_getDeviceCount", None)
    c._has_xpu, c._has_cuda, c._has_cudnn = device_type == "xpu", device_type == "cuda", False
    toolkit = getattr(simulation.device, "backend", "xpu")
    versions = {**dict.fromkeys(_VERSIONS), toolkit: _VERSIONS[toolkit]}
    vars(import_module("torch.version")).update(versions, rocm=versions["hip"])
