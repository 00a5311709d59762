"""Runs in the program under `prebuild`, and writes a job for each kernel that the bundle lacks."""

from __future__ import annotations

import itertools
import os
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..._bundle.records import Section, digest_of
from ..._bundle.search import MissError
from ..._bundle.store import Bundle
from ..._core import context
from ..._patching.patches import PatchTable, apply
from ..capture import hooks
from ..capture.inductor import InductorLabels
from ..capture.labels import specialization_of
from ..triton.compile_patches import around_compile
from ..triton.modules import exact_text
from ..triton.options import POLICY_OPTIONS
from ..triton.prebuilt import ir_text, serving
from ..triton.prebuilt.lookup import Lookup
from ..triton.targets import SPIRV_ONLY_KEY
from .jobs import LTS_DRIVER_VERSION, PLAN_FILE, HostCode, Job, Plan, Result, driver_lines
from .launchers import launcher_of

_CONFIG_CHARACTERS = 400


def _for_the_cpu_device(
    compile: Any, src: Any, target: Any = None, options: Any = None, *rest: Any, **named: Any
) -> Any:
    if serving.serves(target):
        target = replace(target, arch={**target.arch, SPIRV_ONLY_KEY: True})
        if (options or {}).get("large_grf") != "stock":
            options = {k: v for k, v in (options or {}).items() if k not in POLICY_OPTIONS}
    return compile(src, target, options, *rest, **named)


TABLE = PatchTable(
    "Triton, in a program that `prebuild` executes",
    around_compile(
        _for_the_cpu_device,
        "the workers make the GPU's builds, so the program does not wait for them",
    ),
)


def _config_of(lookup: Lookup) -> str:
    warps, stages = lookup.options.num_warps, lookup.options.num_stages
    types = (kind for kind in lookup.source.signature.values() if str(kind).startswith("*"))
    parts = [*dict.fromkeys(types), specialization_of(lookup.source).constants]
    parts.append(f"num_warps={warps}, num_stages={stages}")
    return ", ".join(filter(None, parts))[-_CONFIG_CHARACTERS:]


class _Recorder:
    def __init__(self, folder: Path) -> None:
        self._folder, self._numbers = folder, itertools.count()
        self._plan: Plan = pickle.loads((folder / PLAN_FILE).read_bytes())
        self._bundle = Bundle(self._plan.bundle)
        self._seen: set[str] = set()
        self._reported = 0

    def _write(self, record: Job | HostCode | Result) -> None:
        path = self._folder / f"{next(self._numbers):08}-{os.getpid()}.partial"
        path.write_bytes(pickle.dumps(record))
        path.rename(path.with_suffix(".job"))
        self._seen.add(record.identity)

    def _why_missing(self, lookup: Lookup) -> str | None:
        try:
            lookup.find([self._plan.bundle])
        except MissError as miss:
            return str(miss)
        return None

    def _record(self, lookup: Lookup, *, is_lts: bool) -> None:
        plan, address = self._plan, lookup.address("python") or lookup.address("source")
        assert address is not None
        if (identity := digest_of([lookup.target, address])) in self._seen:
            return
        if plan.launchers and (code := launcher_of(lookup.source)):
            self._write(code)
        result = Result(lookup.name, plan.gpu, _config_of(lookup), "present", identity=identity)
        if plan.compiler is None:
            if cause := self._why_missing(lookup):
                # A config that the front end rejects is not missing.
                lookup.module_after("source")
                result = replace(result, status="missing", cause=cause)
            self._write(result)
        elif self._bundle.holds(Section(lookup.target, *plan.compiler), address):
            self._write(result)
        else:
            ir = ir_text.without_folders(exact_text(lookup.module_after("source")))
            # With the defaults, which may depend on when this program imported Triton.
            options = dict(vars(lookup.options))
            job = Job(plan, lookup.name, result.config, is_lts, "source", ir, options, {})
            place: dict[str, Any] = {"target": lookup.target, "address": address}
            self._write(replace(job, variables=dict(os.environ), identity=identity, **place))

    def describe(self, source: Any, target: Any, given: dict[str, Any]) -> hooks.Compile:
        """Raises what the front end does, as a compile on the GPU would."""
        name = str(getattr(source, "name", None) or Path(source).name)
        for is_lts in driver_lines(self._plan.also_lts) if serving.serves(target) else ():
            if is_lts:
                target = replace(target, arch={**target.arch, "driver_version": LTS_DRIVER_VERSION})
            try:
                self._record(Lookup(source, target, given), is_lts=is_lts)
            except MissError as miss:
                identity = f"{name}, {self._plan.gpu}: {miss}"
                self._write(Result(name, self._plan.gpu, "", "left out", str(miss), identity))
        return hooks.Compile(name, given, inductor=context.current().caller(InductorLabels))

    def has_new_kernel(self, asked: hooks.Compile) -> bool:
        earlier, self._reported = self._reported, len(self._seen)
        return self._reported > earlier


def install(folder: str, *, executes: bool) -> None:
    """Call once Triton is imported."""
    recorder = _Recorder(Path(folder))
    if executes:
        apply(TABLE.patches)
    hooks.listen(
        recorder.has_new_kernel, lambda *built: None, executes=executes, describe=recorder.describe
    )
