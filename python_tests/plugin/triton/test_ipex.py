"""When `intel_extension_for_pytorch` is imported, on stand-ins for it and for torch."""

import os
import subprocess
import sys

import pytest

from triton_grf._compat.triton import ipex
from triton_grf._doctor import packages

NAME = "intel_extension_for_pytorch"
TORCH = "class xpu:\n    found = False\n    is_available = lambda: xpu.found\n"
GIVES_XPU = "import torch\nprint('imported')\ntorch.xpu.found = True\n"


def install(folder, name, version, code=""):
    (folder / name).mkdir()
    (folder / name / "__init__.py").write_text(code)
    (folder / f"{name}-{version}.dist-info").mkdir()
    (folder / f"{name}-{version}.dist-info/METADATA").write_text(
        f"Name: {name}\nVersion: {version}\n"
    )


@pytest.mark.parametrize(
    ("torch", "has_xpu", "extension", "state"),
    [
        ("2.8.1+cpu", False, None, "absent"),
        ("2.8.1+cpu", False, "2.8.10+xpu", "usable"),
        ("2.8.1+xpu", True, "2.8.10+xpu", "unneeded"),
        ("2.8.1", False, "2.8.0+cpu", "unneeded"),
        ("2.8.1", False, "2.8.0", "unneeded"),
        ("2.13.0", False, "2.1.40+xpu", "mismatch"),
        ("2.13.0+xpu", True, "2.8.0", "mismatch"),
        ("2.8.0", False, "unknown", "mismatch"),
    ],
)
def test_the_state_comes_from_files_alone(tmp_path, monkeypatch, torch, has_xpu, extension, state):
    install(tmp_path, "torch", torch, "raise SystemExit")
    if has_xpu:
        (tmp_path / "torch/lib").mkdir()
        (tmp_path / "torch/lib/libtorch_xpu.so").touch()
    if extension:
        install(tmp_path, NAME, extension, "raise SystemExit")
    if extension == "2.8.0":
        (tmp_path / NAME / "_version.py").write_text('__version__ = "2.8.0+cpu"')
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    assert ipex.status().state == state
    finding = packages.extension()
    assert (finding.status, bool(finding.fix)) == (
        ("note", True) if state == "mismatch" else ("ok", False)
    )
    assert state != "mismatch" or (torch in finding.found and extension in finding.found)


@pytest.mark.parametrize(
    ("version", "code", "output", "warnings"),
    [
        ("2.8.10+xpu", GIVES_XPU, "started imported True True", 0),
        ("2.7.10+xpu", GIVES_XPU, "started False False", 0),
        ("2.8.10+xpu", "raise SystemExit(127)", "started False False", 1),
    ],
    ids=["matching", "mismatched", "broken"],
)
def test_it_is_tried_when_triton_looks_for_a_gpu(tmp_path, version, code, output, warnings):
    install(tmp_path, "torch", "2.8.0", TORCH)
    install(tmp_path, NAME, version, code)
    script = (
        "import torch, triton, triton_grf; print('started');"
        "driver = triton.backends.backends['intel'].driver;"
        "print(driver.is_active(), driver.is_active())"
    )
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, output.split()), done.stderr
    assert done.stderr.count(f"triton-grf: {NAME} could not be imported") == warnings
