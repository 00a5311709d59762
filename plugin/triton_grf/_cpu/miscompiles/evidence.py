"""Decides what a launch did that its source does not, repeating it with other builds if need be."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from ..._compat.offline.kernel import Kernel
from ..._core import signals
from ..check.findings import AccessFinding, Finding
from .source import SourceLaunch, WrongOutput

# Launches a build of the kernel, and returns what the check finds.
Run = Callable[[Kernel], list[Finding]]


class Evidence(NamedTuple):
    accesses: list[AccessFinding]
    outputs: list[WrongOutput]
    # The check's other errors, which are the kernel's own. Its outputs then mean nothing.
    own_errors: list[Finding]

    @property
    def is_wrong(self) -> bool:
        return bool(self.outputs) or any(each.severity == "error" for each in self.accesses)

    @property
    def identity(self) -> Hashable:
        outputs = ((each.argument, each.place) for each in self.outputs)
        return *outputs, *(each.identity for each in self.accesses)


class Launch:
    """One launch. Without `source` it is not compared, and only earlier verdicts apply.

    `verdicts` says, by a finding's identity, whether the access is the compiler's. It is added to.
    """

    def __init__(self, source: SourceLaunch | None, run: Run, verdicts: dict[Hashable, bool]):
        self.source, self._run, self.verdicts = source, run, verdicts
        self.can_repeat = bool(source and source.can_repeat)

    def evidence(self, found: Sequence[Finding]) -> Evidence:
        """Memory must be as the launch that gave these findings left it."""
        source, accesses = self.source, [x for x in found if isinstance(x, AccessFinding)]
        unjudged = [
            each for each in accesses if not (each.is_prefetch or each.identity in self.verdicts)
        ]
        if unjudged and source and self.can_repeat:
            with source.rewound():
                self.verdicts |= {each.identity: source.lacks(each) for each in unjudged}
        added = [
            each for each in accesses if self.verdicts.get(each.identity) and not each.is_prefetch
        ]
        # A prefetch follows the kernel's own loads, if those leave the tensor.
        leaving = {
            x.argument
            for x in accesses
            if x.kind == "out-of-bounds" and not (x.is_prefetch or x in added)
        }
        added += [each for each in accesses if each.is_prefetch and each.argument not in leaving]
        errors = [each for each in found if each.severity == "error" and each not in added]
        return Evidence(added, source.wrong_outputs() if source and not errors else [], errors)

    def repeated(self, build: Callable[[], Kernel]) -> Evidence | None:
        """The evidence against another build, or None if that cannot be built or launched."""
        if not (self.source and self.can_repeat):
            return None
        with self.source.rewound():
            try:
                return self.evidence(self._run(build()))
            except Exception as error:  # without a pass, Triton may reject the kernel in any way
                signals.reraise(error)
                return None

    def is_right(self, build: Callable[[], Kernel]) -> bool:
        evidence = self.repeated(build)
        return evidence is not None and not (evidence.is_wrong or evidence.own_errors)
