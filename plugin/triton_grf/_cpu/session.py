"""Starts a Python program with the plugin, on the XPU or else on the CPU device."""

from __future__ import annotations

import os
import signal
import site
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from importlib import util
from pathlib import Path

from .._core.errors import ToolError
from .._core.handover import EXECUTE_VARIABLE
from .._core.settings import POLICY_VARIABLE, text_of
from . import CHECK_VARIABLE, OPTIMIZE_VARIABLE
from .check import findings
from .runtime import require_library

_PYTEST_PLUGIN = f"{__package__}.check.pytest_plugin"
_NOTHING_CHECKED = (
    "triton-grf: no kernel was launched, so nothing was checked: does the program skip them, or "
    "set TRITON_INTERPRET?"
)


def _package_folder(name: str) -> Path | None:
    spec = util.find_spec(name)
    return Path(spec.origin).parent if spec and spec.origin else None


def has_xpu() -> bool:
    """Whether torch sees an Intel GPU. A build of torch that cannot is not even imported."""
    torch = _package_folder("torch")
    if torch is None or not any(torch.glob("lib/*torch_xpu*")):
        return False
    probe = "import sys, torch; sys.exit(not torch.xpu.is_available())"
    return subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode == 0


def plugin_variables() -> dict[str, str]:
    """What switches the plugin on. A program loads it through the `.pth` file, or not at all."""
    folders = (*site.getsitepackages(), site.getusersitepackages())
    if not any(Path(folder, "triton_grf.pth").is_file() for folder in folders):
        raise ToolError(
            f"triton_grf.pth is not in the site-packages of {sys.executable}, so the program "
            "would run without the plugin: install triton-grf with pip, not through PYTHONPATH"
        )
    return {} if text_of(POLICY_VARIABLE) else {POLICY_VARIABLE: "spill"}


def execution_variables(device_name: str, *, optimize: bool = False) -> dict[str, str]:
    """What makes a program's kernels execute on the CPU device. Raises `ToolError` if none can."""
    triton = _package_folder("triton")
    if triton is None or not (triton / "backends" / "intel").is_dir():
        raise ToolError(
            "no Triton with an Intel backend is installed: install triton-xpu in place of triton "
            "(see `triton-grf doctor`)"
        )
    require_library()
    return {
        EXECUTE_VARIABLE: device_name,
        **({OPTIMIZE_VARIABLE: "1"} if optimize else {}),
        # An unchecked access out of bounds kills the process; this shows which launch made it.
        "PYTHONFAULTHANDLER": os.environ.get("PYTHONFAULTHANDLER", "1"),
    }


def _wait_for(arguments: Sequence[str], variables: Mapping[str, str]) -> int:
    """The program's exit status, as a shell gives it."""
    with subprocess.Popen([sys.executable, *arguments], env={**os.environ, **variables}) as program:
        # The terminal sends Ctrl-C to the program too, and what it means is the program's to say.
        handlers = {
            signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN),
            signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: program.terminate()),
        }
        try:
            status = program.wait()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def hand_over(arguments: Sequence[str], variables: Mapping[str, str]) -> int:
    """Become the program, whose exit status and signals are then its own. Windows has to wait."""
    sys.stdout.flush()
    sys.stderr.flush()
    if os.name == "nt":
        return _wait_for(arguments, variables)
    os.execve(sys.executable, [sys.executable, *arguments], {**os.environ, **variables})


def run_checked(
    arguments: Sequence[str], variables: Mapping[str, str]
) -> tuple[int, list[findings.Finding]]:
    """The program's exit status, and what was found in any of its processes."""
    plugins = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), _PYTEST_PLUGIN]))
    with tempfile.TemporaryDirectory(prefix="triton-grf-") as folder:
        findings.prepare(Path(folder))
        checking = {CHECK_VARIABLE: folder, "PYTEST_PLUGINS": plugins}
        switched_off = dict.fromkeys(("TRITON_DISABLE_LINE_INFO", "TRITON_INTERPRET"), "0")
        status = _wait_for(arguments, {**variables, **checking, **switched_off})
        if status == 0 and not findings.saw_launch(Path(folder)):
            print(_NOTHING_CHECKED, file=sys.stderr)
        return status, findings.collect(Path(folder))
