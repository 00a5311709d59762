"""Renders a comparison as terminal text, Markdown and JSON."""

from __future__ import annotations

import shlex
import shutil
import statistics
import textwrap
from collections.abc import Iterator

import msgspec

from .._compat.probe.records import Build
from .._core.settings import POLICY_VARIABLE
from .._report.formatting import printable
from .._report.render.markdown_blocks import bullets, code, document, heading, paragraph, table
from .model import Comparison, Kernel, PolicyResult

_OUTPUTS = {
    "unchecked": "not checked",
    "same": "identical",
    "close": "within rounding",
    "varies": "vary between runs",
    "differs": "DIFFER",
}
_INDENT = "  "
_NARROWEST_POLICY_COLUMN = 8
Table = list[list[str]]


def _duration(us: float) -> str:
    if us < 1000:
        return f"{us:.1f} us"
    return f"{us / 1e3:.2f} ms" if us < 1e6 else f"{us / 1e6:.2f} s"


def _build(build: Build) -> str:
    spill = "?" if build.spill_bytes is None else f"{build.spill_bytes:,} B"
    return f"{build.grf or '?'} / {spill} / {build.num_warps}"


def _policy_row(comparison: Comparison, policy: PolicyResult, base_us: float | None) -> list[str]:
    time = ["-", "-"]
    if policy.total_us and base_us:
        time = [_duration(policy.total_us), f"{base_us / policy.total_us:.2f}x"]
    seconds = "-" if policy.compile_seconds is None else f"{policy.compile_seconds:.1f} s"
    outputs = f"FAILED, status {policy.exit_status}" if policy.exit_status else None
    cells = [seconds, str(policy.runs), outputs or _OUTPUTS[policy.outputs]]
    return [policy.name, *(time if comparison.timed else ()), *cells]


def _reference_us(comparison: Comparison) -> float | None:
    return next(p.total_us for p in comparison.policies if p.name == comparison.reference)


def _policy_table(comparison: Comparison) -> Table:
    times = ["Kernel time", "Speed-up"] if comparison.timed else []
    rows = (_policy_row(comparison, p, _reference_us(comparison)) for p in comparison.policies)
    return [["Policy", *times, "Compile time", "Runs", "Outputs"], *rows]


def _time_cells(kernel: Kernel, policy: str, reference: str) -> list[str]:
    totals_us = kernel.policies[policy].totals_us
    if not totals_us:
        return ["-", "-", "-"]
    median_us = statistics.median(totals_us) or float("nan")
    noise = (max(totals_us) - min(totals_us)) / median_us
    speed_up = statistics.median(kernel.policies[reference].totals_us) / median_us
    return [
        _duration(median_us / kernel.launches),
        f"{noise:.1%}" if len(totals_us) > 1 else "-",
        f"{speed_up:.2f}x",
    ]


def _kernel_rows(comparison: Comparison, kernel: Kernel) -> Iterator[list[str]]:
    cases = f" in {len(kernel.cases)} cases" * (len(kernel.cases) > 1)
    title = [kernel.name, f"{kernel.launches:,}{cases}"]
    for policy, result in kernel.policies.items():
        builds = [
            b for row in kernel.cases if policy in row.policies for b in row.policies[policy].builds
        ]
        others = len(set(builds)) - 1
        marks = {
            "advised": kernel.advised == policy,
            f"beats {comparison.reference}": result.beats_reference,
            "outputs DIFFER": result.outputs == "differs",
        }
        yield [
            *title,
            policy,
            *(_time_cells(kernel, policy, comparison.reference) if comparison.timed else ()),
            _build(builds[0]) + f" (+{others})" * (others > 0),
            f"{result.compile_seconds:.2f} s",
            ", ".join(mark for mark, holds in marks.items() if holds),
        ]
        title = ["", ""]


def _kernel_table(comparison: Comparison) -> Table:
    times = ["Per launch", "Noise", "Speed-up"] if comparison.timed else []
    rows = (row for kernel in comparison.kernels for row in _kernel_rows(comparison, kernel))
    return [["Kernel", "Launches", "Policy", *times, "Build", "Compile", "Note"], *rows]


