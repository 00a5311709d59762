"""`doctor` and the plugin's own checks beside a GPU: the real driver, with no hardware."""

import json
import shlex
import textwrap

import pytest

from support import level_zero
from support.faults import fetched_ocloc, path_with, put_on_path
from support.processes import output
from triton_grf._doctor import gpu
from triton_grf._native import toolchain
from triton_grf._native.ocloc import build_number, probe

# The driver then gives Level Zero the build number 36000. SYCL reads its version elsewhere.
OLDER_DRIVER = {"OverrideDriverVersion": 0x01030000 + 36000}
DOCTOR = """
    import os, sys, triton
    from triton_grf._cli.main import main
    from triton_grf._doctor import gpu, packages, queries

    # The queries need the driver's C library too, and two of them this process's stand-ins.
    sys.executable = os.environ["PYTHON"]
    here = {
        "torch": lambda: {"xpu": os.environ["TORCH_SEES"]},
        "features": queries._QUERIES["features"],
        # These two take seconds, have nothing to do with the driver, and are tested elsewhere.
        "contract": lambda: {"patches": 0, "mismatches": []},
        "simulated": dict,
    }
    def query(name, **variables):
        return here[name]() if name in here else queries.query(name)

    gpu.query = packages.query = query
    for key in os.environ.get("UNSEEN", "").split():
        triton.runtime.driver.active.capabilities[key] = False
    sys.exit(main(os.environ.get("COMMAND", "doctor --json").split()))
"""
UNSEEN = "has_subgroup_matrix_multiply_accumulate has_subgroup_2d_block_io has_2d_block_io"


@pytest.fixture
def on_driver(tmp_path, cold_cache):
    """Runs source where the only ocloc is the fetched one, and Triton finds no headers."""
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec {shlex.join(level_zero._prepare()[0])} "$@"\n')
    python.chmod(0o755)
    machine = {"PYTHON": python, "PATH": path_with(tmp_path / "bin"), "TRITON_INTEL_GRF_OCLOC": ""}

    def run(source, device="bmg", **variables):
        (tmp_path / "script.py").write_text(textwrap.dedent(source))
        env = {name: str(value) for name, value in {**machine, **variables}.items()}
        return level_zero.run(
            device, tmp_path / "script.py", env=env, capture_output=True, text=True
        )

    return run


@pytest.fixture
def headers(tmp_path):
    (tmp_path / "oneapi/compiler").mkdir(parents=True)
    (tmp_path / "oneapi/compiler/latest").symlink_to(level_zero._install_sycl())
    (tmp_path / "ze/include").mkdir(parents=True)
    tree = toolchain.installed_tree()
    (tmp_path / "ze/include/level_zero").symlink_to(tree / "usr/include/level_zero")
    return {"ONEAPI_ROOT": tmp_path / "oneapi", "ZE_PATH": tmp_path / "ze"}


def by_subject(result):
    lines = {}
    for each in json.loads(result.stdout or output(result))["findings"]:
        line = f"{each['status']}: {each['found']}; fix: {each['fix']}\n"
        lines[each["subject"]] = lines.get(each["subject"], "") + line
    return lines


def test_a_complete_installation_has_no_problem(on_driver, headers):
    result = on_driver(DOCTOR, TORCH_SEES="B580", **headers)
    found, build = by_subject(result), build_number(probe(fetched_ocloc()).version)
    assert result.returncode == 0, found
    assert f"driver build {build}: device bmg" in found["gpu"]
    assert "sees the GPU's DPAS and 2D block IO" in found["features"]
    assert all(found[name].startswith("ok") for name in ("gpu", "launcher", "features", "ocloc"))


def test_hidden_features_and_an_older_driver_are_named(on_driver, headers):
    result = on_driver(DOCTOR, TORCH_SEES="B580", UNSEEN=UNSEEN, **OLDER_DRIVER, **headers)
    found = by_subject(result)
    assert result.returncode == 1
    assert "problem: Triton does not see this GPU's DPAS or 2D block IO" in found["features"]
    assert "newer than the GPU's driver" in found["ocloc"] and "intel-ocloc" in found["ocloc"]


