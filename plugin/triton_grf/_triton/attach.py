"""Installs the plugin's wrappers in a Triton that has just been imported."""

from __future__ import annotations

import functools
from typing import Any

from .._core import log, settings
from .._native.identity import cache_identity
from . import options, release
from .targets import SPIRV_ONLY_KEY, is_offline


def attach() -> None:
    """On a Triton that it does not recognise, this warns once and leaves Intel's backend alone."""
    try:
        from triton.backends import backends

        for name in ("nvidia", "amd"):
            if name in backends:
                options.accept_and_ignore(backends[name].compiler)
        backend = release.intel_backend()
        if backend is not None:
            release.installed()
    except Exception as error:  # whatever an unknown Triton raises must not fail its import
        log.warn_once(
            f"this Triton is not one that the plugin knows ({error}), so it keeps its stock "
            "behaviour; upgrade triton-grf"
        )
        return
    if backend is not None:
        from . import cache_check, compiled_kernel
        from .fit import warp_queries

        options.understand(backend)
        _extend_hash(backend)
        _extend_stages(backend)
        compiled_kernel.attach()
        cache_check.attach()
        warp_queries.attach()
        _extend_discovery(backends["intel"].driver)


def _extend_discovery(driver: Any) -> None:
    """Triton asks this when it first needs a GPU, which is the time to try Intel's extension."""
    is_active = driver.is_active

    def is_active_with_extension() -> bool:
        if is_active():
            return True
        from .ipex import import_if_needed

        return import_if_needed() and bool(is_active())

    driver.is_active = staticmethod(is_active_with_extension)


def _extend_hash(backend: Any) -> None:
    stock_hash = backend.hash

    def hash_with_policy(self: Any) -> str:
        stock: str = stock_hash(self)
        if settings.policy_table().is_stock and not is_offline(self.target):
            return stock
        return f"{stock}-{cache_identity()}"

    backend.hash = hash_with_policy


def _extend_stages(backend: Any) -> None:
    add_stages = backend.add_stages

    @functools.wraps(add_stages)
    def add_stages_with_policy(self: Any, stages: Any, given: Any, *rest: Any, **named: Any) -> Any:
        from .stages import Compilation

        def stock(on: Any, into: Any, using: Any) -> Any:
            return add_stages(on, into, using, *rest, **named)

        if SPIRV_ONLY_KEY in self.target.arch:
            return stock(self, stages, given)
        return stock(Compilation(self, given, stock).backend_with_policy(), stages, given)

    backend.add_stages = add_stages_with_policy
