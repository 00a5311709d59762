"""Runs in a worker of `prebuild`: compiles kernels from their IR, and adds them to the bundle."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..._bundle import search
from ..._bundle.records import Address, Code, Entry, Section, Target, digest_of, packed
from ..._bundle.search import MissError
from ..._bundle.store import Bundle
from ..._core import context, events
from ..._core.errors import ToolError
from ..._core.products import require_product
from ..._core.record import OUT_OF_RESOURCES, Decision, decode
from ..._core.stderr import captured_stderr
from ..._core.tool_variables import WORKER_VARIABLE
from ..._core.workers import send_progress
from ..._native import debug_sections, zebin
from ..._native.locate import require_ocloc
from ..._native.ocloc import build_number, probe
from ..offline.target import target_of
from ..triton.architecture import ocloc_name
from ..triton.metadata import DECISION_KEY, SOURCE_KEY
from ..triton.options import explicit_policy
from ..triton.passes.diagnostics import diagnosis
from ..triton.prebuilt import ir_text
from ..triton.prebuilt.lookup import NOT_FROM_JIT, address_of
from ..triton.prebuilt.target_key import CLOCK_RATE, target_for
from .jobs import LTS_DRIVER_VERSION, HostCode, Job, Result
from .launchers import compile_into_cache

_MLIR_STAGES = ("source", "ttir", "ttgir")
_TEMPORARY_FOLDER = re.compile(rb"[/\\]triton-grf-\w{8}")
# The server has its own values of these.
_OF_THIS_COMPILE = ("hash", "cache_dir", "target", "triton_version", "binary_ext", SOURCE_KEY)
_READS_CLOCK = re.compile(r"__spirv_ReadClockKHR|__builtin_IB_read_cycle_counter")
# The worker needs every stage's output, in a cache of its own.
_NOT_INHERITED = re.compile(
    r"_TRITON_GRF_\w+|TRITON_(STORE_BINARY_ONLY|CACHE_MANAGER|INTEL_GRF_LOG)"
)


def compiler_for(gpu: str) -> tuple[str, int | None]:
    """As a section names it. Raises `ToolError` if there is no ocloc for the GPU."""
    found = probe(require_ocloc(ocloc_name(require_product(gpu).ip_version)))
    return str(found), build_number(found.version)


def _is_from_jit_function(job: Job) -> bool:
    """A cache may also hold kernels that began as Gluon or as a file of IR."""
    from triton.backends import compiler

    # From 3.4 a function leaves its front end's IR, and the first stage adds to the metadata.
    lacks_first_stage = job.kind == "ttir" and hasattr(compiler, "Language")
    return not lacks_first_stage and '"ttg.num-warps" =' not in job.ir


def _source_of(job: Job, folder: Path) -> Any:
    """What makes `triton.compile` run every stage that follows the job's IR."""
    from triton._C.libtriton import ir
    from triton.backends import compiler
    from triton.compiler import ASTSource

    (path := folder / "kernel.ttir").write_text(job.ir, encoding="utf-8")
    if job.kind == "ttir":
        return str(path)

    class FrontEndOutput(ASTSource):
        def __init__(self) -> None:
            self.name, self.ext, self.signature = "kernel", "ttir", dict[str, str]()
            if hasattr(compiler, "Language"):
                self.language = compiler.Language.TRITON

        def hash(self) -> str:
            return digest_of(job.ir)

        def make_ir(self, *arguments: Any) -> Any:
            module = ir.parse_mlir_module(str(path), arguments[-1])
            module.context = arguments[-1]
            return module

    return FrontEndOutput()


def _timeless(record: dict[str, Any]) -> Decision:
    decision = decode(record, Decision)
    builds = [replace(build, seconds=0.0) for build in decision.builds]
    return replace(decision, builds=builds, build_seconds=0.0, cached=False)


def _added_metadata(kernel: Any, options: Any) -> dict[str, Any]:
    from triton._C.libtriton import get_cache_invalidating_env_vars

    given = json.loads(json.dumps({**vars(options), **get_cache_invalidating_env_vars()}))
    made = json.loads(json.dumps(kernel.metadata._asdict(), default=vars))
    return {
        key: value
        for key, value in made.items()
        if key not in (*_OF_THIS_COMPILE, DECISION_KEY)
        and (key not in given or given[key] != value)
    }


def _code(kernel: Any) -> Code:
    # Up to 3.5 a native binary takes the place of the SPIR-V.
    spirv = kernel.asm["spv"] if "zebin" in kernel.asm else zebin.embedded_spirv(kernel.kernel)
    if not spirv:
        raise MissError("this compiler leaves the SPIR-V out of its binaries")
    if _TEMPORARY_FOLDER.search(spirv):
        raise MissError("its debug information names a temporary file")
    return Code.of(debug_sections.without_garbled_ones(kernel.kernel), spirv)


