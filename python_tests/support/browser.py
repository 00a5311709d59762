"""Finds a Chromium for the tests, and fetches Debian's into build/ where the machine has none."""

import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

from triton_grf._native import debian

_NAMES = ("chromium-headless-shell", "chromium", "google-chrome")
_PACKAGES = ("chromium-headless-shell", "fonts-dejavu-core")
_TREE = Path(__file__).parents[2] / "build" / "chromium"
_LIBRARIES = "usr/lib/x86_64-linux-gnu"
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_FONTS = f"""<fontconfig>
<dir>{_TREE}/usr/share/fonts</dir>
<cachedir>{_TREE}/font-cache</cachedir>
</fontconfig>
"""


def _fetch():
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    with tempfile.TemporaryDirectory(dir=_TREE.parent) as work:
        tree = debian.unpack(suite, _PACKAGES, Path(work), print)
        # The C library must be the one that belongs to the machine's own loader.
        listed = subprocess.check_output(["dpkg-query", "-L", "libc6:amd64"], text=True)
        for path in (tree / name.lstrip("/") for name in listed.splitlines()):
            if ".so" in path.name and not path.is_dir():
                path.unlink(missing_ok=True)
        (tree / "fonts.conf").write_text(_FONTS)
        tree.rename(_TREE)


def launch_options():
    """Arguments for Playwright's `chromium.launch`."""
    if program := next(filter(None, map(shutil.which, _NAMES)), None):
        return {"executable_path": program, "args": _FLAGS}
    _TREE.parent.mkdir(exist_ok=True)
    with FileLock(_TREE.with_suffix(".lock")):
        if not _TREE.is_dir():
            _fetch()
    libraries = (_LIBRARIES, f"{_LIBRARIES}/pulseaudio", _LIBRARIES.removeprefix("usr/"))
    variables = {
        "LD_LIBRARY_PATH": ":".join(str(_TREE / folder) for folder in libraries),
        "FONTCONFIG_FILE": str(_TREE / "fonts.conf"),
    }
    return {
        "executable_path": _TREE / "usr/lib/chromium/chromium-headless-shell",
        "args": _FLAGS,
        "env": {**os.environ, **variables},
    }
