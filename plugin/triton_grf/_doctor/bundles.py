"""Says whether each bundle that the variable names suits this machine."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from .._bundle import folders
from .._bundle.records import Section, Target
from .._bundle.search import nearest
from .._bundle.store import Bundle
from .._compat.triton.prebuilt.target_key import rules_for
from .._core import settings
from .._core.counts import plural
from .._core.errors import InputError
from .diagnosis import Diagnosis
from .queries import query

_REBUILD = "run `triton-grf prebuild` with this Triton, plugin and variables, for this GPU"
_COPY_AGAIN = "copy or build the bundle again"


class _Survey:
    """Which of a bundle's kernels one GPU would be served."""

    def __init__(self, bundle: Bundle, sections: list[Section], machine: dict[str, Any]) -> None:
        # The sections that hold each kernel: one for each compiler.
        self.served: dict[Hashable, list[Section]] = {}
        self.unsuitable: list[tuple[Target, Target]] = []
        self.faults: list[str] = []
        here = msgspec.convert(machine["target"], Target)
        # What cannot be found out here, or depends on the kernel, is taken to be the section's.
        taken = [*machine["unknown"], *rules_for("")]
        for section in sections:
            there = section.target
            if (wanted := replace(here, **{key: getattr(there, key) for key in taken})) != there:
                self.unsuitable.append((there, wanted))
                continue
            for _, entry in bundle.entries(section, self.faults):
                rules = rules_for(entry.address.name, entry.has_own_policy and there.policy)
                if (wanted := replace(there, **rules)) == there:
                    self.served.setdefault((there.gpu, entry.address), []).append(section)
                else:
                    self.unsuitable.append((there, wanted))


def _suitability(bundle: Bundle, sections: list[Section], machine: dict[str, Any]) -> Diagnosis:
    survey = _Survey(bundle, sections, machine)
    if survey.unsuitable and not (survey.served or survey.faults):
        found = (
            f"{bundle.name} does not suit this machine ({'; '.join(nearest(survey.unsuitable))})"
        )
        return Diagnosis("bundle", "problem", found, _REBUILD)
    found, kernels = f"{bundle.name} has {plural(len(survey.served), 'kernel')}", survey.served
    if kernels:
        found += f" for {', '.join(sorted({each[0].target.gpu for each in kernels.values()}))}"
    if survey.faults:
        found += f", and {plural(len(survey.faults), 'damaged file')}: {survey.faults[0]}"
    if survey.faults or not kernels:
        return Diagnosis("bundle", "problem", found, _COPY_AGAIN)
    if "gpu" in machine["unknown"]:
        return Diagnosis("bundle", "ok", f"{found}, with this Triton; there is no GPU to check")
    too_new = [
        places[0].compiler
        for places in kernels.values()
        if not any(each.suits_driver(machine["driver_build"]) for each in places)
    ]
    if not too_new:
        return Diagnosis("bundle", "ok", f"{found}, and this driver loads their binaries")
    found += (
        f", but the driver is older than {too_new[0]}, so it builds the SPIR-V of {len(too_new):,}"
    )
    fix = f"update the driver, or prebuild with its own ocloc ({settings.OCLOC_VARIABLE})"
    return Diagnosis("bundle", "problem" if settings.is_prebuilt_only() else "note", found, fix)


def examine(torch_sees_gpu: bool) -> Iterator[Diagnosis]:
    if not folders.named():
        return
    answer = query("launch_targets" if torch_sees_gpu else "driver_targets")
    for folder in folders.named():
        try:
            bundle = Bundle(folder)
        except InputError as error:
            yield Diagnosis(
                "bundle", "problem", str(error), f"correct {settings.PREBUILT_VARIABLE}"
            )
            continue
        sections, faults = bundle.sections()
        for fault in faults if faults or sections else [f"{folder} is empty"]:
            yield Diagnosis("bundle", "problem", fault, _COPY_AGAIN)
        if cause := answer.get("error") or answer.get("unserved"):
            found = f"{folder} cannot be used: {cause}"
            yield Diagnosis("bundle", "problem", found, "correct that, or name no bundle")
        elif sections:
            yield from dict.fromkeys(_suitability(bundle, sections, m) for m in answer["machines"])
