"""Starts a Python program with the plugin, on the XPU or else on the CPU device."""

from __future__ import annotations

import ctypes
import os
import signal
import site
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._compat.device.build import require_library as require_torch_device
from .._compat.packages import folder_of, has_intel_backend, torch_has_xpu_support
from .._core.errors import ToolError
from .._core.settings import POLICY_VARIABLE, text_of
from .._core.simulation import Simulation
from .._core.tool_variables import CHECK_VARIABLE, SIMULATION_VARIABLES
from .check import findings
from .launch_counts import COUNTS_VARIABLE, summary
from .runtime import require_library

_PYTEST_PLUGIN = f"{__package__}.pytest_plugin"
_FORWARDED_SIGNALS = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Ending:
    # The exit status, as a shell gives it.
    status: int
    # How many kernels were launched, in words.
    summary: str
    findings: list[findings.Finding]


def has_xpu() -> bool:
    """True if torch sees an Intel GPU. A build of torch that cannot is not even imported."""
    if not torch_has_xpu_support():
        return False
    probe = [sys.executable, "-c", "import sys, torch; sys.exit(not torch.xpu.is_available())"]
    return subprocess.run(probe, capture_output=True, env=unsimulated(os.environ)).returncode == 0


def unsimulated(environment: Mapping[str, str]) -> dict[str, str]:
    """The environment without the GPU that an enclosing command simulates."""
    return {name: value for name, value in environment.items() if name not in SIMULATION_VARIABLES}


def plugin_variables() -> dict[str, str]:
    """The variables that switch the plugin on. A program can only load it by its `.pth` file."""
    folders = (*site.getsitepackages(), site.getusersitepackages())
    if not any(Path(folder, "triton_grf.pth").is_file() for folder in folders):
        raise ToolError(
            f"triton_grf.pth is not in the site-packages of {sys.executable}, so the program "
            "would run without the plugin: install triton-grf with pip, not through PYTHONPATH"
        )
    return {} if text_of(POLICY_VARIABLE) else {POLICY_VARIABLE: "spill"}


def simulation_variables(simulation: Simulation, say: Callable[[str], object]) -> dict[str, str]:
    """The variables that give a program that GPU. Raises `ToolError` if a tool is missing."""
    variables = simulation.variables()
    if simulation.executes:
        if not has_intel_backend():
            raise ToolError(
                "no Triton with an Intel backend is installed: install triton-xpu in place of "
                "triton (see `triton-grf doctor`)"
            )
        require_library()
        # An unchecked access out of bounds kills the process; this shows which launch made it.
        variables["PYTHONFAULTHANDLER"] = os.environ.get("PYTHONFAULTHANDLER", "1")
    if folder_of("torch"):
        require_torch_device(say)
    return variables


def _end_with_parent() -> None:
    """Have Linux kill the program if the command is killed."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _wait_for(arguments: Sequence[str], variables: Mapping[str, str]) -> int:
    """The program's exit status, as a shell gives it."""
    command, environment = [sys.executable, *arguments], unsimulated(os.environ) | dict(variables)
    prepare = _end_with_parent if sys.platform == "linux" else None
    with subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=prepare) as program:
        # The terminal sends Ctrl-C to the program too, which decides what to do about it.
        handlers = {signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN)}
        for number in (each for each in signal.Signals if each.name in _FORWARDED_SIGNALS):
            handlers[number] = signal.signal(number, lambda sent, _: program.send_signal(sent))
        try:
            status = program.wait()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def hand_over(arguments: Sequence[str], variables: Mapping[str, str]) -> int:
    """Replace this process by the program. On Windows, which cannot, wait for it instead."""
    sys.stdout.flush()
    sys.stderr.flush()
    if os.name == "nt":
        return _wait_for(arguments, variables)
    environment = unsimulated(os.environ) | dict(variables)
    os.execve(sys.executable, [sys.executable, *arguments], environment)


def run_simulated(arguments: Sequence[str], variables: Mapping[str, str], *, check: bool) -> Ending:
    """Run the program to its end, and gather what any of its processes launched and found."""
    plugins = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), _PYTEST_PLUGIN]))
    with tempfile.TemporaryDirectory(prefix="triton-grf-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        variables = {**variables, "PYTEST_PLUGINS": plugins, COUNTS_VARIABLE: f"{name}/counts"}
        if check:
            findings.prepare(folder)
            switched_off = dict.fromkeys(("TRITON_DISABLE_LINE_INFO", "TRITON_INTERPRET"), "0")
            variables |= {CHECK_VARIABLE: name, **switched_off}
        status = _wait_for(arguments, variables)
        counts = summary(folder / "counts", ended_well=status == 0)
        return Ending(status, counts, findings.collect(folder))
