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
_Runner = Callable[[Sequence[Any]], None]
# Triton 3.3 has none.
_knobs = getattr(getattr(triton, "knobs", None), "runtime", None)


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


def _runner(compiled: Any, grid: Sequence[int], index: int | None, trailing: Any) -> _Runner:
    """`compiled[grid]`, which on a GPU skips the hooks' bookkeeping while there are no hooks."""
    hooked = compiled[grid]
    if index is None or _knobs is None:
        return lambda leading: hooked(*leading, *trailing)
    run, stream_of = compiled.run, triton.runtime.driver.active.get_current_stream
    handles = compiled.function, compiled.packed_metadata, None, None, None

    def runner(leading: Sequence[Any]) -> None:
        enter, leave = _knobs.launch_enter_hook, _knobs.launch_exit_hook
        if getattr(enter, "calls", enter) or getattr(leave, "calls", leave):
            hooked(*leading, *trailing)
        else:
            run(*grid, stream_of(index), *handles, *leading, *trailing)

    return runner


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
        self._runners: dict[tuple[Any, ...], _Runner] = {}
        self._index = backend.device.index
        self._runtime: Any = getattr(torch, backend.device.type)
        # The public function also checks that the runtime has started, for a microsecond.
        self._current = getattr(torch._C, f"_{backend.device.type}_getDevice", None)
        self._by_address = same_types and self._index is not None
        # The runner for aligned tensors, and their places among the arguments.
        self._aligned: tuple[_Runner, list[int]] | None = None

    def __call__(self, *leading: Any) -> None:
        index = self._index
        if index is not None and (self._current or self._runtime.current_device)() != index:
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
            runner = _runner(compiled, self.grid, index, self._trailing)
            self._runners[variant] = runner
            places = [i for i, each in enumerate(leading) if isinstance(each, torch.Tensor)]
            if self._by_address and all(_variant(leading[place])[1] for place in places):
                self._aligned = runner, places
        return None

    def through_jit(self, *leading: Any, compile_only: bool = False) -> Any:
        """Launch as a bare Triton call does, on the current device. Returns the compiled kernel."""
        on_intel = self.backend.name == "xpu"
        options = _intel_options(self.large_grf, self.simd_width) if on_intel else {}
        if self.fixed.get("OVERLAP"):
            options["launch_pdl"] = True
        return self.kernel.run(
            *leading, grid=self.grid, warmup=compile_only, **self.fixed, **options
        )
