"""Intercepts the call from `CompiledKernel._init_handles` to the driver's `load_binary`."""

from __future__ import annotations

import os
import threading
from collections import namedtuple
from collections.abc import Callable
from typing import Any

from ...._core import context, log
from ...._patching.patches import Patch, PatchTable, apply
from ..metadata import DECISION_KEY, DEFERRED_KEY, NOT_PREBUILT_ATTRIBUTE, PREBUILT_ATTRIBUTE
from .driver_builds import DriverBuilds, Handles, LoadBinary, with_registers
from .native_load import load_native
from .prebuilt import load_prebuilt

# Name, binary, shared memory and flags. The format, the device and more follow, by release.
_LEADING_ARGUMENTS = (str, bytes, int, str)


class _Loading:
    """The kernel that is being loaded. `load_binary` is not told, so one loads at a time.

    That costs the builds nothing, as Triton's loader holds the GIL throughout each.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.RLock()
        self.answer: LoadBinary | None = None


_loading = _Loading()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loading.reset)


class _Interceptor:
    def __init__(self, load_binary: LoadBinary) -> None:
        self._load_binary = load_binary

    def __call__(self, *arguments: Any, **named: Any) -> Handles:
        with _loading.lock:
            known = len(arguments) > 4 and all(map(isinstance, arguments, _LEADING_ARGUMENTS))
            if _loading.answer is None or named or not known:
                return self._load_binary(*arguments, **named)
            answer, _loading.answer = _loading.answer, None
            return answer(self._load_binary, *arguments)


TABLE = PatchTable(
    "Triton's driver, at the first launch",
    (
        Patch(
            "triton.runtime:driver.active.utils.load_binary",
            _Interceptor,
            "the policy makes the driver's builds, and reports the one that it keeps",
            # Without it no call is answered, which `load` notices and says.
            optional=True,
        ),
    ),
)


def load(kernel: Any, init_handles: Callable[[Any], None]) -> None:
    """Run Triton's `_init_handles`, with its one call of `load_binary` answered by the policy."""
    from triton.runtime import driver

    utils = driver.active.utils
    changes: dict[str, Any] = {}

    def answer(stock: LoadBinary, *arguments: Any) -> Handles:
        # From 3.6 a kernel that has a launcher counts as loaded. Another thread would launch it
        # with no function while it is being built, and so would any launch after a failure.
        state = vars(kernel)
        launcher = state.get("_run")
        if launcher is not None:
            kernel._run = None
        if code := state.get(PREBUILT_ATTRIBUTE):
            handles, kept = load_prebuilt(code, kernel.metadata, stock, arguments)
            changes.update(kept)
        elif hasattr(kernel.metadata, DEFERRED_KEY):
            with context.scope(not_prebuilt=state.get(NOT_PREBUILT_ATTRIBUTE)):
                handles, kept = DriverBuilds(kernel.metadata, stock, arguments).run_policy()
            changes.update(kept)
        else:
            made = getattr(kernel.metadata, DECISION_KEY)
            handles = with_registers(load_native(stock, arguments), made["grf"])
        if launcher is not None:
            kernel.function, kernel._run = handles[1], launcher
        return handles

    with _loading.lock:
        if kernel.module is not None:
            return
        if not isinstance(getattr(utils, "load_binary", None), _Interceptor):
            apply(TABLE.patches)
        # A load hook may launch, and so load, another kernel.
        outer, _loading.answer = _loading.answer, answer
        try:
            init_handles(kernel)
            if _loading.answer is not None and hasattr(kernel.metadata, DEFERRED_KEY):
                log.warn_once(
                    "this Triton loads kernels in a way that the plugin does not know, so the "
                    "driver's builds keep their stock behaviour; upgrade triton-grf"
                )
        finally:
            _loading.answer = outer
            _update_metadata(kernel, changes)


def _update_metadata(kernel: Any, changes: dict[str, Any]) -> None:
    """Call after Triton's loader, which from 3.6 stores the last build's flags, kept or not."""
    if not changes:
        return
    values = {**kernel.metadata._asdict(), **changes}
    kernel.metadata = namedtuple("KernelMetadata", values)(**values)
    if getattr(kernel.packed_metadata, "build_flags", None) is not None:
        kernel.packed_metadata = kernel.packed_metadata._replace(build_flags=values["build_flags"])
