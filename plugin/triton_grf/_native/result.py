"""The result of one run of the compiler, in a worker or on the command line."""

from __future__ import annotations

import signal
from dataclasses import dataclass

from .._core.settings import TIMEOUT_VARIABLE


@dataclass(frozen=True)
class Run:
    log: str
    binary: bytes = b""
    # How it went wrong, as a phrase; None if the compiler reported success.
    failure: str | None = None


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"the compiler exited with status {status}"
    try:
        return f"the compiler was ended by {signal.Signals(-status).name}"
    except ValueError:
        return f"the compiler was ended by signal {-status}"


def describe_timeout(seconds: float) -> str:
    return f"the compiler did not finish in {seconds:g} s ({TIMEOUT_VARIABLE} sets the limit)"
