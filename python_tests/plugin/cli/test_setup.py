"""`setup` and `doctor` against Debian's real packages."""

import json
import os
import subprocess

import pytest

from support.faults import fetched_ocloc, path_with, put_on_path
from support.processes import (
    command,
    environment,
    eventually,
    marked_processes,
    output,
    python,
    run,
    triton_grf,
)
from support.samples import SPILLS_WHEN_SMALL, row_spirv
from triton_grf._native import debian
from triton_grf._native.ocloc import Ocloc

# Under a new cache folder, the checks of torch and Triton would compile the simulated GPU again
# and import torch three times. They do not depend on ocloc, and the doctor's own tests run them.
DOCTOR_WITHOUT_TORCH = """
    import sys
    from triton_grf._cli.main import main
    from triton_grf._doctor import packages

    packages.query = lambda name, **_: {"intel": True, "xpu": "", "patches": 0, "mismatches": []}
    packages.require_torch_device = lambda: None
    sys.exit(main({}))
"""


def doctor(*options, **variables):
    return python(DOCTOR_WITHOUT_TORCH.replace("{}", str(["doctor", *options])), **variables)


def findings(result, subject):
    return [item for item in json.loads(result.stdout)["findings"] if item["subject"] == subject]


@pytest.fixture
def bare(tmp_path):
    """A machine with no ocloc."""
    return {
        "XDG_CACHE_HOME": tmp_path / "cäche with spaces",
        "PATH": path_with(tmp_path / "bin"),
        "TRITON_INTEL_GRF_OCLOC": None,
        "MARK": tmp_path,
    }


def test_setup_survives_a_kill_and_a_concurrent_run(bare, tmp_path):
    def start():
        return subprocess.Popen(
            command("setup"),
            env=environment(**bare),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    with start() as killed:
        assert any("Unpacking" in line for line in killed.stdout)
        killed.kill()
    eventually(lambda: not marked_processes(tmp_path))
    before = doctor("--json", **bare)
    assert (before.returncode, json.loads(before.stdout)["ocloc"]) == (1, None)
    assert "triton-grf setup" in findings(before, "ocloc")[0]["fix"]

    both = [start(), start()]
    outputs = [process.communicate()[0] for process in both]
    assert [process.returncode for process in both] == [0, 0], outputs
    assert sum("Downloading" in text for text in outputs) == 1
    home = bare["XDG_CACHE_HOME"] / "triton-grf" / "toolchain"
    assert (len(list(home.glob("tree-*"))), list(home.glob("work-*"))) == (1, [])
    assert list(home.glob("current/usr/lib/*/libze_intel_gpu.so.1"))
    ocloc = json.loads(output(doctor("--json", **bare)))["ocloc"]
    assert "20." in output(run([*ocloc, "ids", "bmg"]))


def test_a_usable_ocloc_on_the_path_is_preferred(bare, tmp_path):
    script = put_on_path(fetched_ocloc(), tmp_path / "bin")
    assert str(script) in output(triton_grf("setup", **bare))
    assert not bare["XDG_CACHE_HOME"].exists()
    with_cache = {**bare, "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME")}
    assert json.loads(doctor("--json", **with_cache).stdout)["ocloc"] == [str(script)]


def test_debian_12s_ocloc_is_too_old_for_bmg_and_serves_pvc(bare, tmp_path):
    (tmp_path / "old").mkdir()
    old = Ocloc.in_tree(debian.unpack("bookworm", ["intel-opencl-icd"], tmp_path / "old", print))
    put_on_path(old, tmp_path / "bin")
    (tmp_path / "k.spv").write_bytes(row_spirv("dg2", **SPILLS_WHEN_SMALL))

    def report(device, **variables):
        return triton_grf(
            "report", "--device", device, "--json", "-", tmp_path / "k.spv", **variables
        )

    refused = report("bmg", **bare)
    assert refused.returncode == 1
    assert "22.43" in refused.stderr and "too old for bmg: run `triton-grf setup`" in refused.stderr
    assert "too old for" in findings(doctor("--json", **bare), "ocloc")[0]["found"]
    with_cache = {**bare, "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME")}
    pvc, bmg = json.loads(output(report("pvc,bmg", **with_cache)))["kernels"]
    assert ("22.43" in pvc["compiler"], "22.43" in bmg["compiler"]) == (True, False)
    assert pvc["builds"][0]["spill_bytes"] > pvc["spill_bytes"]


def test_a_bad_mirror_is_one_line(bare, tmp_path):
    result = triton_grf("setup", "--mirror", f"file:{tmp_path}/nowhere", **bare)
    assert (result.returncode, "--mirror" in result.stderr.splitlines()[-1]) == (1, True)


def test_an_unwritable_cache_is_one_line(bare):
    result = triton_grf("setup", **{**bare, "XDG_CACHE_HOME": "/dev/null/cache"})
    assert (result.returncode, "XDG_CACHE_HOME" in result.stderr.splitlines()[-1]) == (1, True)
    assert "Traceback" not in result.stderr


@pytest.fixture(scope="module")
def doctor_on_three_faults(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    (folder / "triton-3.9.0.dist-info").mkdir()
    (folder / "triton-3.9.0.dist-info/METADATA").write_text("Name: triton\nVersion: 3.9.0\n")
    result = triton_grf(
        "doctor",
        PYTHONPATH=folder,
        TRITON_INTEL_LARGE_GRF="alwys",
        TRITON_INTEL_GRF_OCLOC="/no/ocloc",
    )
    assert (result.returncode, result.stderr) == (1, "")
    return result.stdout


@pytest.mark.parametrize(
    "words", ["overwrite each other", "pip uninstall -y triton-xpu triton", "'alwys'", "/no/ocloc"]
)
def test_doctor_names_each_fault_and_its_fix(doctor_on_three_faults, words):
    assert words in doctor_on_three_faults
