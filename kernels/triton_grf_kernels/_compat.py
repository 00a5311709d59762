"""The kernel set's uses of torch's and Triton's internals. It does not depend on the plugin."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
import triton
from torch.autograd import forward_ad
from triton.runtime import driver

Launcher = Callable[[Sequence[Any]], None]
# Triton 3.3 has no `knobs`.
_knobs = getattr(getattr(triton, "knobs", None), "runtime", None)

is_any_autocast_enabled: Callable[[], bool] = torch._C._is_any_autocast_enabled
autocast_disabled = torch._C._DisableAutocast
below_autograd = torch._C._AutoDispatchBelowAutograd


def is_in_forward_mode() -> bool:
    return bool(forward_ad._current_level >= 0)


def is_intercepted() -> bool:
    """True if a dispatch or function mode, a transform, a tracer or the profiler is active."""
    return bool(
        torch._C._len_torch_dispatch_stack()
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
        or torch.autograd.profiler._is_profiler_enabled
        or forward_ad._current_level >= 0
    )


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
