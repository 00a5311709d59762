"""Gives Inductor's static launcher the decision and register count, which it would drop."""

from __future__ import annotations

import copy
import tempfile
from pathlib import Path
from typing import Any

from ..._core import log, signals
from ..triton.metadata import DECISION_KEY, PREBUILT_ATTRIBUTE, was_interrupted

_DECISION = "triton_grf_decision"
# For a prebuilt kernel, the metadata with which to build its SPIR-V.
_TO_BUILD = "triton_grf_to_build"
_FROM_GRAPH = "it came with a graph from Inductor's cache, so no bundle was asked"


def keep_decision(construct: Any, static: Any, kernel: Any, *args: Any, **kwargs: Any) -> None:
    construct(static, kernel, *args, **kwargs)
    setattr(static, _DECISION, copy.deepcopy(getattr(kernel.metadata, DECISION_KEY, None)))
    if code := getattr(kernel, PREBUILT_ATTRIBUTE, None):
        setattr(static, _TO_BUILD, code.to_build(kernel.metadata))


def decision_of(kernel: Any) -> dict[str, Any] | None:
    """The decision of Triton's compiled kernel, or of the static launcher's copy of it."""
    if hasattr(kernel, _DECISION):
        return getattr(kernel, _DECISION)
    return getattr(kernel.metadata, DECISION_KEY, None)


def _replace_refused_binary(static: Any, error: Exception, folder: Path) -> None:
    """This launcher takes only binaries, so this machine's ocloc builds the bundle's SPIR-V."""
    from ..._native.zebin import embedded_spirv
    from ..triton.load.prebuilt import after_refusal
    from ..triton.prebuilt.rebuilding import build_natively

    reason = after_refusal(static.name, str(error))
    if not (spirv := embedded_spirv(Path(static.cubin_path).read_bytes())):
        raise error
    binary, changes = build_natively(getattr(static, _TO_BUILD), spirv)
    (path := folder / "kernel.zebin").write_bytes(binary)
    static.cubin_path, record = str(path), {**changes[DECISION_KEY], "not_prebuilt": reason}
    setattr(static, _DECISION, record)
    log.publish(record)


def load_and_count(load: Any, static: Any, *args: Any, **kwargs: Any) -> None:
    try:
        load(static, *args, **kwargs)
    except RuntimeError as error:
        signals.reraise(error)
        if not hasattr(static, _TO_BUILD):
            raise
        refused_path = static.cubin_path
        with tempfile.TemporaryDirectory(prefix="triton-grf-") as folder:
            _replace_refused_binary(static, error, Path(folder))
            load(static, *args, **kwargs)
        # A kernel that several GPUs may load keeps its path.
        static.cubin_path = static.cubin_path and refused_path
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
    from ..triton.prebuilt import serving

    whole = autotuners and [
        each
        for each in autotuners
        if not any(was_interrupted(kept["builds"]) for kept in _decisions_in(each))
    ]
    names = restore(cls, whole, *args, **kwargs)
    for restored in whole or ():
        for kept in _decisions_in(restored):
            if restored.kernel_name in names:
                reason = _FROM_GRAPH if serving.is_on() and not kept.get("prebuilt") else None
                log.publish({**kept, "cached": True, "not_prebuilt": reason})
    return names