def _legend(comparison: Comparison) -> str:
    noise = " Noise: the slowest run less the fastest." * comparison.timed
    return (
        "Build: registers / spill per hardware thread / warps, of the heaviest case (+ other "
        f"builds).{noise}"
    )


def _verdict(comparison: Comparison) -> str:
    advice, reference = comparison.advice, comparison.reference
    if not comparison.timed:
        return "There is no XPU here, so no kernel was timed and no policy is advised."
    if advice is None:
        return "No policy is advised: that takes two policies, each with two good, timed runs."
    if not advice.beats_reference:
        return f"No policy was faster than {reference} beyond the noise. This value is as fast:"
    speed_up = (_reference_us(comparison) or 0.0) / (advice.total_us or float("nan"))
    return (
        f"Fastest beyond the noise, at {_duration(advice.total_us)} in Triton kernels, "
        f"{speed_up:.2f}x {reference} (computed from the times above):"
    )


def _assignment(comparison: Comparison) -> list[str]:
    advice = comparison.advice
    return [printable(f"{POLICY_VARIABLE}={shlex.quote(advice.value)}")] if advice else []


def _machine(comparison: Comparison) -> list[str]:
    return [f"{name}: {value}" for name, value in comparison.machine.items()]


def _wrapped(text: str, columns: int, indent: str = "") -> str:
    return textwrap.fill(
        printable(text),
        columns,
        initial_indent=indent,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )


def _aligned(rows: Table, columns: int) -> list[list[str]]:
    """The lines of each row, the header first. The first column, the policy, wraps if it must."""
    rows = [[printable(cell) for cell in row] for row in rows]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    free_columns = columns - sum(others) - len(_INDENT) * len(others)
    widths = [min(first, max(free_columns, _NARROWEST_POLICY_COLUMN)), *others]
    aligned = []
    for policy, *cells in rows:
        start, *rest = textwrap.wrap(policy, widths[0])
        aligned.append([_INDENT.join(map(str.ljust, (start, *cells), widths)), *rest])
    aligned[0].append(_INDENT.join("-" * width for width in widths))
    return aligned


def _kernel_lines(comparison: Comparison, columns: int) -> Iterator[str]:
    """Each kernel's name gets its own line, as does a note that does not fit beside its row."""
    rows = _kernel_table(comparison)
    header, *aligned = _aligned([row[2:-1] for row in rows], columns - len(_INDENT))
    yield from (_INDENT + line for line in header)
    for (name, launches, *_, note), (line, *rest) in zip(rows[1:], aligned, strict=True):
        if name:
            yield _wrapped(f"{name} (launches: {launches})", columns)
        if len(noted := _INDENT.join([line, note])) + len(_INDENT) <= columns:
            line, note = noted, ""
        yield from (_INDENT + each for each in (line, *rest))
        yield from filter(None, [_wrapped(note, columns, 2 * _INDENT)])


def terminal(comparison: Comparison) -> str:
    columns = shutil.get_terminal_size().columns
    policies = (line for row in _aligned(_policy_table(comparison), columns) for line in row)
    paragraphs = [
        _wrapped("; ".join(_machine(comparison)), columns),
        "\n".join(map(str.rstrip, _kernel_lines(comparison, columns))),
        _wrapped(_legend(comparison), columns),
        "\n".join(map(str.rstrip, policies)),
        "\n".join(_wrapped(note, columns) for note in comparison.notes),
        # The value is to be copied, so it stays on one line.
        "\n".join([_wrapped(_verdict(comparison), columns), *_assignment(comparison)]),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def markdown(comparison: Comparison) -> str:
    blocks = [
        heading(f"Register policies for {comparison.program}"),
        bullets(_machine(comparison)),
        table(_policy_table(comparison)),
        table(_kernel_table(comparison)),
        paragraph(_legend(comparison)),
        bullets(comparison.notes),
        paragraph(_verdict(comparison)),
        code(_assignment(comparison)),
    ]
    return document(blocks)


def json(comparison: Comparison) -> str:
    return msgspec.json.format(msgspec.json.encode(comparison), indent=1).decode() + "\n"
