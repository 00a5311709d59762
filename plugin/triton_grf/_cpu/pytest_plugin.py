"""The pytest plugin of `run`: counts passing tests, and fails those with a faulty kernel."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from . import launch_counts
from .check import findings

_unreported: list[findings.Finding] = []


def pytest_configure() -> None:
    findings.found.listeners.append(_unreported.append)


def pytest_collection_finish() -> None:
    """A launch at import belongs to no test. The command still reports it."""
    _unreported.clear()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    report = (yield).get_result()
    errors = {each.identity: each for each in _unreported if each.severity == "error"}
    _unreported.clear()
    text = "\n".join(map(str, errors.values()))
    if errors and report.failed:
        report.sections.append(("Found by triton-grf", text))
    elif errors:
        # A memory error is not the failure that `xfail` expects, nor undone by a later skip.
        vars(report).pop("wasxfail", None)
        report.outcome, report.longrepr = "failed", text
    if report.when == "call" and report.passed:
        launch_counts.note_that_test_passed()
