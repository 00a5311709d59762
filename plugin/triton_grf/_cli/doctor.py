"""`triton-grf doctor`: what was found, and what to do about what was not."""

from __future__ import annotations

import argparse
import json
import shlex
import site
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from .._core import settings
from .._core.devices import DEVICES
from .._core.errors import InputError, ToolError
from .._core.record import SCHEMA
from .._native import locate
from .._native.ocloc import Ocloc, probe
from .._triton import ipex
from .._triton.ipex import version_of
from .._version import __version__

_TRITON_PACKAGES = ("triton-xpu", "pytorch-triton-xpu", "triton", "pytorch-triton", "triton-rocm")
_GET_TRITON = "`pip install --pre triton-xpu`; PyTorch's XPU wheels bring their own"
_SURVEY_TIMEOUT_SECONDS = 180


@dataclass(frozen=True)
class Finding:
    subject: str
    # A note limits what can be done here; a problem is a fault to mend.
    status: Literal["ok", "note", "problem"]
    found: str
    fix: str | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def _policy() -> Finding:
    try:
        settings.validate()
    except InputError as error:
        return Finding("policy", "problem", str(error), "correct the variable")
    if settings.text_of(settings.POLICY_VARIABLE):
        return Finding("policy", "ok", str(settings.policy_table()))
    fix = f"set {settings.POLICY_VARIABLE}=spill, or import triton_grf"
    return Finding("policy", "note", "none is set, so the plugin is off", fix)


def _activation() -> Finding:
    folders = (*site.getsitepackages(), site.getusersitepackages())
    if any(Path(folder, "triton_grf.pth").is_file() for folder in folders):
        return Finding("activation", "ok", "the variable switches the plugin on")
    fix = "install triton-grf with pip rather than through PYTHONPATH, or import triton_grf"
    return Finding("activation", "problem", "triton_grf.pth is not in site-packages", fix)


def _survey(part: str) -> dict[str, object]:
    """Ask in another process: a broken Triton, torch or driver may crash the one that loads it."""
    command = [sys.executable, "-m", "triton_grf._doctor.survey", part]
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=_SURVEY_TIMEOUT_SECONDS
        )
        if result.returncode == 0:
            return dict(json.loads(result.stdout.splitlines()[-1]))
        last_words = result.stderr.strip().splitlines()[-1:]
        return {"error": "".join(last_words) or f"exit status {result.returncode}"}
    except subprocess.TimeoutExpired:
        return {"error": f"no answer in {_SURVEY_TIMEOUT_SECONDS} s"}


def _triton() -> Finding:
    installed = {name: version for name in _TRITON_PACKAGES if (version := version_of(name))}
    found = " and ".join(f"{name} {version}" for name, version in installed.items())
    wanted = next((f"{name}=={installed[name]}" for name in installed if "xpu" in name), None)
    reinstall = f"`pip uninstall -y {' '.join(installed)}`, then " + (
        f"`pip install {wanted}` from the index it came from" if wanted else _GET_TRITON
    )
    if len(installed) > 1:
        cause = f"{found} overwrite each other: they share the folder `triton`"
        return Finding("triton", "problem", cause, reinstall)
    survey = _survey("triton")
    if "error" in survey and not installed:
        return Finding("triton", "problem", "not installed", _GET_TRITON)
    found = found or "Triton"
    if "error" in survey:
        return Finding(
            "triton", "problem", f"{found} does not import: {survey['error']}", reinstall
        )
    if survey.get("unrecognised"):
        cause = f"{found} is not a release that the plugin knows: {survey['unrecognised']}"
        return Finding("triton", "problem", cause, "upgrade triton-grf")
    if not survey["intel"]:
        cause = f"{found} has no Intel backend: the options do nothing, and reports need SPIR-V"
        return Finding("triton", "note", cause, f"for Intel GPUs, {reinstall}")
    return Finding("triton", "ok", found)


def _torch() -> Finding:
    version = version_of("torch")
    if version is None:
        fix = "install torch, which most Triton programs and the kernel set need"
        return Finding("torch", "note", "not installed", fix)
    survey = _survey("torch")
    if "error" in survey:
        cause = f"{version} does not import: {survey['error']}"
        return Finding("torch", "problem", cause, "reinstall torch")
    if survey["xpu"]:
        return Finding("torch", "ok", f"{version}, with {survey['xpu']}")
    return Finding("torch", "ok", f"{version}; it sees no Intel GPU, and `report` needs none")


def _extension() -> Finding:
    status = ipex.status()
    if status.state == "mismatch":
        fix = "uninstall intel-extension-for-pytorch, or install the version that matches torch"
        return Finding("ipex", "note", status.detail, fix)
    return Finding("ipex", "ok", status.detail)


def _compilers() -> Iterator[Finding]:
    named = settings.text_of(settings.OCLOC_VARIABLE)
    fix = f"correct or unset {settings.OCLOC_VARIABLE}" if named else "run `triton-grf setup`"
    candidates = locate.candidates()
    if not candidates:
        cause = "not found; `report`, `fit` and Inductor's native builds need it"
        yield Finding("ocloc", "problem", cause, fix)
    unserved = [device.name for device in DEVICES]
    for ocloc in candidates:
        has_successor = ocloc != candidates[-1]
        if broken := locate.objection(ocloc, None):
            yield Finding("ocloc", "note" if has_successor else "problem", broken, fix)
            continue
        unserved = [name for name in unserved if locate.objection(ocloc, name)]
        route = "warm workers" if probe(ocloc).libraries else "one process for each build"
        found = f"{probe(ocloc)}, {route}: {ocloc.program}"
        if not unserved:
            yield Finding("ocloc", "ok", found)
            return
        found += f"; too old for {', '.join(unserved)}"
        yield Finding("ocloc", "note", found, None if has_successor else fix)


def _cpu_device() -> Finding:
    from .._cpu.runtime import describe

    try:
        return Finding("cpu device", "ok", str(describe()))
    except ToolError as error:
        return Finding("cpu device", "note", f"only `run` with no XPU needs it: {error}")


def _best_ocloc() -> Ocloc | None:
    """The first that serves the most devices."""
    usable = [ocloc for ocloc in locate.candidates() if not locate.objection(ocloc, None)]
    return min(
        usable,
        key=lambda ocloc: sum(bool(locate.objection(ocloc, device.name)) for device in DEVICES),
        default=None,
    )


def execute(args: argparse.Namespace) -> int:
    findings = [
        _policy(),
        _activation(),
        _triton(),
        _torch(),
        _extension(),
        *_compilers(),
        _cpu_device(),
    ]
    ocloc = _best_ocloc()
    if args.json:
        report = {
            "schema": SCHEMA,
            "version": __version__,
            "ocloc": ocloc and ocloc.command,
            "findings": [asdict(finding) for finding in findings],
        }
        print(json.dumps(report, indent=1))
    else:
        print(f"triton-grf {__version__} in {sys.executable}")
        for finding in findings:
            print(f"{finding.status:8}{finding.subject:12}{finding.found}")
            if finding.fix:
                print(f"{'':20}fix: {finding.fix}")
        if ocloc is not None and ocloc.loader:
            print(f"\nTo start that ocloc yourself:\n  {shlex.join(ocloc.command)}")
    return int(any(finding.status == "problem" for finding in findings))
