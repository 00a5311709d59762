"""`triton-grf doctor`: its arguments and its exit status."""

from __future__ import annotations

import argparse

from .._compat import tables
from .._doctor import patch_tables
from .._doctor.examination import examine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.add_argument(
        "--patches",
        nargs="?",
        const="user",
        choices=("user", "tools"),
        help="instead, list what the plugin replaces in Triton and torch: in the user's process "
        "(the default), or in addition under `run`, `report` and `compare`",
    )


def execute(args: argparse.Namespace) -> int:
    if args.patches:
        chosen = tables.of_tools() if args.patches == "tools" else tables.of_users_process()
        print(patch_tables.as_json(chosen) if args.json else patch_tables.as_text(chosen))
        return 0
    examination = examine()
    print(examination.as_json() if args.json else examination.as_text())
    return int(examination.has_problem)
