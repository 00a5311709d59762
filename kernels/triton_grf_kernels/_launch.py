"""A kernel launch prepared once and repeated at a low cost to the host."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
import triton

from ._backend import Backend

# Triton compiles a separate kernel for pointers that are not a multiple of this.
_ALIGNMENT_BYTES = 16


class _Thread(threading.local):
    has_context = False


_thread = _Thread()


def _intel_options(large_grf: bool, simd_width: int | None) -> dict[str, Any]:
    """The two wishes as this release of Triton, or the plugin where it is active, spells them."""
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


def _variant(argument: Any) -> Any:
    """Everything about a call's argument that Triton compiles into the kernel."""
    if isinstance(argument, torch.Tensor):
        return argument.dtype, argument.data_ptr() % _ALIGNMENT_BYTES == 0
    if isinstance(argument, float):
        return float
    if hasattr(argument, "block_shape"):
        return argument.base.dtype, tuple(argument.block_shape), getattr(argument, "padding", None)
    return argument


class Launch:
    """`kernel[grid](*leading, **fixed)` on the backend's device, with all but `leading` fixed.

    `leading` holds the kernel's first parameters: tensors, tensor descriptors, floats or None.
    `fixed` names all the others, and Triton's options. `large_grf` and `simd_width` act on XPU
    only.
    """

    def __init__(
        self,
        kernel: Any,
        backend: Backend,
        grid: Sequence[int],
        /,
        *,
        large_grf: bool = False,
        simd_width: int | None = None,
        **fixed: Any,
    ) -> None:
        self.kernel = kernel
        self.backend = backend
        self.grid = (*grid, 1, 1)[:3]
        self.large_grf = large_grf
        self.simd_width = simd_width
        self.fixed = fixed
        self._trailing = tuple(fixed[name] for name in kernel.arg_names if name in fixed)
        self._runners: dict[tuple[Any, ...], Callable[..., None]] = {}
        self._index = backend.device.index
        self._runtime: Any = getattr(torch, backend.device.type)

    def __call__(self, *leading: Any) -> None:
        if self._index is not None and self._runtime.current_device() != self._index:
            with self._runtime.device(self._index):
                return self(*leading)
        if not _thread.has_context and self.backend.name == "cuda":
            # Triton fills tensor descriptors before it gives a new thread a CUDA context.
            self._runtime.set_device(self._runtime.current_device())
            _thread.has_context = True
        variant = tuple([None if each is None else _variant(each) for each in leading])
        runner = self._runners.get(variant)
        if runner is not None:
            return runner(*leading, *self._trailing)
        compiled = self.through_jit(*leading)
        # ROCm also specialises on the size of each tensor's storage, so there the JIT decides.
        if compiled is not None and self.backend.name != "rocm":
            self._runners[variant] = compiled[self.grid]
        return None

    def through_jit(self, *leading: Any, compile_only: bool = False) -> Any:
        """Launch as a bare Triton call does, on the current device. Returns the compiled kernel."""
        on_intel = self.backend.name == "xpu"
        options = _intel_options(self.large_grf, self.simd_width) if on_intel else {}
        return self.kernel.run(
            *leading, grid=self.grid, warmup=compile_only, **self.fixed, **options
        )
