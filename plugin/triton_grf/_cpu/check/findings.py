"""The check's findings, which each process of the program passes to the command in a folder."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
import tempfile
from pathlib import Path

import msgspec

from ..._core.events import Event
from ..._core.tool_variables import CHECK_VARIABLE

FORMAT_VERSION = 1
# The file in the folder that identifies the command's standard error.
_STDERR = "stderr"


class Finding(msgspec.Struct, frozen=True):
    # out-of-bounds, out-of-view, misaligned, program-race, warp-race, block-io, deadlock,
    # signed-address or miscompile.
    kind: str
    kernel: str
    file: str
    line: int
    # The program's id. Neither it nor the argument is known for every kind.
    program: tuple[int, int, int] | None
    argument: str | None
    text: str
    # A warning fails nothing.
    severity: str = "error"
    # For a miscompile: the pass at fault, the first wrong element of the argument, and the value
    # of TRITON_INTEL_GRF_SKIP_PASSES with which the launch was right.
    pass_name: str | None = msgspec.field(default=None, name="pass")
    element: int | None = None
    skip_passes: str | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        """Findings with the same identity are reported once."""
        return self.kind, self.kernel, self.file, self.line, self.argument, self.severity

    def __str__(self) -> str:
        program = f", program {self.program}" if self.program else ""
        place = f"{self.file}:{self.line}: {self.severity}"
        return f"{place}: {self.kind} in kernel {self.kernel}{program}: {self.text}"


class AccessFinding(Finding, frozen=True, kw_only=True):
    """A finding about one access, which may be the compiler's and not the source's."""

    address: int
    size_bytes: int
    is_prefetch: bool = False


# Emitted for every finding, including repeated ones.
found = Event[Finding]()


def _stderr_identity() -> str:
    try:
        status = os.fstat(sys.stderr.fileno())
    except (AttributeError, OSError, ValueError):
        return ""
    return f"{status.st_dev}:{status.st_ino}"


def prepare(folder: Path) -> None:
    (folder / _STDERR).write_text(_stderr_identity())


def publish(finding: Finding) -> None:
    """Save the finding, unless one of the program's processes has already saved it.

    It is printed now if the user would see it, and not if pytest has captured standard error.
    """
    found.emit(finding)
    if not (folder := os.environ.get(CHECK_VARIABLE)):
        return
    path = Path(folder, hashlib.sha256(ascii(finding.identity).encode()).hexdigest() + ".json")
    if path.exists():
        return
    # Linking is atomic, and succeeds in only one process.
    with tempfile.NamedTemporaryFile(dir=folder, buffering=0) as draft:
        draft.write(msgspec.json.encode(finding))
        with contextlib.suppress(FileExistsError):
            os.link(draft.name, path)
            if "" != _stderr_identity() == Path(folder, _STDERR).read_text():
                print(finding, file=sys.stderr, flush=True)
                path.with_suffix(".printed").touch()


def collect(folder: Path) -> list[Finding]:
    """Return all saved findings, and print those that have not been printed yet."""
    kept = {
        msgspec.json.decode(path.read_bytes(), type=Finding): path for path in folder.glob("*.json")
    }
    ordered = sorted(kept, key=lambda each: (each.file, each.line, str(each)))
    for finding in ordered:
        if not kept[finding].with_suffix(".printed").exists():
            print(finding, file=sys.stderr)
    return ordered


def _item(finding: Finding) -> dict[str, object]:
    item = msgspec.to_builtins(finding)
    unused = () if finding.kind == "miscompile" else ("pass", "element", "skip_passes")
    return {key: value for key, value in item.items() if key not in unused}


def to_json(findings: list[Finding]) -> str:
    document = {"version": FORMAT_VERSION, "findings": list(map(_item, findings))}
    return msgspec.json.format(msgspec.json.encode(document)).decode() + "\n"
