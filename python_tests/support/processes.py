"""Runs Python and the commands as a user would, and watches the processes they leave."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

TESTS = Path(__file__).parents[1]
PROJECT = TESTS.parent


def environment(**variables):
    """Ours, with `support` importable. A value of None removes a variable."""
    merged = {**os.environ, "PYTHONPATH": str(TESTS), **variables}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(command, *, cwd=None, **variables):
    words = [str(word) for word in command]
    return subprocess.run(
        words, cwd=cwd, env=environment(**variables), capture_output=True, text=True, timeout=900
    )


def python(source, *, cwd=None, **variables):
    return run([sys.executable, "-c", textwrap.dedent(source)], cwd=cwd, **variables)


def start_python(source, **variables):
    command = [sys.executable, "-c", textwrap.dedent(source)]
    return subprocess.Popen(
        command, env=environment(**variables), stdout=subprocess.PIPE, text=True
    )


def command(*arguments):
    return [str(Path(sys.executable).with_name("triton-grf")), *map(str, arguments)]


def triton_grf(*arguments, cwd=None, **variables):
    return run(command(*arguments), cwd=cwd, **variables)


def output(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def log_records(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines() if line]


def is_running(pid):
    try:
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return False
    return state != "Z"


def marked_processes(mark):
    """The live processes that inherited `MARK=mark` in their environment."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if f"MARK={mark}\0".encode() in (entry / "environ").read_bytes():
                found.append(int(entry.name))
        except OSError:
            continue
    return [pid for pid in found if is_running(pid)]


def eventually(condition, seconds=120):
    """Wait for a state, generously: the limit only ends a test that has already failed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value
