"""The patches to Triton. The plugin applies all of them, or warns and applies none."""

from __future__ import annotations

from typing import Any

from ..._core import log, settings, signals
from ..._patching.patches import Patch, PatchTable, apply, around
from . import cache_check, compiled_kernel, installation, options, release
from .autotune import hooks
from .fit import translation, warp_queries
from .passes import stepping
from .prebuilt import serving
from .targets import SPIRV_ONLY_KEY, is_offline

_INTEL = "triton.backends:backends.intel"


def _is_active_with_extension(is_active: Any, *args: Any, **kwargs: Any) -> bool:
    if is_active(*args, **kwargs):
        return True
    from .ipex import import_if_needed

    return import_if_needed() and bool(is_active(*args, **kwargs))


def _hash_with_policy(stock_hash: Any, backend: Any, *args: Any, **kwargs: Any) -> str:
    from ..._native.identity import cache_identity

    stock: str = stock_hash(backend, *args, **kwargs)
    if not (settings.changes_binaries() or is_offline(backend.target)):
        return stock
    return f"{stock}-{cache_identity()}"


def _add_stages_with_policy(
    add_stages: Any, backend: Any, stages: Any, given: Any, *rest: Any, **named: Any
) -> Any:
    from .passes.stages import with_controlled_passes
    from .stages import Compilation

    def stock(on: Any, into: Any, using: Any) -> Any:
        return add_stages(on, into, using, *rest, **named)

    backend = with_controlled_passes(backend)
    if SPIRV_ONLY_KEY in backend.target.arch:
        return stock(backend, stages, given)
    return stock(Compilation(backend, given, stock).backend_with_policy(), stages, given)


_FOR_OTHER_VENDORS = tuple(
    Patch(
        f"triton.backends:backends.{vendor}.compiler.parse_options",
        around(options.accept_and_ignore),
        "`large_grf=`, `grf_mode=` and `skip_passes=` are accepted, and do nothing",
        optional=True,
        takes="self opts",
    )
    for vendor in ("nvidia", "amd")
)
_FOR_INTEL = (
    Patch(
        f"{_INTEL}.compiler.parse_options",
        around(options.parse_with_policy),
        "takes `large_grf=`, `skip_passes=` and both spellings of `grf_mode=`",
        takes="self opts",
    ),
    Patch(
        f"{_INTEL}.compiler.hash",
        around(_hash_with_policy),
        "puts the policy, the compiler and its variables in the cache key",
        takes="self",
    ),
    Patch(
        f"{_INTEL}.compiler.add_stages",
        around(_add_stages_with_policy),
        "works around faulty passes, estimates spills and makes the native builds",
        takes="self stages options",
    ),
    Patch(
        f"{_INTEL}.driver.is_active",
        around(_is_active_with_extension),
        "imports Intel's extension for PyTorch where it alone gives an XPU",
    ),
    Patch(
        "triton.compiler:CompiledKernel.__init__",
        around(compiled_kernel.construct_and_report),
        "logs the decision, for a hit in the cache too",
        takes="self",
    ),
    compiled_kernel.LOAD_PATCH,
    Patch(
        "triton.runtime.cache:FileCacheManager.put_group",
        around(cache_check.put_with_checksums),
        "stores checksums beside the plugin's entries",
        takes="self filename group",
    ),
    Patch(
        "triton.runtime.cache:FileCacheManager.get_group",
        around(cache_check.get_if_whole),
        "makes a damaged entry a miss",
        takes="self filename",
    ),
    *serving.PATCHES,
    *stepping.PATCHES,
    *installation.PATCHES,
    *warp_queries.PATCHES,
    translation.PATCH,
    *hooks.PATCHES,
)
TABLE = PatchTable("Triton, when it is imported", _FOR_OTHER_VENDORS + _FOR_INTEL)


def attach() -> None:
    try:
        if release.intel_backend() is None:
            apply(_FOR_OTHER_VENDORS)
        else:
            release.installed()
            apply(TABLE.patches)
    except Exception as error:  # whatever an unknown Triton raises must not fail its import
        signals.reraise(error)
        log.warn_once(
            f"this Triton is not one that the plugin knows ({error}), so it keeps its stock "
            "behaviour; upgrade triton-grf"
        )
