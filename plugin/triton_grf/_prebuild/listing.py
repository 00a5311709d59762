"""Describes what a bundle holds, and for what."""

from __future__ import annotations

from collections.abc import Iterator

from tabulate import tabulate

from .._bundle.records import Entry, Section
from .._bundle.store import Bundle
from .._core.counts import plural
from .._core.products import INTEL_PRODUCTS
from .._report.formatting import printable, short_config, size_text

_COLUMNS = ("Kernel", "Config", "GRF", "Spill", "Keyed by")


def _cards(gpu: str) -> str:
    return ", ".join(
        model
        for model, card in INTEL_PRODUCTS.items()
        if gpu == "{} {}.{}".format(card.device.name, *card.ip_version)
    )


def _facts(section: Section) -> Iterator[tuple[str, str]]:
    target = section.target
    yield "GPU", f"{target.gpu} {f'({cards})' if (cards := _cards(target.gpu)) else ''}"
    if section.driver_build is None:
        yield "Driver", f"{target.driver}; it builds the SPIR-V"
    else:
        newer = f"from build {section.driver_build} it loads the binaries"
        yield "Driver", f"{target.driver}; {newer}, and an older one builds the SPIR-V"
    yield "Compiler", section.compiler
    yield "Triton", target.triton
    yield "triton-grf", target.plugin
    yield "Policy", target.policy
    yield "Skipped passes", target.skipped_passes
    yield "Variables", " ".join(f"{name}={value}" for name, value in target.variables.items())


def _row(entry: Entry) -> list[str]:
    decision = entry.decision
    spill = "overflows scratch" if entry.refusal else size_text(decision.spill_bytes)
    key = "Python" if entry.address.kind == "python" else "IR"
    cells = entry.address.name, short_config(entry.config), decision.grf or "", spill, key
    return list(map(printable, cells))


def describe(bundle: Bundle) -> tuple[str, list[str]]:
    """The text, and a message for each damaged file. Every file is read."""
    (sections, faults), parts = bundle.sections(), []
    for section in sections:
        rows, size_bytes = [], 0
        for path, entry in bundle.entries(section, faults):
            rows.append(_row(entry))
            size_bytes += path.stat().st_size
        lines = [f"{section.folder_name}: {plural(len(rows), 'kernel')}, {size_bytes / 1e6:.1f} MB"]
        lines += [f"  {title:16}{text}".rstrip() for title, text in _facts(section) if text]
        table = tabulate(sorted(rows), _COLUMNS, disable_numparse=True)
        parts += ["\n".join(map(printable, lines)), table]
    return "\n\n".join(parts) or "The bundle is empty.", faults
