"""Building the device's library: once for each torch, and with a clear error if it cannot be."""

import pytest

from support.processes import PROJECT, output, triton_grf
from triton_grf import ToolError
from triton_grf._compat.device import build
from triton_grf._doctor import packages

MISSING = "needs a C++ compiler, and CXX names no-such-compiler"


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    """Makes `CXX` a shell script with this body, and the cache empty."""
    monkeypatch.setattr(build, "cache_folder", lambda: tmp_path / "cache")

    def install(body):
        script = tmp_path / "cxx"
        script.write_text(f'#!/bin/sh\nfor last; do :; done\necho >> "{tmp_path}/calls"\n{body}\n')
        script.chmod(0o755)
        monkeypatch.setenv("CXX", str(script))
        return tmp_path / "calls"

    return install


def test_it_is_built_once_for_each_torch(compiler, tmp_path, monkeypatch):
    calls, said = compiler('touch "$last"'), []
    first = build.require_library(said.append)
    assert build.require_library(said.append) == first and first.exists()
    assert len(said) == len(calls.read_text()) == 1
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libtorch_cpu.so").touch()
    (tmp_path / "version.py").write_text("__version__ = '3.0'")
    monkeypatch.setattr(build, "folder_of", lambda name: tmp_path)
    assert build.require_library() != first


def test_a_failed_build_is_quoted_and_leaves_no_library(compiler):
    compiler('touch "$last"; echo "x.h:1: error: no such member" >&2; exit 1')
    with pytest.raises(ToolError, match=r"(?s)C\+\+20 compiler.*x\.h:1: error: no such member"):
        build.require_library()
    assert not build.library_path().exists()


def test_without_a_compiler_doctor_names_it(compiler, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    finding = packages.simulated_gpu(has_gpu=False)
    assert (finding.status, finding.fix) == ("problem", "install g++, or set CXX")
    assert MISSING in finding.found and packages.simulated_gpu(has_gpu=True).status == "note"


def test_without_a_compiler_a_program_is_refused_and_ir_is_reported(tmp_path):
    from triton_grf._core.settings import cache_folder

    (tmp_path / "triton-grf").mkdir()
    (tmp_path / "triton-grf" / "toolchain").symlink_to(cache_folder() / "toolchain")
    bare = {"CXX": "no-such-compiler", "XDG_CACHE_HOME": tmp_path}
    refused = triton_grf("run", PROJECT / "examples" / "matmul.py", **bare)
    assert refused.returncode == 1 and MISSING in refused.stderr
    assert len(refused.stderr.splitlines()) == 1
    ir = PROJECT / "lit_tests" / "policies" / "Inputs" / "row.ttir"
    assert "bmg" in output(triton_grf("report", "--device", "bmg", "--explain", "none", ir, **bare))
