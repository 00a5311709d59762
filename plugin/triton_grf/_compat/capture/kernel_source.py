"""A kernel's source with one launch's specialisation, from which a worker compiles variants."""

from __future__ import annotations

import functools
import pickle
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._core.devices import Device
from ..offline.target import target_for
from ..triton.options import POLICY_OPTIONS
from ..triton.pipeline import Pipeline
from . import portable
from .calls import Call
from .inductor import DEFINE, defines_of

Constants = Mapping[str, bool | int]


@dataclass(frozen=True)
class KernelSource:
    pickled_function: bytes
    # As `ASTSource` takes them.
    signature: dict[str, Any]
    given_constants: dict[tuple[int, ...], Any]
    attributes: dict[tuple[int, ...], Any]
    # Some act only in the front end, and so are not among a job's.
    options: dict[str, Any]
    # The arguments that are 1 and were not compiled in, each with the text that prevents it.
    unit_arguments: dict[str, str]
    # The constants that `triton.heuristics` sets.
    derived: list[str]
    # Inductor writes a template's constants into the bodies of its functions.
    is_template: bool

    @classmethod
    def read(cls, path: str) -> KernelSource:
        source: KernelSource = pickle.loads(Path(path).read_bytes())
        return source

    @functools.cached_property
    def function(self) -> Any:
        return pickle.loads(self.pickled_function)

    @property
    def has_host_descriptors(self) -> bool:
        return "tensordesc" in str(self.signature)

    def constants(self) -> dict[str, bool | int]:
        """The numbers and switches that a caller can set."""
        found = defines_of(self.function.src) if self.is_template else {}
        for parameter in (
            each
            for each in self.function.params
            if each.is_constexpr and each.name not in self.derived
        ):
            value = self.given_constants.get((parameter.num,))
            found[parameter.name] = getattr(value, "value", value)
        return {name: value for name, value in found.items() if isinstance(value, int)}

    def ttir(self, device: Device, options: dict[str, Any], changes: Constants) -> str:
        """The kernel's TTIR with other constants. Raises what Triton does."""
        from triton.compiler import ASTSource

        def redefined(found: re.Match[str]) -> str:
            return f"{found[1]} : tl.constexpr = {changes.get(found[1], found[2])}"

        function = self.function
        if self.is_template:
            function = pickle.loads(
                portable.dumps(function, functools.partial(DEFINE.sub, redefined))
            )
        given = {(at,): name for at, name in enumerate(function.arg_names) if name in changes}
        source = ASTSource(
            function,
            self.signature | dict.fromkeys(given.values(), "constexpr"),
            self.given_constants | {path: changes[name] for path, name in given.items()},
            {path: hints for path, hints in self.attributes.items() if path not in given},
        )
        pipeline = Pipeline(source, target_for(device), self.options | options)
        pipeline.run_front_end()
        pipeline.run_next_stage()
        return str(pipeline.output)


def _unit_arguments(source: Any, values: Mapping[str, Any]) -> dict[str, str]:
    found = {}
    for parameter in source.fn.params:
        value, name = values.get(parameter.name), parameter.name
        if type(value) is int and value == 1 and source.signature[name] != "constexpr":
            written = re.search(rf"\b{name}\s*(:[^,=)#\n]+)", source.fn.src)
            annotation = written[1].strip() if written and parameter.annotation else None
            found[name] = annotation or "do_not_specialize"
    return found


def pickled(
    source: Any, options: Mapping[str, Any], call: Call | None, *, is_template: bool
) -> bytes:
    """What `KernelSource.read` reads."""
    described = KernelSource(
        portable.dumps(source.fn),
        dict(source.signature),
        dict(source.constants),
        dict(source.attrs),
        {name: value for name, value in options.items() if name not in POLICY_OPTIONS},
        _unit_arguments(source, call.launch.keywords if call else {}),
        call.derived if call else [],
        is_template,
    )
    return portable.dumps(described)
