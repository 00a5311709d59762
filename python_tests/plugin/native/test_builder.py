import os
import shlex
import signal
import subprocess
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from support.faults import wrapped_ocloc
from support.processes import eventually, is_running, marked_processes, output, python, start_python
from support.samples import CLEAN, SPILLS_WHEN_SMALL, row_spirv
from triton_grf._core.devices import require_device
from triton_grf._native import builder, command_line, workers
from triton_grf._native.locate import require_ocloc
from triton_grf._native.workers import POOL

BMG = require_device("bmg")


@pytest.fixture(scope="module")
def small():
    return row_spirv(**CLEAN)


@pytest.fixture(scope="module")
def huge():
    """Needs more scratch than a thread has, which the compiler takes many seconds to find."""
    return row_spirv(block=65536 + 8192, num_warps=1)


@pytest.fixture
def worker(small):
    POOL.stop()
    assert builder.build(small, BMG)[0].error is None
    (pid,) = POOL.process_ids()
    return pid


def cpu_ticks(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def once_busy(pid, action):
    before = cpu_ticks(pid)
    thread = threading.Thread(
        target=lambda: eventually(lambda: cpu_ticks(pid) > before + 3) and action()
    )
    thread.start()
    return thread


def test_one_worker_serves_many_builds_with_the_command_lines_binary(worker, small):
    for flags in ("", "-cl-intel-256-GRF-per-thread", ""):
        expected = command_line.run(require_ocloc(), small, "bmg", flags, 600).binary
        assert builder.build(small, BMG, flags)[1] == expected != b""
    assert POOL.process_ids() == [worker]


def test_a_real_overflow_is_read_with_its_sizes(huge):
    record, binary = builder.build(huge, BMG, mode=128)
    assert (binary, record.spill_bytes) == (b"", None)
    assert record.overflow_bytes[0] > record.overflow_bytes[1] == BMG.scratch_bytes_per_thread


def test_a_binary_that_the_driver_would_refuse_is_an_overflow():
    cramped = replace(BMG, scratch_bytes_per_thread=1024)
    needed, limit = builder.build(row_spirv(**SPILLS_WHEN_SMALL), cramped)[0].overflow_bytes
    assert needed > limit == 1024


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT])
def test_a_worker_that_dies_in_mid_build_costs_that_build(worker, small, huge, number):
    killer = once_busy(worker, lambda: os.kill(worker, number))
    record, binary = builder.build(huge, BMG)
    killer.join()
    assert binary == b""
    assert record.error.startswith("the compiler") and "To reproduce: " in record.error
    assert builder.build(small, BMG)[0].error is None
    assert worker not in POOL.process_ids()


def test_a_worker_that_died_idle_costs_nothing(worker, small):
    os.kill(worker, signal.SIGKILL)
    assert builder.build(small, BMG)[0].error is None


def test_a_hang_is_ended_at_the_time_limit(worker, small, monkeypatch):
    os.kill(worker, signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setenv("TRITON_INTEL_GRF_TIMEOUT", "0.2")
        error = builder.build(small, BMG)[0].error
    assert "0.2 s (TRITON_INTEL_GRF_TIMEOUT" in error
    assert not is_running(worker)
    assert builder.build(small, BMG)[0].error is None


@pytest.mark.parametrize("in_worker", [True, False])
def test_the_programs_own_time_limit_is_not_the_compilers(
    in_worker, worker, small, tmp_path, monkeypatch
):
    def time_is_up(number, frame):
        raise TimeoutError("the program's own")

    if in_worker:
        os.kill(worker, signal.SIGSTOP)
    else:
        monkeypatch.setenv(
            "TRITON_INTEL_GRF_OCLOC", str(wrapped_ocloc(tmp_path, small="sleep 600"))
        )
    usual = signal.signal(signal.SIGUSR1, time_is_up)
    threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGUSR1)).start()
    try:
        with pytest.raises(TimeoutError, match="own"):
            builder.build(small, BMG)
    finally:
        signal.signal(signal.SIGUSR1, usual)


def test_a_hang_on_the_command_line_is_ended_with_its_children(small, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_INTEL_GRF_OCLOC", str(wrapped_ocloc(tmp_path, small="sleep 600")))
    monkeypatch.setenv("TRITON_INTEL_GRF_TIMEOUT", "0.5")
    monkeypatch.setenv("MARK", str(tmp_path))
    assert "did not finish" in builder.build(small, BMG)[0].error
    eventually(lambda: not marked_processes(tmp_path))


def test_the_command_in_an_error_reproduces_it(small, tmp_path):
    error = builder.build(small, BMG, mode=512)[0].error
    command = shlex.split(error.rpartition("To reproduce: ")[2])
    again = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert again.returncode
    assert error.splitlines()[1] in again.stdout


def test_the_command_line_takes_over_when_no_worker_starts(small, monkeypatch):
    monkeypatch.setattr("triton_grf._core.workers._SERVE", "pass")
    monkeypatch.setattr(builder, "POOL", workers._Pool())
    assert builder.build(small, BMG)[0].grf == 128
    assert builder.POOL.process_ids() == []


PRELUDE = """
import os, pathlib, sys
from triton_grf._core.devices import require_device
from triton_grf._native.builder import POOL, build
spirv, bmg = pathlib.Path(os.environ["SPIRV"]).read_bytes(), require_device("bmg")
"""


def test_a_dead_worker_does_not_kill_a_program_that_takes_sigpipe(small, tmp_path):
    (tmp_path / "k.spv").write_bytes(small)
    source = f"""{PRELUDE}
import signal
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
build(spirv, bmg)
os.kill(POOL.process_ids()[0], signal.SIGKILL)
os.wait()
print(build(spirv, bmg)[0].grf)
"""
    assert output(python(source, SPIRV=tmp_path / "k.spv")) == "128\n"


def test_a_forked_child_has_its_own_worker_and_leaves_the_parents(small, tmp_path):
    (tmp_path / "k.spv").write_bytes(small)
    source = f"""{PRELUDE}
first = build(spirv, bmg)[1]
ours = POOL.process_ids()
if os.fork() == 0:
    sys.exit(build(spirv, bmg)[1] != first or POOL.process_ids() == ours)
print(os.wait()[1], build(spirv, bmg)[1] == first, POOL.process_ids() == ours)
"""
    result = python(source, SPIRV=tmp_path / "k.spv", PYTHONWARNINGS="error")
    assert (output(result), result.stderr) == ("0 True True\n", "")


@pytest.mark.parametrize("route", ["worker", "command line"])
def test_kill_9_in_mid_build_leaves_no_process_and_no_file(huge, tmp_path, route):
    (tmp_path / "k.spv").write_bytes(huge)
    (tmp_path / "tmp").mkdir()
    variables = {"SPIRV": tmp_path / "k.spv", "TMPDIR": tmp_path / "tmp", "MARK": tmp_path}
    if route == "command line":
        variables["TRITON_INTEL_GRF_OCLOC"] = wrapped_ocloc(tmp_path)
    with start_python(f"{PRELUDE}build(spirv, bmg)", **variables) as parent:

        def is_building():
            try:
                return any(
                    cpu_ticks(pid) > 30 for pid in marked_processes(tmp_path) if pid != parent.pid
                )
            except OSError:
                return False

        eventually(is_building)
        parent.kill()
    eventually(lambda: not marked_processes(tmp_path), seconds=10)
    assert not list((tmp_path / "tmp").iterdir())
