"""How often the report's advice is a cure, on other people's kernels.

    pip install --no-deps vllm sglang liger-kernel
    python benchmarks/advice.py [vllm flex_attention liger winners]

The first three launch kernels that may still spill with 256 registers. `winners` launches configs
that won on Intel's cards, for their findings. It needs a triton-xpu with tensor descriptors.
"""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

import triton_grf
from triton_grf._report.render import details_text, speed_text

_PROGRAMS = ("vllm", "flex_attention", "liger", "winners")
_CURED_SHARE = 0.1


def _spills(rows: list[triton_grf.Row]) -> str:
    spilling, cured, plain = [row for row in rows if row.spill_bytes], 0, 0
    for row in spilling:
        advice = row.explanation.advice
        if advice and advice.spill_bytes <= _CURED_SHARE * row.spill_bytes:
            cured, plain = cured + 1, plain + (not advice.policy)
        texts = details_text.advice_text(row), details_text.paste_text(row), *row.explanation.notes
        print(f"{row.name} spills {row.spill_bytes:,} B:", *texts, sep="\n    ")
    return f"{len(spilling)} of {len(rows)} spill; {cured} are cured, {plain} with no plugin"


def _findings(rows: list[triton_grf.Row]) -> str:
    findings = [(row, finding) for row in rows for finding in row.findings]
    for row, finding in findings:
        print(f"{row.name}:{finding.line}: {finding.kind}. {speed_text.advice_of(finding)}")
    checked = sum(finding.checked for _, finding in findings)
    final = sum(not finding.can_improve for _, finding in findings)
    return f"{len(findings)} findings in {len(rows)} configs; {checked} checked, {final} final"


def _show_progress(row: triton_grf.Row) -> None:
    print(f"built {row.name}", file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=_PROGRAMS)
    os.chdir(Path(__file__).parent)
    for name in parser.parse_args().programs:
        executes = name in ("vllm", "liger")
        options = {"module": "tuned.programs", "arguments": [name], "devices": "B60"}
        rows = triton_grf.report(**options, execute=executes, on_row=_show_progress)
        print(f"{name}: {(_findings if name == 'winners' else _spills)(rows)}\n", flush=True)


if __name__ == "__main__":
    main()
