"""The TTIR and TTGIR stages, without the passes that the user, a fault or a crash rules out."""

from __future__ import annotations

import copy
import functools
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from ...._core import context, settings
from ...._core.optional_passes import OPTIONAL_PASSES, in_order, parse_skips
from ...._core.record import CRASH, Workaround
from ...._core.stderr import captured_stderr
from ..metadata import SKIPPED_KEY, SOURCE_KEY, WORKAROUNDS_KEY
from ..modules import parse_module
from ..options import SKIP_OPTION, explicit_policy
from ..targets import is_offline
from . import lowering, prevention
from .diagnostics import diagnosis
from .stepping import Steps

Metadata = dict[str, Any]


class _StageRun:
    """One call of one stage. `rest` begins with the compile's options."""

    def __init__(self, backend: Any, name: str, metadata: Metadata, *rest: Any, **named: Any):
        self._backend, self._name, self._metadata = backend, name, metadata
        self._rest, self._named = rest, named
        self._load = functools.partial(parse_module, backend)

    def _stage(self, module: Any) -> Any:
        return getattr(self._backend, self._name)(
            module, self._metadata, *self._rest, **self._named
        )

    def _lower(self, ttir: str) -> str:
        metadata, options = dict(self._metadata), copy.copy(self._rest[0])
        ttgir = self._backend.make_ttgir(self._load(ttir), metadata, options, *self._rest[1:])
        return str(self._backend.make_llir(ttgir, metadata, options))

    def _avoiding_faults(self, steps: Steps, text: str) -> list[Workaround]:
        avoided = prevention.run_to_end(steps, text, self._load)
        if self._name == "make_ttgir" and "f8E" in text:
            features = repr(self._metadata["target"].arch)
            steps.module, more = lowering.repair(steps.module, features, self._lower, self._load)
            avoided += more
        return avoided

    def _first_crash(self, text: str, skipped: Collection[str]) -> Workaround | None:
        """Run the passes one at a time. None if none fails, or one that cannot be left out."""
        steps, name = Steps(self._stage, self._load(text), skipped), None
        try:
            with captured_stderr() as printed:
                name = steps.advance(OPTIONAL_PASSES)
                while name:
                    name = steps.advance(most=1)
        except RuntimeError:
            if name in OPTIONAL_PASSES:
                return Workaround(CRASH, name, "; ".join(diagnosis("".join(printed))) or "crashes")
        return None

    def _without_crashes(
        self, text: str, skipped: set[str]
    ) -> tuple[Steps, list[Workaround]] | None:
        crashes: list[Workaround] = []
        while crash := self._first_crash(text, skipped):
            crashes.append(crash)
            skipped = {*skipped, str(crash.pass_name)}
        if not crashes:
            return None
        steps = Steps(self._stage, self._load(text), skipped)
        return steps, crashes + self._avoiding_faults(steps, text)

    def run(self, module: Any) -> Any:
        options, metadata, kernel = self._rest[0], self._metadata, module.get_entry_func_name()
        asked = (settings.skip_table(), parse_skips(getattr(options, SKIP_OPTION, None)))
        skipped = set(metadata.get(SKIPPED_KEY, ())).union(*(t.for_kernel(kernel) for t in asked))
        is_stock = (
            explicit_policy(options) or settings.policy_table().for_kernel(kernel)
        ).kind == "stock"
        keeps_source = self._name == "make_ttir" and is_offline(self._backend.target)
        text = str(module) if keeps_source or not is_stock else ""
        if keeps_source:
            metadata[SOURCE_KEY] = text
        steps, avoided = Steps(self._stage, module, skipped), []
        if is_stock:
            steps.advance()
        else:
            try:
                avoided = self._avoiding_faults(steps, text)
            except RuntimeError:
                # Diagnostics can be captured only for a whole process, so other threads do not try.
                if context.current().is_ahead or not (
                    retry := self._without_crashes(text, skipped)
                ):
                    raise
                steps, avoided = retry
        if steps.left_out:
            metadata[SKIPPED_KEY] = in_order([*metadata.get(SKIPPED_KEY, ()), *steps.left_out])
        if avoided:
            metadata[WORKAROUNDS_KEY] = [*metadata.get(WORKAROUNDS_KEY, ()), *map(asdict, avoided)]
        return steps.module


class _Stages:
    def __init__(self, backend: Any) -> None:
        self._backend = backend

    def make_ttir(self, module: Any, *rest: Any, **named: Any) -> Any:
        return _StageRun(self._backend, "make_ttir", *rest, **named).run(module)

    def make_ttgir(self, module: Any, *rest: Any, **named: Any) -> Any:
        return _StageRun(self._backend, "make_ttgir", *rest, **named).run(module)


def with_controlled_passes(backend: Any) -> Any:
    """A copy of the backend that has these stages."""
    controlled, stages = object.__new__(type(backend)), _Stages(backend)
    vars(controlled).update(vars(backend), make_ttir=stages.make_ttir, make_ttgir=stages.make_ttgir)
    return controlled
