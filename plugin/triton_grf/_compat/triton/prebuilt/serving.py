"""The patch to `triton.compile`, which asks the bundles before Triton's cache and compiler."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from ...._bundle import folders
from ...._core import context, settings, signals, simulation
from ...._core.errors import BuildError
from ...._core.tool_variables import (
    CAPTURE_VARIABLE,
    CHECK_VARIABLE,
    COMPARE_VARIABLE,
    WORKER_VARIABLE,
)
from ..architecture import ip_version
from ..compile_patches import around_compile
from ..metadata import NOT_PREBUILT_ATTRIBUTE
from ..targets import SPIRV_ONLY_KEY, is_offline

if TYPE_CHECKING:
    from .hit import Hit

# These tools examine the compile itself.
_TOOL_VARIABLES = (CAPTURE_VARIABLE, CHECK_VARIABLE, COMPARE_VARIABLE, WORKER_VARIABLE)


def is_on() -> bool:
    if not (folders.named() or settings.is_prebuilt_only()):
        return False
    return not any(name in os.environ for name in _TOOL_VARIABLES)


def serves(target: Any) -> bool:
    """True for an Intel GPU that can launch, and so not for a target of `compile_for`."""
    if getattr(target, "backend", None) != "xpu" or not isinstance(target.arch, dict):
        return False
    if not is_offline(target):
        return True
    gpu, version = simulation.of_this_process(), ip_version(target.arch.get("architecture"))
    return (
        gpu is not None and version == gpu.product.ip_version and SPIRV_ONLY_KEY not in target.arch
    )


def find(source: Any, target: Any, options: dict[str, Any]) -> Hit | str:
    """The hit, or why there is none. This never raises."""
    from ...._bundle.search import MissError
    from .lookup import Lookup

    try:
        lookup = Lookup(source, target, options)
        found = lookup.find(folders.named())
        from .hit import Hit

        return Hit(lookup, found)
    except MissError as miss:
        return str(miss)
    except Exception as error:  # the ordinary compile meets it again, if it is the kernel's fault
        signals.reraise(error)
        return f"it could not be looked up: {error!r}"


def spares_compiles(backend: Any, name: str) -> bool:
    """True if kernels of this name are expected from a bundle, or may not be compiled."""
    if not (is_on() and serves(backend.target)):
        return False
    from ...._bundle import search
    from .target_key import target_for

    with signals.suppress(search.MissError):
        if search.has_name(folders.named(), target_for(backend, None, name), name):
            return True
    return settings.is_prebuilt_only()


def must_not_compile(name: str, reason: str) -> BuildError:
    return BuildError(
        f"{name} is not prebuilt, and {settings.PREBUILT_ONLY_VARIABLE} forbids compiling it: "
        f"{reason}. Add it with `triton-grf prebuild`, or unset that variable"
    )


def _raise_front_end_error(source: Any, target: Any, options: dict[str, Any]) -> None:
    """No bundle holds a config that fails a static assertion, and an autotuner must skip it."""
    from triton.compiler import ASTSource

    from ..pipeline import Pipeline

    if isinstance(source, ASTSource):
        Pipeline(source, target, options).run_front_end()


def _tell_listener(kernel: Any) -> None:
    import triton

    knobs = getattr(triton, "knobs", None)
    if knobs and (listener := knobs.compilation.listener):
        listener(
            src=kernel.src,
            metadata=kernel.metadata._asdict(),
            metadata_group=getattr(kernel, "metadata_group", {}),
            times=knobs.CompileTimes(ir_initialization=0, lowering_stages=[], store_results=0),
            cache_hit=True,
        )


def _kernel_of(hit: Hit) -> Any:
    """The kernel, or why there is none after all."""
    from ...._bundle.search import MissError

    if hit.is_refused:
        raise hit.refusal()
    try:
        return hit.kernel()
    except Exception as error:  # the ordinary compile does not depend on what has failed
        signals.reraise(error)
        return str(error) if isinstance(error, MissError) else f"it could not be served: {error!r}"


def _serve_or_compile(
    compile: Any, src: Any, target: Any = None, options: Any = None, *rest: Any, **named: Any
) -> Any:
    from triton.runtime import driver

    if not is_on() or not serves(gpu := target or driver.active.get_current_target()):
        return compile(src, target, options, *rest, **named)
    found = find(src, gpu, given := dict(options or {}))
    if not isinstance(served := found if isinstance(found, str) else _kernel_of(found), str):
        _tell_listener(served)
        return served
    if settings.is_prebuilt_only():
        _raise_front_end_error(src, gpu, given)
        raise must_not_compile(getattr(src, "name", src), served)
    with context.scope(not_prebuilt=served):
        kernel = compile(src, target, options, *rest, **named)
    setattr(kernel, NOT_PREBUILT_ATTRIBUTE, served)
    return kernel


PATCHES = around_compile(_serve_or_compile, "serves a kernel from a bundle, if any is named")
