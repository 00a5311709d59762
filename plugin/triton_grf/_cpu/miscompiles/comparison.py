"""Compares a kernel's checked launches with its source, and turns a difference into findings."""

from __future__ import annotations

import functools
import glob
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from triton_grf_passes import IRError, Module, parse
from triton_grf_passes.interpreter import execution
from triton_grf_passes.interpreter.bounds import NotInterpreted

from ..._compat.offline import tensors
from ..._compat.offline.kernel import Argument, Kernel
from ..._compat.triton import release
from ..._core import signals
from ..._core.record import CRASH
from ..._core.settings import SKIP_VARIABLE
from .. import REPRODUCERS_VARIABLE, launch_counts
from ..check.findings import AccessFinding, Finding
from ..llvm.debug_info import relocated
from ..lowering import in_lock_step
from . import reproducer
from .bisection import curing_passes
from .source import SourceLaunch, WrongOutput

# Launches a kernel, which may be another build of it, and returns what the check finds.
Run = Callable[[Kernel], list[Finding]]
# Of launches that differ only in their tensors' contents. After these, each 2^n-th is compared.
_ALWAYS_COMPARED = 8


class _Evidence(NamedTuple):
    """What a launch did that its source does not."""

    accesses: list[AccessFinding]
    outputs: list[WrongOutput]

    @property
    def is_wrong(self) -> bool:
        return bool(self.outputs) or any(each.severity == "error" for each in self.accesses)


class _Cause(NamedTuple):
    passes: list[str]
    text: str


def _signature(grid: Sequence[int], bound: Sequence[Argument]) -> Hashable:
    values = (tensors.layout_of(x.value) if x.type_name[0] == "*" else repr(x.value) for x in bound)
    return tuple(grid), *values


