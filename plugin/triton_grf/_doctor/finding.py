"""One line of the doctor's answer, and the way it asks questions that may crash a process."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from typing import Any, Literal

# A note limits what can be done here; a problem is a fault to mend.
Status = Literal["ok", "note", "problem"]
# Triton compiles its helpers in the longest survey.
_SURVEY_TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Status
    found: str
    fix: str | None = None


def ask(part: str, **variables: str) -> dict[str, Any]:
    """A part of `survey`, or its `error`. A broken Triton, torch or driver may end its process."""
    command = [sys.executable, "-X", "utf8", "-m", f"{__package__}.survey", part]
    try:
        result = subprocess.run(
            command,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SURVEY_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return {"error": f"no answer in {_SURVEY_TIMEOUT_SECONDS} s"}
    if result.returncode == 0:
        return dict(json.loads(result.stdout))
    last_words = result.stderr.strip().splitlines()[-1:]
    return {"error": "".join(last_words) or f"exit status {result.returncode}"}
