"""Remembers that a kernel overflows scratch. Triton caches only the compiles that succeed."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Any

from .._core import log
from .._core.decide import Refuse
from .._core.record import Decision
from . import release
from .notes import Note

_FILE_NAME = "refusal.grf"
# Under these, what Triton builds is not what its cache key describes.
_BYPASSING_VARIABLES = ("TRITON_ALWAYS_COMPILE", "TRITON_KERNEL_OVERRIDE")


@dataclass(frozen=True)
class _Refusal:
    verdict: Refuse
    decision: Decision


def _note(metadata: dict[str, Any]) -> Note[_Refusal] | None:
    bypassed = any(os.environ.get(name, "0") not in ("", "0") for name in _BYPASSING_VARIABLES)
    if bypassed or metadata.get("ir_override") or "hash" not in metadata:
        return None
    return Note(metadata["hash"], _FILE_NAME, _Refusal)


def remember(metadata: dict[str, Any], verdict: Refuse, decision: Decision) -> None:
    """Unless a build was lost, which might have ended otherwise."""
    lasting = decision.builds and not any(build.interrupted for build in decision.builds)
    if lasting and (note := _note(metadata)):
        note.write(_Refusal(verdict, decision))


def repeat(metadata: dict[str, Any]) -> None:
    """Log and raise what an earlier compile of this very kernel did, if it was refused."""
    if (note := _note(metadata)) and (refusal := note.read()):
        log.publish(replace(refusal.decision, cached=True).to_json())
        raise release.exception_for(refusal.decision.name, refusal.verdict)
