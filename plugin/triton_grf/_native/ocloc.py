"""One installation of ocloc: how to start it, and which versions and devices it has."""

from __future__ import annotations

import functools
import os
import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .._core import signals
from .._core.errors import ToolError
from .zebin import MAGIC as ELF_MAGIC

OUTPUT_NAME = "zebin"
_PROBE_TIMEOUT_SECONDS = 60
# ocloc 22 builds for these families but looks up only their members.
_MEMBERS = {"dg2": "acm-g10"}
_BUILD_NUMBER = re.compile(r"\d+\.\d+\.(\d{5,})")
_LIBRARY_FOLDER = "usr/lib/x86_64-linux-gnu"


@dataclass(frozen=True)
class Ocloc:
    program: str
    # What goes before any program that loads this installation's libraries.
    loader: tuple[str, ...] = ()

    @classmethod
    def in_tree(cls, tree: Path) -> Ocloc | None:
        """The ocloc among unpacked Debian packages, which need their own C library and loader."""
        program = min(tree.glob("usr/bin/ocloc*"), default=None)
        if program is None:
            return None
        folders = [tree / _LIBRARY_FOLDER, tree / _LIBRARY_FOLDER.removeprefix("usr/")]
        folders = [folder for folder in folders if folder.is_dir()]
        loaders = [path for folder in folders for path in folder.glob("ld-linux-x86-64.so.2")]
        if not loaders:
            return None
        return cls(str(program), (str(loaders[0]), "--library-path", ":".join(map(str, folders))))

    @property
    def command(self) -> list[str]:
        return [*self.loader, self.program]


def as_typed(command: list[str]) -> str:
    """The command quoted for this system's shell."""
    return subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)


def compile_arguments(spirv_path: str, arch: str, flags: str) -> list[str]:
    """Arguments that old releases take too. Those write `OUTPUT_NAME`, and new ones add `.bin`."""
    output = ["-output", OUTPUT_NAME, "-output_no_suffix", "--format", "zebin"]
    return [
        "compile",
        "-file",
        spirv_path,
        "-spirv_input",
        "-device",
        arch,
        *output,
        "-options",
        flags,
    ]


@dataclass(frozen=True)
class Probe:
    version: str
    igc_version: str
    # The two libraries, when a worker may load them in the program's place.
    libraries: tuple[str, str] | None

    def __str__(self) -> str:
        return f"ocloc {self.version}, IGC {self.igc_version}"


def build_number(version: str) -> int | None:
    """What an ocloc and its driver share: 39122 in both 26.27.039122 and 1.15.39122+4."""
    match = _BUILD_NUMBER.match(version)
    return int(match[1]) if match else None


def _ask(ocloc: Ocloc, *arguments: str, **variables: str) -> tuple[int, str, str]:
    """Run ocloc. Returns its status, its output, and the file in which `query` answers."""
    with tempfile.TemporaryDirectory(prefix="triton-grf-") as folder:
        try:
            result = subprocess.run(
                [*ocloc.command, *arguments],
                cwd=folder,
                env={**os.environ, **variables},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=_PROBE_TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            signals.reraise(error)
            raise ToolError(f"{ocloc.program} does not run: {error}") from None
        answer = Path(folder, arguments[-1])
        text = answer.read_text("utf-8", "replace").strip("\0 \n") if answer.is_file() else ""
    return result.returncode, os.fsdecode(result.stdout), text


@functools.cache
def probe(ocloc: Ocloc) -> Probe:
    """Ask for its versions. Raises `ToolError` if the program does not behave as an ocloc."""
    status, output, version = _ask(ocloc, "query", "OCL_DRIVER_VERSION")
    if status:
        cause = next(iter(output.strip().splitlines()), f"exit status {status}")
        raise ToolError(f"{ocloc.program} does not run: {cause}")
    # The dynamic loader's trace is the one sure way to learn which IGC this ocloc finds.
    _, trace, revision = _ask(ocloc, "query", "IGC_REVISION", LD_DEBUG="libs")
    if "Loading of IGC library has failed" in trace:
        raise ToolError(f"{ocloc.program} cannot load IGC: install libigc")
    found = re.findall(r"calling init: (.*/(libocloc|libigc)\.so[.\d]*)$", trace, re.MULTILINE)
    loaded = {name: path for path, name in found}
    igc_version = revision or "unknown"
    if "libigc" in loaded:
        igc = Path(loaded["libigc"]).resolve()
        # The size tells apart two builds of one version, where the packager left out the revision.
        build = revision[:12] or f"{igc.stat().st_size:x}"
        igc_version = f"{igc.name.partition('.so.')[2]} ({build})"
    # A wrapper script may do more than start ocloc, so nothing may take its place.
    replaceable = len(loaded) == 2 and _is_elf(ocloc.program)
    libraries = (loaded["libocloc"], loaded["libigc"]) if replaceable else None
    return Probe(version or output.strip() or "unknown", igc_version, libraries)


def _is_elf(program: str) -> bool:
    try:
        with open(program, "rb") as file:
            return file.read(4) == ELF_MAGIC
    except OSError as error:
        signals.reraise(error)
        return False


@functools.cache
def supports(ocloc: Ocloc, arch: str) -> bool:
    """True if this ocloc knows `arch`. A PCI id cannot be looked up, so it is assumed to."""
    return arch.startswith("0x") or _ask(ocloc, "ids", _MEMBERS.get(arch, arch))[0] == 0
