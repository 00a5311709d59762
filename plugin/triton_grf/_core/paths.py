"""The variables that name files. A relative path is made absolute when it is first read.

This module is loaded at interpreter start, so it imports only `os`.
"""

import os

LOG_VARIABLE = "TRITON_INTEL_GRF_LOG"
OCLOC_VARIABLE = "TRITON_INTEL_GRF_OCLOC"
PREBUILT_VARIABLE = "TRITON_INTEL_GRF_PREBUILT"


def _is_relative_path(variable: str, text: str) -> bool:
    if os.path.isabs(os.path.expanduser(text)):
        return False
    if variable == LOG_VARIABLE:
        return text.lower() not in ("", "stderr")
    # The other may also be a command line, or a name to look for on the PATH.
    return os.path.isfile(text) and os.path.dirname(text) != ""


def absolute_path(variable: str) -> str:
    """The variable's value, stored back as an absolute path so that it survives a `chdir`."""
    text = os.environ.get(variable, "").strip()
    if _is_relative_path(variable, text):
        try:
            text = os.environ[variable] = os.path.join(os.getcwd(), text)
        except OSError:
            return text
    return text


def prebuilt_folders() -> list[str]:
    """The variable's folders. They too are stored back as absolute paths."""
    # cmd.exe's `set` and Docker's env files keep the quotes that a shell would remove.
    parts = os.environ.get(PREBUILT_VARIABLE, "").split(os.pathsep)
    folders = [os.path.expanduser(text) for part in parts if (text := part.strip().strip("'\""))]
    if not all(map(os.path.isabs, folders)):
        try:
            folders = [os.path.abspath(folder) for folder in folders]
        except OSError:
            return folders
        if not any(os.pathsep in folder for folder in folders):
            os.environ[PREBUILT_VARIABLE] = os.pathsep.join(folders)
    return folders


def make_paths_absolute() -> None:
    prebuilt_folders()
    absolute_path(LOG_VARIABLE)
    absolute_path(OCLOC_VARIABLE)
