"""Keeps a warp count that Triton cannot compile from ending the program."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...._patching.patches import Patch, around
from .. import release


def may_crash(ttir: str) -> bool:
    """Whether this Triton may crash on the kernel at some warp count.

    3.3 cannot translate some branches that yield a tensor, as their layouts fall, and may crash
    as it says so. That cannot be tried safely, so all releases as old as its stages are suspect.
    """
    from triton_grf_passes import parse

    if release.installed().has_zebin_stage or "scf.if" not in ttir:
        return False
    branches = (op for op in parse(ttir).walk() if op.name == "scf.if")
    return any(result.type.shape for branch in branches for result in branch.results)


def _translate_or_raise(translate: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if (module := translate(*args, **kwargs)) is None:
        raise RuntimeError("failed to translate module to LLVM IR")
    return module


PATCH = Patch(
    "triton._C.libtriton:llvm.to_module",
    around(_translate_or_raise),
    "a variant of `fit` that 3.3 cannot translate is an error, as from 3.4, and not a crash",
    optional=True,
)
