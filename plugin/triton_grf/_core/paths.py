"""The variables that name files. A relative name is fixed when it is first seen.

This is loaded at interpreter start, so it imports only `os`.
"""

import os

LOG_VARIABLE = "TRITON_INTEL_GRF_LOG"
OCLOC_VARIABLE = "TRITON_INTEL_GRF_OCLOC"


def _is_relative_path(variable: str, text: str) -> bool:
    if os.path.isabs(os.path.expanduser(text)):
        return False
    if variable == LOG_VARIABLE:
        return text.lower() not in ("", "stderr")
    # The other may also be a command line, or a name to look for on the PATH.
    return os.path.isfile(text) and os.path.dirname(text) != ""


def anchored(variable: str) -> str:
    """The variable's text. It is rewritten, so that it outlasts `chdir`, in child processes too."""
    text = os.environ.get(variable, "").strip()
    if _is_relative_path(variable, text):
        try:
            text = os.environ[variable] = os.path.join(os.getcwd(), text)
        except OSError:
            return text
    return text


def anchor_paths() -> None:
    anchored(LOG_VARIABLE)
    anchored(OCLOC_VARIABLE)
