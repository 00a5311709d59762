"""The TTIR and TTGIR stages, without the passes that the user, a fault or a crash rules out."""

from __future__ import annotations

import copy
import functools
import re
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from triton_grf_passes.miscompiles.lowering import MAY_LOWER_WRONGLY

from ...._core import context, settings, signals
from ...._core.errors import InputError
from ...._core.optional_passes import OPTIONAL_PASSES, in_order, parse_skips
from ...._core.record import CRASH, Workaround
from ...._core.stderr import captured_stderr
from ..metadata import SKIPPED_KEY, SOURCE_KEY, WORKAROUNDS_KEY
from ..modules import parse_module
from ..options import SKIP_OPTION, explicit_policy
from ..targets import is_offline
from . import prevention
from .diagnostics import diagnosis
from .stepping import Steps

Metadata = dict[str, Any]
_NAN_PADDING = re.compile(r"tt\.make_tensor_descriptor .*padding = 2")


def _needs(name: str | None, ir: str) -> bool:
    """True if this kernel would be wrong without a pass that is optional for others."""
    return name == "materialize_block_pointer" and _NAN_PADDING.search(ir) is not None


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
        if self._name == "make_ttgir" and MAY_LOWER_WRONGLY.search(text):
            gpu = repr(self._metadata["target"].arch)
            avoided += prevention.repair_for_lowering(steps, gpu, self._lower, self._load)
        return avoided

    def _first_crash(self, text: str, skipped: Collection[str]) -> Workaround | None:
        """Run the passes one at a time. Raises if one that cannot be left out fails."""
        steps, name = Steps(self._stage, self._load(text), skipped), None
        try:
            with captured_stderr() as printed:
                name = steps.advance(OPTIONAL_PASSES)
                while name:
                    name = steps.advance(most=1)
        except RuntimeError:
            if name not in OPTIONAL_PASSES or _needs(name, text):
                raise
            return Workaround(CRASH, name, "; ".join(diagnosis("".join(printed))))
        return None

    def _recover(self, text: str, skipped: set[str]) -> tuple[Steps, list[Workaround]]:
        """Compile again after a failure, without each optional pass that crashes."""
        crashes: list[Workaround] = []
        while crash := self._first_crash(text, skipped):
            crashes.append(crash)
            skipped = {*skipped, str(crash.pass_name)}
        steps = Steps(self._stage, self._load(text), skipped)
        try:
            return steps, crashes + self._avoiding_faults(steps, text)
        except Exception as error:  # IR in a form that is not recognised gets stock behaviour
            signals.reraise(error)
        steps = Steps(self._stage, self._load(text), skipped)
        steps.advance()
        return steps, crashes

    def run(self, module: Any) -> Any:
        options, metadata, kernel = self._rest[0], self._metadata, module.get_entry_func_name()
        asked = (settings.skip_table(), parse_skips(getattr(options, SKIP_OPTION, None)))
        skipped = set(metadata.get(SKIPPED_KEY, ())).union(*(t.for_kernel(kernel) for t in asked))
        policy = explicit_policy(options) or settings.policy_table().for_kernel(kernel)
        keeps_source = self._name == "make_ttir" and is_offline(self._backend.target)
        text = str(module) if skipped or keeps_source or policy.kind != "stock" else ""
        if keeps_source:
            metadata[SOURCE_KEY] = text
        if needed := [name for name in skipped if _needs(name, text)]:
            raise InputError(
                f"{needed[0]} cannot be left out for {kernel}, as it gives a descriptor its NaN "
                "padding: name the other kernels with a glob"
            )
        steps, avoided = Steps(self._stage, module, skipped), []
        if policy.kind == "stock":
            steps.advance()
        else:
            try:
                avoided = self._avoiding_faults(steps, text)
            except Exception as error:  # a pass has crashed, or an analysis has met unknown IR
                signals.reraise(error)
                # Diagnostics are captured for the whole process, so only a real compile recovers.
                if context.current().is_ahead:
                    raise
                steps, avoided = self._recover(text, skipped)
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
