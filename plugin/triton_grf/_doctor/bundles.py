"""Says whether each bundle that the variable names suits this machine."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec

from .._bundle import folders
from .._bundle.records import Section, Target
from .._bundle.search import nearest
from .._bundle.store import Bundle, DamagedError
from .._core import settings
from .._core.counts import plural
from .._core.errors import InputError
from .diagnosis import Diagnosis
from .queries import query

_REBUILD = "run `triton-grf prebuild` with this Triton, plugin and variables, for this GPU"


def _count(bundle: Bundle, sections: list[Section], faults: list[str]) -> int:
    count = 0
    for path in (path for section in sections for path in bundle.files(section)):
        try:
            bundle.read_file(path)
            count += 1
        except DamagedError as error:
            faults.append(str(error))
    return count


def _as_if_for(section: Section, here: Target, unknown: list[str]) -> Target:
    """What cannot be found out on this machine is taken to be as the section has it."""
    return msgspec.structs.replace(here, **{key: getattr(section.target, key) for key in unknown})


def _suitability(bundle: Bundle, sections: list[Section], machine: dict[str, Any]) -> Diagnosis:
    here, unknown = msgspec.convert(machine["target"], Target), machine["unknown"]
    matching = [each for each in sections if each.target == _as_if_for(each, here, unknown)]
    if not matching:
        differences = nearest(sections, lambda each: _as_if_for(each, here, unknown))
        found = f"{bundle.name} does not suit this machine ({'; '.join(differences)})"
        return Diagnosis("bundle", "problem", found, _REBUILD)
    faults: list[str] = []
    found = f"{bundle.name} has {plural(_count(bundle, matching, faults), 'kernel')}"
    found += f" for {', '.join(sorted({each.target.gpu for each in matching}))}"
    if faults:
        found += f", and {plural(len(faults), 'damaged file')}: {faults[0]}"
        return Diagnosis("bundle", "problem", found, "copy or build the bundle again")
    if "gpu" in unknown:
        return Diagnosis("bundle", "ok", f"{found}, with this Triton; there is no GPU to check")
    if any(each.suits_driver(machine["driver_build"]) for each in matching):
        return Diagnosis("bundle", "ok", f"{found}, and this driver loads their binaries")
    found += f", but the driver is older than {matching[0].compiler}, so it builds their SPIR-V"
    fix = f"update the driver, or prebuild with its own ocloc ({settings.OCLOC_VARIABLE})"
    return Diagnosis("bundle", "problem" if machine["is_prebuilt_only"] else "note", found, fix)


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
            yield Diagnosis("bundle", "problem", fault, "copy or build the bundle again")
        if cause := answer.get("error") or answer.get("unserved"):
            found = f"{folder} cannot be used: {cause}"
            yield Diagnosis("bundle", "problem", found, "correct that, or name no bundle")
        elif sections:
            yield from dict.fromkeys(_suitability(bundle, sections, m) for m in answer["machines"])
