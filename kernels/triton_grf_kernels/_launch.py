"""A kernel launch prepared once and repeated at a low cost to the host."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

import torch

from ._backend import Backend
from ._compat import Runner, current_device_getter, intel_options, runner_of

# Triton compiles a separate kernel for pointers that are not a multiple of this.
_ALIGNMENT_BYTES = 16


class _Thread(threading.local):
    has_context = False


_thread = _Thread()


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
    only. A kernel whose `OVERLAP` is set may start before the one ahead of it has ended.
    `same_types` promises that calls differ in nothing that Triton compiles in but alignment.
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
        same_types: bool = False,
        **fixed: Any,
    ) -> None:
        self.kernel = kernel
        self.backend = backend
        self.grid = (*grid, 1, 1)[:3]
        self.large_grf = large_grf
        self.simd_width = simd_width
        self.fixed = fixed
        self._trailing = tuple(fixed[name] for name in kernel.arg_names if name in fixed)
        self._runners: dict[tuple[Any, ...], Runner] = {}
        self._index = backend.device.index
        self._runtime: Any = getattr(torch, backend.device.type)
        self._current = current_device_getter(backend.device.type)
        self._by_address = same_types and self._index is not None
        # The runner for aligned tensors, and their places among the arguments.
        self._aligned: tuple[Runner, list[int]] | None = None

    def __call__(self, *leading: Any) -> None:
        index = self._index
        if index is not None and self._current() != index:
            with self._runtime.device(index):
                return self(*leading)
        if not _thread.has_context and self.backend.name == "cuda":
            # Triton fills tensor descriptors before it gives a new thread a CUDA context.
            self._runtime.set_device(self._runtime.current_device())
            _thread.has_context = True
        if self._aligned is not None:
            # Given a tensor, Triton would ask the driver whether the device can reach it.
            (aligned, places), arguments, bits = self._aligned, [*leading], 0
            for place in places:
                arguments[place] = address = leading[place].data_ptr()
                bits |= address
            if bits % _ALIGNMENT_BYTES == 0:
                return aligned(arguments)
        variant = tuple([None if each is None else _variant(each) for each in leading])
        runner = self._runners.get(variant)
        if runner is not None:
            return runner(leading)
        compiled = self.through_jit(*leading)
        # ROCm also specialises on the size of each tensor's storage, so there the JIT decides.
        if compiled is not None and self.backend.name != "rocm":
            runner = runner_of(compiled, self.grid, index, self._trailing)
            self._runners[variant] = runner
            places = [i for i, each in enumerate(leading) if isinstance(each, torch.Tensor)]
            if self._by_address and all(_variant(leading[place])[1] for place in places):
                self._aligned = runner, places
        return None

    def through_jit(self, *leading: Any, compile_only: bool = False) -> Any:
        """Launch as a bare Triton call does, on the current device. Returns the compiled kernel."""
        on_intel = self.backend.name == "xpu"
        options = intel_options(self.large_grf, self.simd_width) if on_intel else {}
        if self.fixed.get("OVERLAP"):
            options["launch_pdl"] = True
        return self.kernel.run(
            *leading, grid=self.grid, warmup=compile_only, **self.fixed, **options
        )
