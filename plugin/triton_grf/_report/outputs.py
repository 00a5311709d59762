"""Writes a report to the terminal and to the files that were asked for."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from .._core.errors import InputError
from . import files, store
from .gate import baseline
from .gate.verdict import Comparison, failures
from .pipeline import Report
from .render import html, markdown, terminal

_STANDARD_OUTPUT = Path("-")
_INCOMPLETE = "The program did not finish, so kernels may be missing."


def _partial_name(path: Path) -> Path:
    names = (f"{path.stem}.partial{number or ''}{path.suffix}" for number in itertools.count())
    return next(partial for partial in map(path.with_name, names) if not partial.exists())


def write_output(
    path: Path | None, chunks: Iterable[str], *, has_failed: bool, warn: store.Warn
) -> None:
    """After a failure or an interruption, writes beside an existing file and not over it."""
    if path == _STANDARD_OUTPUT:
        sys.stdout.writelines(chunks)
    elif path is not None and has_failed and path.is_file() and path.stat().st_size:
        files.write_atomically(partial := _partial_name(path), chunks, like=path)
        warn(f"{path} is left as it was, and what this run found is in {partial}")
    elif path is not None:
        files.write_atomically(path, chunks)


@dataclass(frozen=True)
class Outputs:
    json: Path | None = None
    markdown: Path | None = None
    html: Path | None = None
    baseline: Path | None = None

    @property
    def _paths(self) -> list[Path]:
        return [path for path in vars(self).values() if path is not None]

    @property
    def screen(self) -> TextIO:
        return sys.stderr if _STANDARD_OUTPUT in self._paths else sys.stdout

    def prepare(self, **inputs: Path | None) -> None:
        """Checks the paths before the long work, and that none is one of the named `inputs`."""
        if len({path.resolve() for path in self._paths}) < len(self._paths):
            raise InputError("two outputs have the same name: give each its own")
        named = [path for path in self._paths if path != _STANDARD_OUTPUT]
        for path in named:
            for role, read in inputs.items():
                if read is not None and path.resolve() == read.resolve():
                    raise InputError(
                        f"{path} is the {role} and would be overwritten: name another file"
                    )
            if path.is_dir():
                raise InputError(f"{path} is a folder: name a file")
        for path in named:
            if not path.exists():
                files.ensure_folder(path.parent)
            elif path.is_file():
                # Replacing a file needs write access to its folder.
                files.ensure_folder(path.resolve().parent)

    def write(
        self, report: Report, comparison: Comparison | None, fail_on_spill: bool, warn: store.Warn
    ) -> None:
        rows, caution = report.rows, None if report.is_complete else _INCOMPLETE
        has_failed = bool(caution or not rows or failures(rows, comparison))
        write = functools.partial(write_output, has_failed=has_failed, warn=warn)
        try:
            write(self.json, store.report_chunks(rows, incomplete=not report.is_complete))
            write(self.baseline, baseline.chunks(rows, incomplete=not report.is_complete))
            if self.markdown:
                write(self.markdown, map("{}\n".format, markdown.lines(rows, comparison, caution)))
            write(self.html, html.chunks(rows, comparison, caution, fail_on_spill=fail_on_spill))
        finally:
            verdicts = terminal.verdict_lines(rows, comparison, fail_on_spill)
            print(*terminal.lines(rows), *verdicts, sep="\n", file=self.screen, flush=True)
