"""Fails the test that launched a faulty kernel. `run --check` names it in `PYTEST_PLUGINS`."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from . import findings

_unreported: list[findings.Finding] = []


def pytest_configure() -> None:
    findings.listeners.append(_unreported.append)


def pytest_collection_finish() -> None:
    """A launch at import belongs to no test. The command still reports it."""
    _unreported.clear()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    report = (yield).get_result()
    errors = {each.identity: each for each in _unreported if each.severity == "error"}
    _unreported.clear()
    if errors and report.passed:
        report.outcome, report.longrepr = "failed", "\n".join(map(str, errors.values()))
