"""A kernel launch that is prepared once, and then repeated without the JIT's overhead."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import torch

from ._backend import Backend
from ._compat import Launcher, current_device_getter, intel_options, launcher_of

# Triton compiles a separate kernel for pointers that are not a multiple of this.
ALIGNMENT_BYTES = 16
# The thread that is known to have a CUDA context. A flag would not do, because `asyncio.to_thread`
# and the like copy context variables to other threads.
_THREAD_WITH_CUDA_CONTEXT: ContextVar[threading.Thread | None] = ContextVar("thread", default=None)


def _specialisation(argument: Any) -> Any:
    """The properties of an argument on which Triton specialises the kernel."""
    if isinstance(argument, torch.Tensor):
        return argument.dtype, argument.data_ptr() % ALIGNMENT_BYTES == 0
    if isinstance(argument, float):
        return float
    if hasattr(argument, "block_shape"):
        return argument.base.dtype, tuple(argument.block_shape), getattr(argument, "padding", None)
    return argument


def _unnamed(value: Any) -> Any:
    """`value` with named tuples made plain ones, which Triton's launcher unpacks much faster."""
    return tuple(map(_unnamed, value)) if isinstance(value, tuple) else value


class Launch:
    """`kernel[grid](*leading, **fixed)` on the backend's device, with all but `leading` fixed.

    `leading` holds the kernel's first arguments: tensors, tensor descriptors, floats or None.
    `fixed` names the other arguments, and Triton's options. `large_grf` and `simd_width` apply
    to XPU only. `dependent` asks for programmatic dependent launch. `same_types` promises that
    every call has the same argument types, so that only their alignment needs to be checked.
    `has_descriptors` must be set if `leading` holds a tensor descriptor.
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
        dependent: bool = False,
        same_types: bool = False,
        has_descriptors: bool = False,
        **fixed: Any,
    ) -> None:
        self.kernel = kernel
        self.backend = backend
        self.grid = (*grid, 1, 1)[:3]
        self.large_grf = large_grf
        self.simd_width = simd_width
        self.fixed = fixed
        self._dependent = dependent
        self._trailing = _unnamed(tuple(fixed[name] for name in kernel.arg_names if name in fixed))
        self._launchers: dict[tuple[Any, ...], Launcher] = {}
        self._index = backend.device.index
        self._runtime: Any = getattr(torch, backend.device.type)
        self._current = current_device_getter(backend.device.type)
        self._needs_cuda_context = has_descriptors and self._index is not None
        self._by_address = same_types and self._index is not None
        # The launcher for aligned tensors, and their positions among the arguments.
        self._aligned: tuple[Launcher, list[int]] | None = None

    def __call__(self, *leading: Any) -> None:
        index = self._index
        if index is not None and self._current() != index:
            with self._runtime.device(index):
                return self(*leading)
        if self._needs_cuda_context:
            # Triton fills TMA descriptors before it gives a new thread a CUDA context.
            thread = threading.current_thread()
            if _THREAD_WITH_CUDA_CONTEXT.get() is not thread:
                self._runtime.set_device(index)
                _THREAD_WITH_CUDA_CONTEXT.set(thread)
        if self._aligned is not None:
            # Pass addresses: given a tensor, Triton asks the driver if the device can access it.
            (aligned, positions), arguments, bits = self._aligned, [*leading], 0
            for position in positions:
                arguments[position] = address = leading[position].data_ptr()
                bits |= address
            if bits % ALIGNMENT_BYTES == 0:
                return aligned(arguments)
        key = tuple([None if each is None else _specialisation(each) for each in leading])
        launcher = self._launchers.get(key)
        if launcher is not None:
            return launcher(leading)
        compiled = self.through_jit(*leading)
        # ROCm also specialises on the size of each tensor's storage, so it always uses the JIT.
        if compiled is not None and self.backend.name != "rocm":
            launcher = launcher_of(compiled, self.grid, index, self._trailing)
            self._launchers[key] = launcher
            positions = [i for i, each in enumerate(leading) if isinstance(each, torch.Tensor)]
            if self._by_address and all(_specialisation(leading[i])[1] for i in positions):
                self._aligned = launcher, positions
        return None

    @property
    def by_addresses(self) -> Launcher | None:
        """After a call with `same_types`: a launcher that takes tensors' addresses in their place.

        It checks nothing. They must be aligned, and the backend's device must be the current one.
        """
        return None if self._aligned is None else self._aligned[0]

    def through_jit(self, *leading: Any, compile_only: bool = False) -> Any:
        """Launch through the JIT, on the current device, and return the compiled kernel."""
        on_intel = self.backend.name == "xpu"
        options = intel_options(self.large_grf, self.simd_width) if on_intel else {}
        if self._dependent:
            options["launch_pdl"] = True
        return self.kernel.run(
            *leading, grid=self.grid, warmup=compile_only, **self.fixed, **options
        )
