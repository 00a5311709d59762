"""Stands in for a compile made ahead where a bundle holds the config, so that none is made."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...._core import settings
from ..prebuilt import serving
from .ahead import AheadCompile

if TYPE_CHECKING:
    from ..prebuilt.hit import Hit


class ServedCompile(AheadCompile):
    """All that is left to do is the one build for a driver that is too old for the binary."""

    def __init__(self, compile: AheadCompile, hit: Hit) -> None:
        vars(self).update(vars(compile))
        self._hit = hit

    def is_refused(self) -> bool:
        return self._hit.is_refused

    def is_cached(self) -> bool:
        """False, so that the spill is asked of `estimate`, which knows it."""
        return False

    def read_cached(self) -> bool:
        self.metadata = {"shared": self._hit.shared_bytes}
        return True

    def run_front_end(self) -> None:
        """The bundle has its result."""

    def estimate(self) -> int:
        return self._hit.decision.spill_bytes or 0

    def finish(self, gpu: str | None) -> None:
        self._hit.build_ahead(gpu)

    def spill_bytes(self, device_index: int | None) -> int | None:
        return self._hit.decision.spill_bytes if self._fits_shared_memory() else None


def unless_prebuilt(compile: AheadCompile) -> AheadCompile | None:
    """None if no bundle has the config and it may not be compiled, which its launch will say."""
    if not (serving.is_on() and serving.serves(compile.backend.target)):
        return compile
    found = serving.find(compile.source, compile.backend.target, vars(compile.options))
    if not isinstance(found, str):
        return ServedCompile(compile, found)
    return None if settings.is_prebuilt_only() else compile