def test_an_a770_with_nothing_installed_is_never_sent_to_setup(on_driver, tmp_path):
    nothing = {"XDG_CACHE_HOME": tmp_path, "ONEAPI_ROOT": tmp_path, "ZE_PATH": tmp_path}
    # A compiler that has none of this machine's headers.
    compiler = tmp_path / "c++"
    compiler.write_text('#!/bin/sh\nexec g++ -nostdinc "$@"\n')
    compiler.chmod(0o755)
    found = by_subject(on_driver(DOCTOR, "dg2", TORCH_SEES="", CXX=compiler, **nothing))
    assert "device dg2, which has no fp64" in found["gpu"]
    assert "XPU" in found["torch"] or "does not see" in found["torch"]
    assert "no level_zero/ze_api.h; fix: install" in found["launcher"]
    assert "no sycl/sycl.hpp" in found["launcher"] and "Python.h" not in found["launcher"]
    assert found["ocloc"].startswith("problem: not found") and "intel-ocloc" in found["ocloc"]
    assert "triton-grf setup" not in "".join(found.values())


def test_with_a_gpu_setup_recommends_the_drivers_ocloc(on_driver):
    result = on_driver(DOCTOR, COMMAND="setup")
    assert "Ready" in output(result) and "the ocloc of your GPU's driver" in result.stderr


def test_a_gpu_with_no_driver_is_found_on_the_bus(tmp_path, monkeypatch):
    cards = {"arc": ("0x8086", "0x030000", "0xe20b"), "its audio": ("0x8086", "0x040300", "0x4f90")}
    for card, values in {**cards, "another's": ("0x10de", "0x030000", "0x56a0")}.items():
        (tmp_path / card).mkdir()
        for name, value in zip(("vendor", "class", "device"), values, strict=True):
            (tmp_path / card / name).write_text(value + "\n")
    monkeypatch.setattr(gpu, "_PCI_FOLDER", tmp_path)
    monkeypatch.setattr(gpu, "query", lambda name: {"gpus": []})
    (diagnosis,) = gpu.examine()[1]
    assert "has a bmg, but no Level Zero driver" in diagnosis.found and "libze1" in diagnosis.fix


def test_the_driver_refuses_a_binary_with_a_key_that_it_does_not_know(on_driver):
    source = """
        import triton, triton_grf
        from support.samples import row_source

        def loads(old, new):
            kernel = triton.compile(row_source(256), options={"generate_native_code": True})
            assert old in kernel.kernel
            kernel.kernel = kernel.kernel.replace(old, new)
            try:
                kernel._init_handles()
            except Exception:
                return False
            return True

        print(*(loads(b"eu_thread_count", key) for key in (b"eu_thread_count", b"key_of_tomorrow")))
    """
    assert output(on_driver(source)).split()[-2:] == ["True", "False"]


NATIVE_BUILDS = f"""
    import os, triton, triton_grf
    from support.samples import row_source

    def path_taken(block):
        kernel = triton.compile(row_source(block), options={{"generate_native_code": True}})
        kernel._init_handles()
        return triton_grf.decision(kernel)["path"]

    capabilities = triton.runtime.driver.active.capabilities
    print(path_taken(256))
    capabilities["driver_version"] = "1.6.36000+1"
    print(path_taken(256), path_taken(512))
    os.environ["PATH"] = os.environ["PATH_WITH_OCLOC"]
    print(path_taken(256))
    os.environ["PATH"] = ""
    capabilities.update(dict.fromkeys({UNSEEN.split()}, False))
    print(path_taken(256), path_taken(512))
"""


def test_an_older_driver_gets_spirv_and_not_the_fetched_compilers_binary(on_driver, tmp_path):
    own = put_on_path(fetched_ocloc(), tmp_path / "own").parent
    result = on_driver(NATIVE_BUILDS, PATH_WITH_OCLOC=own, PYTHONWARNINGS="always")
    assert output(result).split() == ["native", "load", "load", "native", "load", "load"]
    assert result.stderr.count("is newer than the GPU's driver (1.6.36000+1)") == 1
    assert result.stderr.count("does not see this GPU's DPAS or 2D block IO") == 1
