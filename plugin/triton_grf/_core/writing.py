"""Makes a file appear in one step, beside other processes that read it or write the same."""

from __future__ import annotations

import os
import re
from pathlib import Path

# The group is the writer's process id.
PARTIAL_NAME = re.compile(r"\..+\.(\d+)\.partial")


def write_whole(path: Path, content: bytes, *, durably: bool) -> None:
    # Threads share a process id, and so may the processes of two containers.
    partial = path.with_name(f".{os.urandom(8).hex()}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            if durably:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
