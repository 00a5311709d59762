"""`triton-grf doctor`: what was found, and what to do about what was not."""

from __future__ import annotations

import argparse

from .._compat import tables
from .._doctor import patch_tables
from .._doctor.examination import examine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.add_argument(
        "--patches",
        nargs="?",
        const="owner",
        choices=("owner", "tools"),
        help="instead, list what the plugin replaces in Triton and torch: in a GPU owner's process "
        "(the default), or besides that under `run` and `report` with no GPU",
    )


def execute(args: argparse.Namespace) -> int:
    if args.patches:
        layers = tables.of_tools() if args.patches == "tools" else tables.of_users_process()
        print(patch_tables.as_json(layers) if args.json else patch_tables.as_text(layers))
        return 0
    examination = examine()
    print(examination.as_json() if args.json else examination.as_text())
    return int(examination.has_problem)
