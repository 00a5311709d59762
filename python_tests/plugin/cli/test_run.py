"""`triton-grf run`, as a user types it."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.processes import eventually, is_running
from triton_grf._cli.main import main
from triton_grf._cpu import runtime, session

COMMAND = [str(Path(sys.executable).with_name("triton-grf")), "run"]
KERNEL = """
import torch, triton, triton.language as tl

@triton.jit
def center(data, BLOCK: tl.constexpr):
    index = tl.arange(0, BLOCK)
    values = tl.load(data + index)
    tl.device_assert(values >= 0, "no negatives")
    tl.store(data + index, values - tl.max(values))

def lowest(size, **options):
    data = torch.arange(size, dtype=torch.float32, device="xpu")
    center[(1,)](data, size, **options)
    return data[0].item()
"""


def triton_grf_run(*words, cwd=None, **variables):
    environment = {**os.environ, **variables}
    return subprocess.run(
        [*COMMAND, *map(str, words)], capture_output=True, text=True, env=environment, cwd=cwd
    )


def test_a_script_and_its_children_execute_with_decisions_for_the_device(tmp_path, cold_cache):
    script, log = tmp_path / "script.py", tmp_path / "log.jsonl"
    script.write_text(f"""{KERNEL}
if __name__ == "__main__":
    import multiprocessing, sys
    results = []
    for method, size in (("fork", 128), ("spawn", 512)):
        with multiprocessing.get_context(method).Pool(1) as pool:
            results.append(pool.apply(lowest, [size]))
    print(*results, lowest(1024), *sys.argv[1:])
    sys.exit(7)
""")
    done = triton_grf_run(
        *("--device", "Max 1550", script, "--device", "-m"),
        TRITON_INTEL_GRF_LOG=str(log),
        TRITON_INTEL_LARGE_GRF="always",
    )
    assert (done.returncode, done.stderr) == (7, "triton-grf: 3 launches of 1 kernel\n")
    assert done.stdout == "-127.0 -511.0 -1023.0 --device -m\n"
    records = [json.loads(line) for line in log.read_text().splitlines()]
    assert [(each["device"], each["grf"]) for each in records] == [("pvc", 256)] * 3


def test_pytest_as_a_module(tmp_path):
    (tmp_path / "test_it.py").write_text(f"""{KERNEL}
import triton_grf

def test_passes():
    assert lowest(128) == -127
    kernel = center[(1,)](torch.ones(128, device="xpu"), 128)
    assert (triton_grf.decision(kernel)["device"], kernel.function.program.flags) == ("bmg", "")

def test_fails():
    assert lowest(128) == 0
""")
    done = triton_grf_run("--optimize", "-m", "pytest", "-q", "test_it.py", cwd=tmp_path)
    assert done.returncode == 1
    assert "assert -127.0 == 0" in done.stdout and "1 failed, 1 passed" in done.stdout


def test_a_failed_device_assertion_ends_the_program_and_says_where(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"""{KERNEL}
print(lowest(128, debug=True), flush=True)
center[(1,)](-torch.ones(128, device="xpu"), 128, debug=True)
""")
    done = triton_grf_run(script)
    assert (done.returncode, done.stdout) == (128 + signal.SIGABRT, "-127.0\n")
    assert "script.py:8" in done.stderr and "`no negatives` failed" in done.stderr
    assert 'script.py", line 17' in done.stderr


FAULTY = """
@triton.jit
def fill(data, count):
    index = tl.arange(0, 128)
    tl.store(data + index, 1.0, mask=index < count)

def filled(count):
    fill[(1,)](torch.zeros(100, device="xpu"), count)
"""


OVERRUN = "store of element 100 of `data` ends 4 B past its storage of 400 B"


@pytest.fixture(scope="module")
def checked_suite(tmp_path_factory):
    """A test file whose kernel overruns in four tests, and its run under `--check`."""
    # LLVM escapes this name, which is not ASCII.
    suite = tmp_path_factory.mktemp("checked") / "test_größe.py"
    suite.write_text(
        f"""{KERNEL}{FAULTY}
import multiprocessing, pytest

