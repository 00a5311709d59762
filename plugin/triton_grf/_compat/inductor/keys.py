"""Puts the policy in the keys of Inductor's caches, which do not all hold Triton's own."""

from __future__ import annotations

import functools
import hashlib
import os
from typing import Any

from ..._core import settings
from ..._core.tool_variables import OFFLINE_VARIABLE
from .workers import compiles_for_xpu


def _identity() -> str:
    """The text to add to Inductor's keys. It is empty if the plugin changes no binary."""
    if not compiles_for_xpu():
        return ""
    from ..._native.identity import cache_identity

    policy = cache_identity() if settings.changes_binaries() else ""
    drops = setting if (setting := settings.autotuning()) in ("prune", "first") else ""
    return policy + drops + os.environ.get(OFFLINE_VARIABLE, "")


def key_graph(gather: Any, details: Any, *args: Any, **kwargs: Any) -> None:
    """Add the policy to the details that the FX-graph and AOTAutograd keys hash."""
    gather(details, *args, **kwargs)
    if identity := _identity():
        details.triton_grf = identity


def keying_kernels(backend_hash: Any) -> Any:
    """Add the policy to the backend's hash, which generated source and autotuning keys hold.

    Torch computes that hash once per process, whereas the policy may change between compiles.
    """

    @functools.wraps(backend_hash)
    def hash_with_policy(*args: Any, **kwargs: Any) -> str:
        stock: str = backend_hash(*args, **kwargs)
        if identity := _identity():
            return hashlib.sha256((stock + identity).encode()).hexdigest().upper()
        return stock

    hash_with_policy.cache_clear = backend_hash.cache_clear  # type: ignore[attr-defined]
    return hash_with_policy
