"""Remembers that a kernel overflows scratch. Triton caches only the compiles that succeed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ..._core import log
from ..._core.decide import Refuse
from ..._core.record import Decision
from . import release
from .notes import Note, is_bypassed

_FILE_NAME = "refusal.grf"


@dataclass(frozen=True)
class _Refusal:
    verdict: Refuse
    decision: Decision


def _note(metadata: dict[str, Any]) -> Note[_Refusal] | None:
    if is_bypassed() or metadata.get("ir_override") or "hash" not in metadata:
        return None
    return Note(metadata["hash"], _FILE_NAME, _Refusal)


def remember(metadata: dict[str, Any], verdict: Refuse, decision: Decision) -> None:
    """Store the refusal, unless a build was interrupted and might have ended otherwise."""
    lasting = decision.builds and not any(build.interrupted for build in decision.builds)
    if lasting and (note := _note(metadata)):
        note.write(_Refusal(verdict, decision))


def is_remembered(cache_key: str) -> bool:
    return (note := _note({"hash": cache_key})) is not None and note.read() is not None


def repeat(metadata: dict[str, Any]) -> None:
    """Log and raise what an earlier compile of this very kernel did, if it was refused."""
    if (note := _note(metadata)) and (refusal := note.read()):
        log.publish(replace(refusal.decision, cached=True).to_json())
        raise release.exception_for(refusal.decision.name, refusal.verdict)