def _ir(kernel: Any) -> dict[str, bytes]:
    # IR that was parsed again has the name of the file that it was read from.
    texts = {k: ir_text.without_folders(kernel.asm[k]) for k in _MLIR_STAGES if k in kernel.asm}
    return {k: packed(v.encode()) for k, v in {**texts, "llir": kernel.asm["llir"]}.items()}


class _Build:
    def __init__(self, job: Job) -> None:
        from triton.compiler import make_backend

        if not _is_from_jit_function(job):
            raise MissError(NOT_FROM_JIT)
        self._job, product = job, require_product(job.plan.gpu)
        lts = {"driver_version": LTS_DRIVER_VERSION} if job.is_lts else {}
        self._backend = make_backend(target_of(product, arch=ocloc_name(product.ip_version), **lts))
        self._options = self._backend.parse_options(dict(job.options))
        self.target: Target = target_for(self._backend, self._options, job.name)
        if job.target and (differences := job.target.differences(self.target)):
            raise MissError(f"a worker cannot repeat the program's set-up ({differences[0]})")
        self.address: Address = job.address or address_of(
            job.name, job.kind, ir_text.digest(job.ir), self._options
        )

    def entry(self, section: Section, folder: Path) -> Entry:
        import triton
        from triton.runtime.errors import OutOfResources

        job = self._job
        parts: dict[str, Any] = {"has_own_policy": explicit_policy(self._options) is not None}
        with events.decision_made.collected() as decisions:
            try:
                kernel = triton.compile(_source_of(job, folder), self._backend.target, job.options)
            except OutOfResources as error:
                if not decisions or decisions[-1]["reason"] != OUT_OF_RESOURCES:
                    raise
                parts["refusal"] = error.required, error.limit, error.name
            else:
                if CLOCK_RATE in self._backend.properties and _READS_CLOCK.search(
                    kernel.asm["llir"]
                ):
                    raise MissError("it reads the clock, whose rate differs between cards")
                parts.update(metadata=_added_metadata(kernel, self._options))
                parts.update(code=_code(kernel), ir=_ir(kernel))
        decision = _timeless(decisions[-1])
        if lost := [build.error for build in decision.builds if build.interrupted]:
            raise RuntimeError(f"a build failed, and may not next time: {lost[0]}")
        if decision.name != job.name:
            raise MissError(f"Triton names it {decision.name}, which may have another policy")
        return Entry(section.folder_name, self.address, job.config, decision, **parts)


def _use_variables(variables: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)


def _carry_out(job: Job, folder: Path) -> Result:
    inherited = {k: v for k, v in job.variables.items() if not _NOT_INHERITED.fullmatch(k)}
    _use_variables({**inherited, WORKER_VARIABLE: "1", "TRITON_CACHE_DIR": str(folder / "cache")})
    build, bundle = _Build(job), Bundle(job.plan.bundle)
    job = replace(job, identity=digest_of([build.target, build.address]))
    if job.plan.compiler is None:
        try:
            search.find([bundle.name], build.target, job.name, {job.kind: build.address}.get, None)
        except MissError as miss:
            return job.result("missing", str(miss))
        return job.result("present")
    section = Section(build.target, *compiler_for(job.plan.gpu))
    if bundle.holds(section, build.address):
        return job.result("present")
    entry = build.entry(section, folder)
    try:
        bundle.add(section, entry)
    except OSError as error:
        raise ToolError(f"cannot write to {bundle.name}: {error.strerror}") from None
    return job.result("built")


def _compile_host_code(code: HostCode, environment: dict[str, str]) -> Result:
    _use_variables(environment)
    compile_into_cache(code)
    return code.result("built")


def build_all(jobs: Sequence[Job | HostCode], work: str, environment: dict[str, str]) -> None:
    """Sends each job's result as progress. Jobs that come to the same code share its builds."""
    folder = Path(tempfile.mkdtemp(dir=work))
    with context.scope(search_cache={}):
        for job in jobs:
            printed: list[str] = []
            try:
                with captured_stderr() as printed:
                    if isinstance(job, HostCode):
                        result = _compile_host_code(job, environment)
                    else:
                        result = _carry_out(job, folder)
            except MissError as miss:
                result = job.result("left out", str(miss))
            except ToolError:
                raise
            except Exception as error:  # one kernel's failure does not stop the others
                causes = [*diagnosis("".join(printed)), f"{type(error).__name__}: {error}"]
                result = job.result("failed", "\n".join(causes))
            send_progress(result)
    shutil.rmtree(folder, ignore_errors=True)
