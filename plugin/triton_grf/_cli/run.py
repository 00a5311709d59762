"""`triton-grf run`: a Python program with the plugin, on the XPU or else on the CPU device."""

from __future__ import annotations

import argparse
import os
import site
import subprocess
import sys
from importlib import util
from pathlib import Path

from .._activation import EXECUTE_VARIABLE
from .._core.devices import require_device
from .._core.errors import InputError, ToolError
from .._core.settings import POLICY_VARIABLE, text_of
from .._cpu import OPTIMIZE_VARIABLE
from .._cpu.runtime import require_library

_DEFAULT_DEVICE = "bmg"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        help=f"the GPU to decide for when there is no XPU (default: {_DEFAULT_DEVICE})",
    )
    parser.add_argument(
        "--optimize",
        action="store_true",
        help="give the CPU device real sub-groups in place of emulated ones; builds take seconds",
    )
    parser.add_argument(
        "-m",
        dest="module",
        nargs=argparse.REMAINDER,
        help="run a module, as `python -m` does; all that follows is its name and arguments",
    )
    parser.add_argument(
        "script", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGS]", help="a script to run"
    )


def _python_arguments(args: argparse.Namespace) -> list[str]:
    if args.module:
        # argparse hands whatever follows a `--` to the positional.
        return ["-m", *args.module, *args.script]
    script = args.script[1:] if args.script[:1] == ["--"] else args.script
    if not script or args.module is not None:
        raise InputError("nothing to run: give a SCRIPT, or -m MODULE")
    if not Path(script[0]).exists():
        raise InputError(f"{script[0]} does not exist: give a Python script, or -m MODULE")
    return ["--", *script]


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


def _require_activation() -> None:
    """The program and its children load the plugin through the `.pth` file, or not at all."""
    folders = (*site.getsitepackages(), site.getusersitepackages())
    if not any(Path(folder, "triton_grf.pth").is_file() for folder in folders):
        raise ToolError(
            f"triton_grf.pth is not in the site-packages of {sys.executable}, so the program "
            "would run without the plugin: install triton-grf with pip, not through PYTHONPATH"
        )


def _require_intel_backend() -> None:
    triton = _package_folder("triton")
    if triton is None or not (triton / "backends" / "intel").is_dir():
        raise ToolError(
            "no Triton with an Intel backend is installed: install triton-xpu in place of triton "
            "(see `triton-grf doctor`)"
        )


def execute(args: argparse.Namespace) -> int:
    """Replace this process with the program, whose exit status and signals are then its own."""
    command = [sys.executable, *_python_arguments(args)]
    device = require_device(args.device or _DEFAULT_DEVICE)
    environment = dict(os.environ)
    if not text_of(POLICY_VARIABLE):
        environment[POLICY_VARIABLE] = "spill"
    _require_activation()
    if has_xpu():
        if args.device:
            print("triton-grf: running on this machine's XPU; --device is unused", file=sys.stderr)
    else:
        _require_intel_backend()
        require_library()
        environment[EXECUTE_VARIABLE] = device.name
        if args.optimize:
            environment[OPTIMIZE_VARIABLE] = "1"
        # An access out of bounds kills the process here; this shows which launch made it.
        environment.setdefault("PYTHONFAULTHANDLER", "1")
    sys.stdout.flush()
    sys.stderr.flush()
    os.execve(command[0], command, environment)
