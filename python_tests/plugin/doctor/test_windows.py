"""The commands and a compile, with the calls that Windows lacks taken from our packages."""

import json
import os
from pathlib import Path

from support import level_zero
from support.faults import path_with
from support.processes import TESTS, output, python, triton_grf

WINDOWS = {"PYTHONPATH": f"{Path(__file__).with_name('cases')}{os.pathsep}{TESTS}"}
REPORT = ("report", "--device", "B580", "--explain", "none", "--json", "-")


def test_the_calls_are_gone_for_our_packages_alone():
    source = """
        import os
        from triton_grf._native import cores
        print(hasattr(os, "sysconf"), *eval("hasattr(os, 'sysconf'), os.name", vars(cores)))
    """
    assert output(python(source, **WINDOWS)) == "True False nt\n"


def test_doctor_asks_for_no_ocloc(tmp_path):
    bare = {"XDG_CACHE_HOME": tmp_path, "PATH": path_with(tmp_path / "bin")}
    result = triton_grf("doctor", "--json", TRITON_INTEL_GRF_OCLOC=None, **bare, **WINDOWS)
    (ocloc,) = (f for f in json.loads(output(result))["findings"] if f["subject"] == "ocloc")
    assert ocloc["status"] == "note" and "Inductor" not in ocloc["found"]
    assert "ocloc.exe" in ocloc["fix"]


def test_a_report_takes_ir(cold_cache):
    ir = TESTS.parent / "lit_tests/policies/Inputs/row.ttir"
    (row,) = json.loads(output(triton_grf(*REPORT, ir, **WINDOWS)))["kernels"]
    assert row["device"] == "bmg" and row["grf"] in (128, 256)


def test_a_report_sends_a_program_with_no_gpu_to_wsl():
    refused = triton_grf(*REPORT, TESTS.parent / "examples/matmul.py", **WINDOWS)
    assert refused.returncode == 1 and "use WSL 2" in refused.stderr


def test_run_on_an_xpu_passes_the_arguments_and_the_status_on(tmp_path):
    (tmp_path / "torch/lib").mkdir(parents=True)
    (tmp_path / "torch/lib/torch_xpu.dll").touch()
    (tmp_path / "torch/__init__.py").write_text("class xpu:\n    is_available = lambda: True\n")
    (tmp_path / "program.py").write_text("import sys\nprint(sys.argv[1:])\nsys.exit(7)\n")
    path = f"{tmp_path}{os.pathsep}{WINDOWS['PYTHONPATH']}"
    result = triton_grf("run", tmp_path / "program.py", "two words", PYTHONPATH=path)
    assert (result.returncode, result.stdout, result.stderr) == (7, "['two words']\n", "")


def test_both_paths_on_the_driver(tmp_path, cold_cache):
    (tmp_path / "program.py").write_text(
        "import triton, triton_grf\n"
        "from support.samples import SPILLS_WHEN_SMALL as shape, row_source\n"
        "for native in (False, True):\n"
        "    options = {'num_warps': shape['num_warps'], 'generate_native_code': native}\n"
        "    kernel = triton.compile(row_source(shape['block']), options=options)\n"
        "    kernel._init_handles()\n"
        "    print(*map(triton_grf.decision(kernel).get, ('path', 'grf', 'spill_bytes')))\n"
    )
    script = tmp_path / "program.py"
    result = level_zero.run("bmg", script, env=WINDOWS, capture_output=True, text=True)
    assert (output(result), result.stderr) == ("load 256 0\nnative 256 0\n", "")


def test_every_module_imports():
    """The worker's script is never started there."""
    source = """
        import importlib, pkgutil
        for package in ("triton_grf", "triton_grf_passes", "triton_grf_kernels"):
            folders = importlib.import_module(package).__path__
            for found in pkgutil.walk_packages(folders, f"{package}."):
                if not found.name.endswith("._worker_main"):
                    print(importlib.import_module(found.name).__name__)
    """
    assert "triton_grf._cli.run\n" in output(python(source, **WINDOWS))