class Comparison:
    """For one compiled kernel."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._launches = kernel, Counter[Hashable]()
        # By an access finding's identity, whether the source lacks that access.
        self._is_compilers: dict[Hashable, bool] = {}
        self._cause: _Cause | None = None
        self._rebuilt = functools.cache(kernel.rebuilt)
        self._stock_is_wrong = False

    @functools.cached_property
    def _source(self) -> tuple[Module, execution.Kernel]:
        if (text := self._kernel.source_ir()) is None:
            raise NotInterpreted("it was not compiled from Triton's language")
        return (module := parse(text)), execution.Kernel(module)

    def _before(self, grid: Sequence[int], bound: list[Argument]) -> SourceLaunch | None:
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

    def _evidence(self, source: SourceLaunch | None, found: Sequence[Finding]) -> _Evidence:
        accesses = [each for each in found if isinstance(each, AccessFinding)]
        unjudged = [each for each in accesses if each.identity not in self._is_compilers]
        if unjudged and source and source.can_repeat:
            after = source.copies()
            source.restore()
            try:
                self._is_compilers |= {each.identity: source.lacks(each) for each in unjudged}
            finally:
                source.restore(after)
        strays = [x for x in accesses if x.is_prefetch or self._is_compilers.get(x.identity)]
        # After an error of the kernel's own, its results mean nothing.
        is_sound = all(each in strays or each.severity != "error" for each in found)
        return _Evidence(strays, source.wrong_outputs() if source and is_sound else [])

    def _is_right(self, source: SourceLaunch, run: Run, build: Callable[[], Kernel]) -> bool | None:
        """Repeat the launch with another build. None if that shows nothing."""
        source.restore()
        try:
            found = run(build())
        except Exception as error:  # without a pass, Triton may reject the kernel in any way
            signals.reraise(error)
            return None
        if self._evidence(source, found).is_wrong:
            return False
        return all(each.severity != "error" for each in found) or None

    def _find_cause(self, source: SourceLaunch | None, run: Run) -> _Cause:
        if not (source and source.can_repeat):
            return _Cause([], "The launch could not be repeated to find the pass at fault")

        def is_right_without(skipped: frozenset[str]) -> bool:
            return bool(self._is_right(source, run, lambda: self._rebuilt(skipped)))

        known = []
        if self._kernel.is_stock:
            avoiding = functools.partial(self._rebuilt, policy="spill")
            known = avoiding().workarounds if self._is_right(source, run, avoiding) else []
        suspects = [each.pass_name for each in known if each.pass_name]
        is_of_lowering = known and not suspects
        passes = (
            []
            if is_of_lowering
            else curing_passes(is_right_without, release.optional_passes(), suspects)
        )
        text = "No optional pass explains it"
        if passes:
            text = (
                f"Triton's pass {passes[0]} is at fault: with {SKIP_VARIABLE}='{self._cure(passes)}' the"
            )
            text += " launch is right"
        return _Cause(passes, text + ". Any policy but 'stock' avoids this" * bool(known))

    def _cure(self, passes: Sequence[str]) -> str:
        """The variable's value. It keeps what the user has left out already."""
        skipped = dict.fromkeys([*passes, *self._kernel.skipped_on_request])
        return ",".join(f"{glob.escape(self._kernel.name)}={name}" for name in skipped)

    def _findings(self, evidence: _Evidence, cause: _Cause, severity: str) -> Iterator[Finding]:
        module, name = self._source[0] if evidence.outputs else None, self._kernel.name
        details = {
            "severity": severity,
            "pass_name": next(iter(cause.passes), None),
            "skip_passes": self._cure(cause.passes)
            if cause.passes and severity == "error"
            else None,
        }
        for output in evidence.outputs:
            assert module
            home = module.source_of(module.kernel()) or ("", 0)
            file, line = output.place or home
            place = (
                relocated(file, home[0], self._kernel.source_file or home[0]),
                line,
                output.program,
            )
            tensor = (
                f"`{output.argument}`" if output.argument else "a tensor that is not an argument"
            )
            others = f" ({output.count:,} elements are wrong)" if output.count > 1 else ""
            text = (
                f"as compiled, element {output.element:,} of {tensor} is {output.actual}, "
                f"where the source gives {output.expected}{others}. {cause.text}"
            )
            yield Finding(
                "miscompile", name, *place, output.argument, text, element=output.element, **details
            )
        for access in evidence.accesses if not evidence.outputs else ():
            text = f"Triton has added an access that the source does not make: {access.text}"
            place = access.file, access.line, access.program, access.argument
            yield Finding("miscompile", name, *place, f"{text}. {cause.text}", **details)

    def _of_stock_build(self, source: SourceLaunch, run: Run) -> tuple[_Evidence, _Cause] | None:
        """What goes wrong for users who do not have the plugin's workarounds."""
        source.restore()
        try:
            evidence = self._evidence(source, run(self._rebuilt(policy="stock")))
        except Exception as error:  # the kernel works as the plugin compiles it
            signals.reraise(error)
            return None
        self._stock_is_wrong = evidence.is_wrong
        avoided = self._kernel.workarounds
        text = "The launch was right only because of the plugin: " + "; ".join(map(str, avoided))
        passes = [each.pass_name for each in avoided if each.pass_name]
        return (evidence, _Cause(passes, text)) if evidence.is_wrong else None

    def _investigate(
        self, source: SourceLaunch | None, evidence: _Evidence, run: Run
    ) -> tuple[_Evidence, _Cause] | None:
        """This repeats the launch, and so changes memory."""
        if not evidence.is_wrong:
            return self._of_stock_build(source, run) if source else None
        if self._cause is None:
            # A GPU keeps one warp's accesses in order, which the CPU device does only at barriers.
            ordered = functools.partial(in_lock_step, self._kernel)
            if (
                source
                and source.can_repeat
                and not evidence.accesses
                and self._is_right(source, run, ordered)
            ):
                return None
            self._cause = self._find_cause(source, run)
        return evidence, self._cause

    def launch(
        self, grid: Sequence[int], bound: list[Argument], run: Run, values: Sequence[object]
    ) -> list[Finding]:
        """Launch the kernel, and return the check's findings with any miscompile among them."""
        source = self._before(grid, bound)
        found = run(self._kernel)
        evidence = self._evidence(source, found)
        faults = {each.fault for each in self._kernel.workarounds}
        tries_stock = source and source.can_repeat and faults and CRASH not in faults
        if not (evidence.is_wrong or (tries_stock and not self._stock_is_wrong)):
            return found
        after = source.copies() if source else None
        try:
            if not (outcome := self._investigate(source, evidence, run)):
                return found
            findings = list(self._findings(*outcome, "error" if evidence.is_wrong else "warning"))
            if (folder := os.environ.get(REPRODUCERS_VARIABLE)) and source and source.can_repeat:
                source.restore()
                reproducer.write(
                    folder, self._kernel, grid, values, outcome[0].outputs, findings[0]
                )
        finally:
            if source:
                source.restore(after)
        return [each for each in found if each not in evidence.accesses] + findings
