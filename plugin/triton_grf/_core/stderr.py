"""Captures what C code writes to standard error, where compilers put their diagnostics."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
import threading
from collections.abc import Iterator

from . import signals

_STDERR = 2
# Blocks that overlapped would restore each other's descriptors.
_diverted = threading.RLock()


@contextlib.contextmanager
def captured_stderr(*, pass_on: bool = False) -> Iterator[list[str]]:
    """After the block, the list holds the text. It stays empty if stderr could not be diverted.

    A crash in the block loses the text, and other threads' output is captured too.
    """
    captured: list[str] = []
    with _diverted, contextlib.ExitStack() as stack:
        with signals.suppress(OSError):
            copy = stack.enter_context(tempfile.TemporaryFile())
            original = os.dup(_STDERR)

            @stack.callback
            def restore() -> None:
                os.dup2(original, _STDERR)
                os.close(original)
                copy.seek(0)
                text = copy.read()
                captured.append(text.decode(errors="replace"))
                if pass_on:
                    with signals.suppress(OSError):
                        os.write(_STDERR, text)

            if sys.stderr is not None:
                sys.stderr.flush()
            os.dup2(copy.fileno(), _STDERR)
        yield captured
