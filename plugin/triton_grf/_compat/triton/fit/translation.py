"""Keeps a warp count that Triton cannot compile from ending the program."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...._patching.patches import Patch, around
from .. import release


def may_crash(ttir: str) -> bool:
    """True if this Triton may crash on the kernel at some warp count.

    With some layouts, 3.3 cannot translate a branch that yields a tensor, and may crash while it
    reports that. No test for it is safe, so every release without a `zebin` stage is suspect.
    """
    from triton_grf_passes import parse
    from triton_grf_passes.analysis.summary import has_branch_with_tensor_result

    return not release.installed().has_zebin_stage and has_branch_with_tensor_result(parse(ttir))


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
