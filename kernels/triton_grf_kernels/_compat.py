"""The kernel set's uses of torch's and Triton's internals. It does not depend on the plugin."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
import triton
from torch.autograd import forward_ad, profiler
from torch.utils import _pytree
from triton.runtime import driver

Launcher = Callable[[Sequence[Any]], None]
# Triton 3.3 has no `knobs`.
_knobs = getattr(getattr(triton, "knobs", None), "runtime", None)

is_any_autocast_enabled: Callable[[], bool] = torch._C._is_any_autocast_enabled
autocast_disabled = torch._C._DisableAutocast
below_autograd = torch._C._AutoDispatchBelowAutograd
_dispatch_modes = torch._C._len_torch_dispatch_stack
_has_function_mode = torch._C._is_torch_function_mode_enabled
_has_transform = torch._C._are_functorch_transforms_active
_is_tracing = torch._C._is_tracing


def is_in_forward_mode() -> bool:
    return bool(forward_ad._current_level >= 0)


def is_transformed() -> bool:
    """True if a dispatch or function mode, a transform or a tracer is active."""
    return bool(
        _dispatch_modes()
        or _has_function_mode()
        or _has_transform()
        or _is_tracing()
        or forward_ad._current_level >= 0
    )


def is_profiled() -> bool:
    return bool(profiler._is_profiler_enabled)


def is_intercepted() -> bool:
    """True if the call is transformed or profiled."""
    return profiler._is_profiler_enabled or is_transformed()


def is_capturing(device: torch.device) -> bool:
    ask = getattr(getattr(torch, device.type, None), "is_current_stream_capturing", None)
    return ask is not None and ask()


def current_stream_id(tensor: torch.Tensor) -> int:
    """A number for the stream that takes work on a real tensor's device, and otherwise 0."""
    if type(tensor) is not torch.Tensor:
        return 0
    if tensor.is_cuda:
        return int(torch._C._cuda_getCurrentRawStream(tensor.get_device()))
    return int(torch._C._xpu_getCurrentRawStream(tensor.get_device())) if tensor.is_xpu else 0


def applier(function: type[torch.autograd.Function]) -> Callable[..., Any]:
    """`function.apply` without its Python wrapper, which only `torch.func` needs."""
    return super(torch.autograd.Function, function).apply


def call_through(op: Any, wrap: Callable[[Callable[..., Any]], Callable[..., Any]]) -> None:
    """Send Python's calls of an op's overload to `wrap(dispatch)`, in place of `dispatch`."""
    op._op = wrap(op._op)


def layout_check(tensors: Sequence[torch.Tensor]) -> Callable[..., bool]:
    """A quick test that as many other tensors have these types, shapes, strides and devices.

    It also fails where autocast, `inference_mode` or a need for gradients has changed.
    """
    static = {"dynamic_dims_sizes": None, "dynamic_dims_strides": None}
    check: Callable[..., bool] = torch._C._dynamo.guards.TensorGuards(*tensors, **static).check
    return check


def strided_allocator(
    shape: Sequence[int],
    strides: Sequence[int],
    dtype: torch.dtype,
    device: torch.device,
    is_current: bool = False,
) -> Callable[[], torch.Tensor]:
    """`torch.empty_strided`. On CUDA it is Inductor's, which skips the dispatcher.

    `is_current` promises that the device is the current one in every call.
    """
    layout = tuple(shape), tuple(strides)
    public = functools.partial(torch.empty_strided, *layout, dtype=dtype, device=device)
    if device.type != "cuda":
        return public
    on_current = functools.partial(torch._C._dynamo.guards._empty_strided_cuda, *layout, dtype)
    current, index = current_device_getter("cuda"), device.index
    return on_current if is_current else lambda: on_current() if current() == index else public()


def conv_memory_format(
    x: torch.Tensor, weight: torch.Tensor, stride: Any, padding: Any, dilation: Any, groups: int
) -> torch.memory_format:
    """The memory format in which PyTorch's own convolution of 2 or 3 axes would give its result."""
    geometry = stride, padding, dilation, False, [0] * len(stride), groups
    library = torch._C._select_conv_backend(x, weight, None, *geometry)
    return torch._C._conv_determine_backend_memory_format(x, weight, library)


def has_hooks(module: torch.nn.Module) -> bool:
    """True if the module has a hook of any kind: forward, backward or for `state_dict`."""
    return any(name.endswith("_hooks") and held for name, held in vars(module).items())


def copy_attributes(source: torch.nn.Module, target: torch.nn.Module) -> None:
    """Give `target` the plain attributes that it lacks, but not `source`'s compiled call."""
    for name in vars(source).keys() - vars(target).keys() - {"_compiled_call_impl"}:
        setattr(target, name, getattr(source, name))


def compiler_off() -> contextlib.AbstractContextManager[Any]:
    """Run compiled functions eagerly. With Dynamo not imported, there are none."""
    has_dynamo = "torch._dynamo" in sys.modules
    return torch.compiler.set_stance("force_eager") if has_dynamo else contextlib.nullcontext()


def map_tensors(function: Callable[[torch.Tensor], Any], tree: Any) -> Any:
    """Apply `function` to the tensors in nested tuples, lists, dicts and registered containers."""
    return _pytree.tree_map_only(torch.Tensor, function, tree)


def current_device_getter(device_type: str) -> Callable[[], int]:
    """`current_device`, without the public function's microsecond check for initialisation."""
    public: Callable[[], int] = getattr(torch, device_type).current_device
    return getattr(torch._C, f"_{device_type}_getDevice", public)


def chosen_driver() -> Any:
    """The driver that the program has set, or None. Reading `driver.active` would start one."""
    state = vars(driver)
    active = state.get("_active") or state.get("active")
    return None if active is state.get("_default", state.get("default")) else active


def intel_options(large_grf: bool, simd_width: int | None) -> dict[str, Any]:
    """The options for GRF mode and sub-group size, as this Triton or the plugin names them."""
    target = triton.runtime.driver.active.get_current_target()
    known = vars(triton.compiler.make_backend(target).parse_options({"large_grf": True}))
    options: dict[str, Any] = {}
    if simd_width:
        options["threads_per_warp" if "threads_per_warp" in known else "warp_size"] = simd_width
    if large_grf and "large_grf" in known:
        options["large_grf"] = True
    elif large_grf:
        # The releases that spell it "large" have a tuple of all the modes as their default.
        options["grf_mode"] = "256" if isinstance(known["grf_mode"], str) else "large"
    return options


def launcher_of(compiled: Any, grid: Sequence[int], index: int | None, trailing: Any) -> Launcher:
    """Like `compiled[grid]`, but on a GPU it skips the launch metadata while no hook is set."""
    hooked = compiled[grid]
    if index is None or _knobs is None:
        return lambda leading: hooked(*leading, *trailing)
    run, stream_of = compiled.run, triton.runtime.driver.active.get_current_stream
    handles = compiled.function, compiled.packed_metadata, None, None, None

    def launcher(leading: Sequence[Any]) -> None:
        enter, leave = _knobs.launch_enter_hook, _knobs.launch_exit_hook
        if getattr(enter, "calls", enter) or getattr(leave, "calls", leave):
            hooked(*leading, *trailing)
        else:
            run(*grid, stream_of(index), *handles, *leading, *trailing)

    return launcher
