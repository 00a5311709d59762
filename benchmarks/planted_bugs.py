"""How many of the bugs in `planted/` are found on their line: by `run --check`, or by its peer.

python benchmarks/planted_bugs.py
python benchmarks/planted_bugs.py --peer    # where triton-viz and upstream Triton are installed
"""

from __future__ import annotations

import argparse
import importlib
import json
import multiprocessing
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from planted import CASES, Case

_PEER_TIMEOUT_SECONDS = 10


def _findings(bug: int) -> set[tuple[str, str, int]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "findings.json")
        command = [Path(sys.executable).with_name("triton-grf"), "run", "--check", "--json", path]
        subprocess.run([*command, __file__, "--launch", str(bug)], stderr=subprocess.DEVNULL)
        found = json.loads(path.read_bytes())["findings"]
    return {(each["kernel"], each["kind"], each["line"]) for each in found}


def _peer_lines(case: Case, bug: int) -> set[int]:
    import triton_viz
    from triton_viz.clients import Sanitizer

    sanitizer = Sanitizer(abort_on_error=False)
    triton_viz.trace(sanitizer)(case.kernel)[case.grid](*case.arguments(), bug, **case.options)
    return {frame.lineno for each in sanitizer.records for frame in each.user_code_tracebacks}


def _exit_with_peers_verdict(case: Case, bug: int) -> None:
    lines = _peer_lines(case, bug)
    sys.exit(10 if case.expected()[1] in lines else 11 if lines else 0)


def _peers_verdict(case: Case, bug: int) -> str:
    """In a process of its own, because it may crash or never end."""
    importlib.import_module("triton_viz.clients")
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=_exit_with_peers_verdict, args=(case, bug))
    child.start()
    child.join(_PEER_TIMEOUT_SECONDS)
    child.kill()
    return {10: "found", 11: "elsewhere", 0: "silent"}.get(child.exitcode, "failed")


def _verdict(case: Case, findings: set[tuple[str, str, int]]) -> str:
    mine = {(kind, line) for kernel, kind, line in findings if kernel == case.name}
    return "found" if case.expected()[:2] in mine else "elsewhere" if mine else "silent"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", action="store_true", help="ask triton-viz's sanitizer")
    parser.add_argument("--launch", type=int, metavar="BUG", help="only launch every kernel")
    args = parser.parse_args()
    if args.launch is not None:
        for case in CASES:
            case.launch(args.launch)
        return
    for title, bug in (("With the bug", 1), ("Repaired", 0)):
        findings = set() if args.peer else _findings(bug)
        verdicts: dict[str, Counter[str]] = {}
        for case in CASES:
            verdict = _peers_verdict(case, bug) if args.peer else _verdict(case, findings)
            verdicts.setdefault(case.expected()[0], Counter())[verdict] += 1
        print(title)
        for kind, counts in verdicts.items():
            print(f"  {kind}: {', '.join(f'{count} {each}' for each, count in counts.items())}")


if __name__ == "__main__":
    main()
