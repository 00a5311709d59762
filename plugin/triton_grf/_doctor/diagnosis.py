"""The result of one of the doctor's checks, which is one line of its output."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

# A note limits what can be done on this machine; a problem is a fault to fix.
Status = Literal["ok", "note", "problem"]


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    status: Status
    found: str
    fix: str | None = None