def test_first(): filled(101)
def test_fine(): filled(100)
def test_again(): filled(102); assert False
@pytest.mark.xfail
def test_excused(): filled(102); assert False
def test_in_a_child():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(filled, [103])
""",
        encoding="utf-8",
    )
    words = ("--check", "--json", "found.json", "-m", "pytest", "-q")
    return suite, triton_grf_run(*words, cwd=suite.parent, TRITON_INTERPRET="1")


def test_check_fails_each_test_that_has_a_finding(checked_suite):
    _, done = checked_suite
    assert done.returncode == 1
    assert re.findall(r"FAILED \S+::test_(\w+)", done.stdout) == ["first", "again", "excused"]
    assert re.search(r"Found by triton-grf -+\n.*out-of-bounds", done.stdout)


def test_check_writes_a_repeated_finding_once_as_json(checked_suite):
    suite, _ = checked_suite
    place = {"file": str(suite), "line": 19, "program": [0, 0, 0]}
    finding = {"kind": "out-of-bounds", "kernel": "fill", **place, "argument": "data"}
    assert json.loads(suite.with_name("found.json").read_bytes()) == {
        "version": 1,
        "findings": [{**finding, "text": OVERRUN, "severity": "error"}],
    }


def test_a_run_that_fails_keeps_the_earlier_findings(tmp_path):
    (tmp_path / "found.json").write_text("earlier")
    (tmp_path / "fails.py").write_text("raise SystemExit(3)")
    assert (
        triton_grf_run("--check", "--json", "found.json", "fails.py", cwd=tmp_path).returncode == 3
    )
    assert (tmp_path / "found.json").read_text() == "earlier"
    assert json.loads((tmp_path / "found.partial.json").read_text())["findings"] == []


def test_check_prints_a_repeated_finding_once_and_then_the_totals(checked_suite):
    suite, done = checked_suite
    assert done.stderr.splitlines() == [
        f"{suite}:19: error: out-of-bounds in kernel fill, program (0, 0, 0): {OVERRUN}",
        "triton-grf: 5 launches of 1 kernel; 0 of 2 passing tests launched none",
        "triton-grf: --check found 1 error",
    ]


FINDS = """
from triton_grf._cpu.check.findings import Finding, publish
publish(Finding("kind", "kernel", "file", 1, None, None, "text", "{}"))
"""


@pytest.mark.parametrize(
    ("program", "status"),
    [
        (FINDS.format("warning"), 0),
        (FINDS.format("error"), 1),
        (FINDS.format("error") + "raise SystemExit(5)", 5),
        ("import os; os.kill(os.getpid(), 9)", 137),
    ],
)
def test_checks_exit_status(program, status, tmp_path):
    (tmp_path / "script.py").write_text(program)
    assert triton_grf_run("--check", tmp_path / "script.py").returncode == status


@pytest.mark.parametrize("hiding", ["", "sys.stderr = io.StringIO()", "os.dup2(1, 2)"])
def test_a_finding_is_said_once_whatever_the_program_does_with_stderr(hiding, tmp_path):
    program = f"import io, os, sys\n{hiding}{FINDS.format('warning') * 2}"
    (tmp_path / "script.py").write_text(program)
    done = triton_grf_run("--check", tmp_path / "script.py")
    assert (done.stdout + done.stderr).count("file:1: warning") == 1
    assert "file:1: warning" in done.stderr and "no kernel was launched" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_command_ends_the_program(number, tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    )
    with subprocess.Popen([*COMMAND, tmp_path / "script.py"], stdout=subprocess.PIPE) as command:
        program = int(command.stdout.readline())
        command.send_signal(number)
    eventually(lambda: not is_running(program))
    assert command.returncode in (-number, 128 + number)


def test_on_windows_it_waits_for_the_program(tmp_path, monkeypatch, capfd):
    script = tmp_path / "a script.py"
    script.write_text("import sys; print(sys.argv[1:]); sys.exit(3)")
    windows = SimpleNamespace(name="nt", environ=os.environ)
    monkeypatch.setattr(session, "sys", SimpleNamespace(**vars(sys) | {"platform": "win32"}))
    for module in (session, runtime):
        monkeypatch.setattr(module, "os", windows)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert main(["run", str(script)]) == 1
    assert "on Windows, use WSL 2" in capfd.readouterr().err
    monkeypatch.setattr(session, "has_xpu", lambda: True)
    assert main(["run", str(script), 'two "words"']) == 3
    assert capfd.readouterr().out == """['two "words"']\n"""


@pytest.fixture
def started(monkeypatch):
    """Calls the command in this process, and returns what it would have started."""

    class Started(Exception):
        pass

    def execve(path, command, environment):
        raise Started(command[1:], environment)

    def call(*words):
        with pytest.raises(Started) as caught:
            main(["run", *words])
        return caught.value.args

    monkeypatch.setattr(os, "execve", execve)
    monkeypatch.setattr(
        session, "_wait_for", lambda words, variables: execve("", ["", *words], variables)
    )
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    return call


@pytest.mark.parametrize(
    ("words", "python_words"),
    [
        (["-m", "pytest", "-m", "slow", "--", "-x"], ["-m", "pytest", "-m", "slow", "--", "-x"]),
        ([__file__, "--", "--optimize"], ["--", __file__, "--", "--optimize"]),
        (["--", __file__, "-h"], ["--", __file__, "-h"]),
    ],
)
def test_the_programs_arguments_are_passed_on_untouched(words, python_words, started):
    assert started(*words)[0] == python_words


def test_with_an_xpu_only_the_plugin_is_switched_on(started, monkeypatch, capsys):
    monkeypatch.setattr(session, "has_xpu", lambda: True)
    _, environment = started("--device", "dg2", __file__)
    assert environment == {**os.environ, "TRITON_INTEL_LARGE_GRF": "spill"}
    assert "--device is unused" in capsys.readouterr().err


@pytest.mark.parametrize("available", [True, False])
def test_an_xpu_build_of_torch_is_asked_for_its_device(available, tmp_path, monkeypatch):
    (tmp_path / "torch/lib").mkdir(parents=True)
    (tmp_path / "torch/lib/libtorch_xpu.so").touch()
    (tmp_path / "torch/__init__.py").write_text(f"class xpu: is_available = lambda: {available}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr("triton_grf._compat.packages.folder_of", lambda name: tmp_path / name)
    assert session.has_xpu() is available


@pytest.mark.usefixtures("started")
@pytest.mark.parametrize(
    ("words", "policy", "message"),
    [
        ([], "", "nothing to run"),
        (["-m"], "", "nothing to run"),
        (["missing.py"], "", "missing.py does not exist"),
        (["--device", "h100", __file__], "", "unknown device 'h100'"),
        (["--json", "found.json", __file__], "", "findings of --check"),
        (["--check", "--json", f"{__file__}/found.json", __file__], "", "found.json"),
        (["--check", "--json", "-", __file__], "", "give --json a file"),
        ([__file__], "sometimes", "TRITON_INTEL_LARGE_GRF"),
    ],
)
def test_bad_usage_exits_2(words, policy, message, monkeypatch, capsys):
    monkeypatch.setenv("TRITON_INTEL_LARGE_GRF", policy)
    assert main(["run", *words]) == 2
    assert message in capsys.readouterr().err


def test_the_findings_never_overwrite_the_program(tmp_path, capsys):
    (script := tmp_path / "script.py").write_text("pass")
    assert main(["run", "--check", "--json", str(script), str(script)]) == 2
    assert "would be overwritten" in capsys.readouterr().err and script.read_text() == "pass"


@pytest.mark.usefixtures("started")
@pytest.mark.parametrize(
    ("name", "replacement", "message"),
    [
        ("triton_grf._compat.packages.folder_of", lambda name: None, "install triton-xpu"),
        ("triton_grf._cpu.runtime._candidate_libraries", list, "pip install intel-opencl-rt"),
        ("site.getsitepackages", list, "would run without the plugin"),
    ],
)
def test_a_missing_part_exits_1_before_the_program_starts(
    name, replacement, message, monkeypatch, capsys
):
    monkeypatch.setattr(name, replacement)
    assert main(["run", __file__]) == 1
    assert message in capsys.readouterr().err
