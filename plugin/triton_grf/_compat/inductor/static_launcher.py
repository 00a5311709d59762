"""Gives Inductor's static launcher the decision and register count, which it would drop."""

from __future__ import annotations

import contextlib
import copy
from typing import Any

from ..._core import log
from ..triton.metadata import DECISION_KEY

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


def restore_and_report(restore: Any, cls: type, autotuners: Any, *args: Any, **kwargs: Any) -> Any:
    """A hit in the FX-graph cache restores static launchers with no call into Triton."""
    names = restore(cls, autotuners, *args, **kwargs)
    # Records of another shape cost a line of the log, and not the compile.
    with contextlib.suppress(AttributeError, TypeError):
        for restored in (each for each in autotuners or () if each.kernel_name in names):
            for result in restored.kernel.compile_results:
                if kept := getattr(result.kernel, _DECISION, None):
                    log.publish({**kept, "cached": True})
    return names
