"""Compares a kernel's checked launches with its source, and turns a difference into findings."""

from __future__ import annotations

import functools
import glob
import os
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from triton_grf_passes import IRError, Module, parse
from triton_grf_passes.interpreter import execution
from triton_grf_passes.interpreter.bounds import NotInterpreted

from ..._compat.offline import tensors
from ..._compat.offline.kernel import Argument, Kernel
from ..._compat.offline.stages import has_fast_math
from ..._compat.triton import release
from ..._core import signals
from ..._core.record import CRASH
from ..._core.settings import SKIP_VARIABLE
from .. import REPRODUCERS_VARIABLE, launch_counts
from ..check.findings import Finding
from ..llvm.debug_info import relocated
from ..lowering import in_lock_step
from . import reproducer
from .bisection import curing_passes
from .evidence import Evidence, Launch, Run
from .source import SourceLaunch

# Of launches that differ only in their tensors' contents. After these, each 2^n-th is compared.
_ALWAYS_COMPARED = 8
# These move loads, but change no layout, so a race that goes with them is not the kernel's.
_MOVING_LOADS = frozenset(("pipeline", "reduce_variable_liveness"))


class _Cause(NamedTuple):
    text: str
    pass_name: str | None = None
    # The value of the variable with which the launch was right.
    skip_passes: str | None = None
    severity: str = "error"


def _signature(grid: Sequence[int], bound: Sequence[Argument]) -> Hashable:
    values = (tensors.layout_of(x.value) if x.type_name[0] == "*" else repr(x.value) for x in bound)
    return tuple(grid), *values


class Comparison:
    """For one compiled kernel."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._launches = kernel, Counter[Hashable]()
        self._rebuilt = functools.cache(kernel.rebuilt)
        self._verdicts: dict[Hashable, bool] = {}
        # By the evidence's identity. None if the difference is not the compiler's.
        self._causes: dict[Hashable, _Cause | None] = {}
        faults = {each.fault for each in kernel.workarounds}
        self._tries_stock_build = bool(faults) and CRASH not in faults
        self._has_tried_races = False

    @functools.cached_property
    def _source(self) -> tuple[Module, execution.Kernel]:
        if has_fast_math():
            raise NotInterpreted("TRITON_INTEL_FAST_MATH lets Triton change its results")
        if (text := self._kernel.source_ir()) is None:
            raise NotInterpreted("it was not compiled from Triton's language")
        return (module := parse(text)), execution.Kernel(module)

    def _interpreted(self, grid: Sequence[int], bound: list[Argument]) -> SourceLaunch | None:
        self._launches[key := _signature(grid, bound)] += 1
        if (count := self._launches[key]) > _ALWAYS_COMPARED and count & count - 1:
            return None
        try:
            source = SourceLaunch(*self._source, grid, bound)
            reason = None if source.is_followed else "its result is not defined, or takes too long"
        except (NotInterpreted, IRError) as error:
            source, reason = None, str(error)
        except Exception as error:  # a form of IR that the interpreter misreads must fail no launch
            signals.reraise(error)
            source, reason = None, f"the interpreter failed ({error!r})"
        launch_counts.note_comparison(self._kernel.name, reason)
        return source

    def _judge_races(self, launch: Launch, found: Sequence[Finding]) -> None:
        races = [each for each in found if each.kind.endswith("-race")]
        if races and launch.can_repeat and not self._has_tried_races:
            self._has_tried_races = True
            has_moved = "prefetch" in (self._kernel.ir_after("ttgir") or "")
            if has_moved and launch.is_right(lambda: self._rebuilt(_MOVING_LOADS)):
                self._verdicts |= dict.fromkeys((each.identity for each in races), True)

    def _cause(self, launch: Launch, evidence: Evidence) -> _Cause | None:
        kernel = self._kernel
        if not launch.can_repeat:
            return _Cause("The launch could not be repeated to find the pass at fault")
        # What barriers cure depends on the order of work-items, and is not the compiler's doing.
        is_moved = any(x.is_prefetch or x.kind.endswith("-race") for x in evidence.accesses)
        if not is_moved and launch.is_right(lambda: in_lock_step(self._rebuilt())):
            return None
        avoiding = functools.partial(self._rebuilt, policy="spill")
        known = avoiding().workarounds if kernel.is_stock and launch.is_right(avoiding) else []
        advice = ". Any policy but 'stock' avoids this" * bool(known)
        suspects = [each.pass_name for each in known if each.pass_name]
        passes = curing_passes(
            lambda skipped: launch.is_right(lambda: self._rebuilt(skipped)),
            release.optional_passes() if suspects or not known else [],
            suspects,
        )
        if not passes:
            return _Cause("No optional pass explains it" + advice)
        skipped = dict.fromkeys([*passes, *kernel.skipped_on_request])
        cure = ",".join(f"{glob.escape(kernel.name)}={name}" for name in skipped)
        text = f"Triton's pass {passes[0]} is at fault, and {SKIP_VARIABLE}='{cure}' cures it"
        return _Cause(text + advice, passes[0], cure)

    def _of_stock_build(self, launch: Launch) -> tuple[Evidence, _Cause] | None:
        """What goes wrong for users who do not have the plugin's workarounds."""
        evidence = launch.repeated(lambda: self._rebuilt(policy="stock"))
        if not (evidence and evidence.is_wrong):
            return None
        self._tries_stock_build, avoided = False, self._kernel.workarounds
        text = "That is in stock Triton's build. Here " + "; ".join(map(str, avoided))
        return evidence, _Cause(text, avoided[0].pass_name, severity="warning")

    def _findings(self, evidence: Evidence, cause: _Cause) -> Iterator[Finding]:
        kernel, details = self._kernel, cause._asdict()

        def finding(text: str, *place: Any, element: int | None = None) -> Finding:
            details.update(text=f"{text}. {cause.text}", element=element)
            return Finding("miscompile", kernel.name, *place, **details)

        for output in evidence.outputs:
            home = self._source[0].source_of(self._source[1].entry) or ("", 0)
            file, line = output.place or home
            file = relocated(file, home[0], kernel.source_file or home[0])
            place = file, line, output.program, output.argument
            yield finding(str(output), *place, element=output.element)
        for access in evidence.accesses if not evidence.outputs else ():
            text = f"Triton has added or moved an access: {access.text.partition(': ')[0]}"
            yield finding(text, access.file, access.line, access.program, access.argument)

    def launch(
        self, grid: Sequence[int], bound: list[Argument], run: Run, values: Sequence[object]
    ) -> list[Finding]:
        """Launch the kernel, and return the check's findings with any miscompile among them."""
        launch = Launch(self._interpreted(grid, bound), run, self._verdicts)
        found = run(self._kernel)
        self._judge_races(launch, found)
        evidence = launch.evidence(found)
        if evidence.is_wrong:
            if evidence.identity not in self._causes:
                self._causes[evidence.identity] = self._cause(launch, evidence)
            if not (cause := self._causes[evidence.identity]):
                return found
            found = [each for each in found if each not in evidence.accesses]
        elif self._tries_stock_build and (stock := self._of_stock_build(launch)):
            evidence, cause = stock
        else:
            return found
        miscompiles = list(self._findings(evidence, cause))
        if (folder := os.environ.get(REPRODUCERS_VARIABLE)) and launch.source and launch.can_repeat:
            with launch.source.rewound():
                shown = evidence.outputs, miscompiles[0]
                reproducer.write(folder, self._kernel, grid, values, *shown)
        return found + miscompiles
