"""What a check found, and how it gets from any process of the program to the command."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import msgspec

from .. import CHECK_VARIABLE

FORMAT_VERSION = 1
# In the folder: which file the command's standard error is.
_STDERR = "stderr"


class Finding(msgspec.Struct, frozen=True):
    # out-of-bounds, out-of-view, misaligned, program-race, warp-race, block-io, deadlock or
    # signed-address.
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

    @property
    def identity(self) -> tuple[object, ...]:
        """Findings that share it are said once."""
        return self.kind, self.kernel, self.file, self.line, self.argument, self.severity

    def __str__(self) -> str:
        program = f", program {self.program}" if self.program else ""
        place = f"{self.file}:{self.line}: {self.severity}"
        return f"{place}: {self.kind} in kernel {self.kernel}{program}: {self.text}"


# Each is told of every finding, a repeated one too.
listeners: list[Callable[[Finding], object]] = []


def _stderr_identity() -> str:
    try:
        status = os.fstat(sys.stderr.fileno())
    except (AttributeError, OSError, ValueError):
        return ""
    return f"{status.st_dev}:{status.st_ino}"


def prepare(folder: Path) -> None:
    (folder / _STDERR).write_text(_stderr_identity())


def publish(finding: Finding) -> None:
    """Keep it, unless one of the program's processes has done so before.

    It is printed now if the user would see it. Pytest, for one, captures standard error.
    """
    for listener in listeners:
        listener(finding)
    if not (folder := os.environ.get(CHECK_VARIABLE)):
        return
    path = Path(folder, hashlib.sha256(ascii(finding.identity).encode()).hexdigest() + ".json")
    if path.exists():
        return
    # A link is made whole or not at all, and by one process only.
    with tempfile.NamedTemporaryFile(dir=folder, buffering=0) as draft:
        draft.write(msgspec.json.encode(finding))
        with contextlib.suppress(FileExistsError):
            os.link(draft.name, path)
            if "" != _stderr_identity() == Path(folder, _STDERR).read_text():
                print(finding, file=sys.stderr, flush=True)
                path.with_suffix(".said").touch()


def collect(folder: Path) -> list[Finding]:
    """All that were kept. Those that have not been said yet are printed."""
    kept = {
        msgspec.json.decode(path.read_bytes(), type=Finding): path for path in folder.glob("*.json")
    }
    found = sorted(kept, key=lambda each: (each.file, each.line, str(each)))
    for finding in found:
        if not kept[finding].with_suffix(".said").exists():
            print(finding, file=sys.stderr)
    return found


def to_json(findings: list[Finding]) -> bytes:
    document = {"version": FORMAT_VERSION, "findings": findings}
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"
