"""Gives Inductor's static launcher the decision and register count, which it would drop."""

from __future__ import annotations

import copy
from typing import Any

from ..._core import log
from ..triton.metadata import DECISION_KEY, was_interrupted

_DECISION = "triton_grf_decision"


def keep_decision(construct: Any, static: Any, kernel: Any, *args: Any, **kwargs: Any) -> None:
    construct(static, kernel, *args, **kwargs)
    setattr(static, _DECISION, copy.deepcopy(getattr(kernel.metadata, DECISION_KEY, None)))


def decision_of(kernel: Any) -> dict[str, Any] | None:
    """The decision of Triton's compiled kernel, or of the static launcher's copy of it."""
    if hasattr(kernel, _DECISION):
        return getattr(kernel, _DECISION)
    return getattr(kernel.metadata, DECISION_KEY, None)


def load_and_count(load: Any, static: Any, *args: Any, **kwargs: Any) -> None:
    load(static, *args, **kwargs)
    if kept := getattr(static, _DECISION, None):
        static.n_regs = kept["grf"] or static.n_regs


def _decisions_in(restored: Any) -> list[dict[str, Any]]:
    """Records of another shape cost a line of the log, and not the compile."""
    try:
        kept = (getattr(each.kernel, _DECISION, None) for each in restored.kernel.compile_results)
        return list(filter(None, kept))
    except (AttributeError, TypeError):
        return []


def restore_and_report(restore: Any, cls: type, autotuners: Any, *args: Any, **kwargs: Any) -> Any:
    """A hit in the FX-graph cache restores static launchers with no call into Triton.

    A kernel of which a build was interrupted is left out, and so is compiled again.
    """
    whole = autotuners and [
        each
        for each in autotuners
        if not any(was_interrupted(kept["builds"]) for kept in _decisions_in(each))
    ]
    names = restore(cls, whole, *args, **kwargs)
    for restored in whole or ():
        for kept in _decisions_in(restored):
            if restored.kernel_name in names:
                log.publish({**kept, "cached": True})
    return names
