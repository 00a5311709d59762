"""Remembers that a kernel overflows scratch. Triton caches only the compiles that succeed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ..._core import log
from ..._core.decide import Refuse
from ..._core.record import Decision
from . import release
from .cache_records import CacheRecord, is_bypassed

_FILE_NAME = "refusal.grf"


@dataclass(frozen=True)
class _Refusal:
    verdict: Refuse
    decision: Decision


def _record(metadata: dict[str, Any]) -> CacheRecord[_Refusal] | None:
    if is_bypassed() or metadata.get("ir_override") or "hash" not in metadata:
        return None
    return CacheRecord(metadata["hash"], _FILE_NAME, _Refusal)


def remember(metadata: dict[str, Any], verdict: Refuse, decision: Decision) -> None:
    """Store the refusal, unless a build was interrupted and might have ended otherwise."""
    lasting = decision.builds and not any(build.interrupted for build in decision.builds)
    if lasting and (record := _record(metadata)):
        record.write(_Refusal(verdict, decision))


def is_remembered(cache_key: str) -> bool:
    return (record := _record({"hash": cache_key})) is not None and record.read() is not None


def repeat(metadata: dict[str, Any]) -> None:
    """Log and raise what an earlier compile of this very kernel did, if it was refused."""
    if (record := _record(metadata)) and (refusal := record.read()):
        log.publish(replace(refusal.decision, cached=True).to_json())
        raise release.exception_for(refusal.decision.name, refusal.verdict)
