"""`triton-grf prebuild`, and `doctor` on what it writes."""

import json
import os
import shutil
import signal
import subprocess
import sys
from unittest import mock

import pytest

from support import level_zero
from support.bundles import (
    KERNELS,
    LAUNCHES,
    PROGRAM,
    all_text,
    contents,
    entries,
    prebuild,
    shared_bundle,
)
from support.processes import (
    PROJECT,
    command,
    environment,
    eventually,
    log_records,
    marked_processes,
    output,
    triton_grf,
)
from support.releases import INSTALLED
from triton_grf._doctor import bundles as doctor
from triton_grf._doctor import queries
from triton_grf._native import debian
from triton_grf._native.ocloc import Ocloc, as_typed

VARIABLE = "TRITON_INTEL_GRF_PREBUILT"


@pytest.fixture
def bundle(tmp_path_factory, tmp_path):
    return shutil.copytree(shared_bundle(tmp_path_factory), tmp_path / "bundle")


def served_on(device, bundle, tmp_path, *launches, **options):
    """The decisions of these launches on the real driver."""
    (log := tmp_path / "log.jsonl").unlink(missing_ok=True)
    env = {VARIABLE: str(bundle), "TRITON_INTEL_GRF_LOG": str(log)}
    env["TRITON_CACHE_DIR"] = str(tmp_path / "cache of the server")
    options.update(env=env, cwd=tmp_path, capture_output=True, text=True)
    output(level_zero.run(device, PROGRAM, *launches, **options))
    return log_records(log)


def test_the_same_inputs_give_the_same_bytes_and_no_paths(bundle, tmp_path, cold_cache):
    (elsewhere := tmp_path / "another folder").mkdir()
    program, again = shutil.copy(PROGRAM, elsewhere), tmp_path / "again"
    # In two runs, in another order, on one core, and for another card of the same die.
    for launches in (LAUNCHES[:1:-1], LAUNCHES[:2]):
        output(prebuild(again, "--jobs", 1, program, *launches, device="B570", PYTHONHASHSEED=7))
    assert contents(again) == contents(bundle)
    text = all_text(again)
    assert "bundled.py" in text
    assert [path for path in (str(PROJECT), sys.prefix, "/tmp/") if path in text] == []


def test_another_run_builds_only_what_is_new_or_damaged(bundle):
    damaged, *whole = entries(bundle)
    before, times = contents(bundle), [path.stat().st_mtime_ns for path in whole]
    damaged.write_bytes(b"")
    (stale := damaged.with_name(".0.kernel.4194305.partial")).touch()
    listed = triton_grf("prebuild", "--list", bundle)
    assert listed.returncode == 1 and f"{damaged.name} is damaged" in listed.stderr
    printed = output(prebuild(bundle, PROGRAM, *LAUNCHES, "unlisted"))
    assert printed.endswith(f"{KERNELS + 1} kernels: 2 built, {KERNELS - 1} already there\n")
    assert [path.stat().st_mtime_ns for path in whole] == times and not stale.exists()
    assert before.items() < contents(bundle).items()


def test_the_check_fails_for_a_kernel_or_a_card_that_the_bundle_lacks(bundle, tmp_path):
    before, no_ocloc = contents(bundle), {"TRITON_INTEL_GRF_OCLOC": tmp_path / "absent"}
    assert "9 already there" in output(prebuild(bundle, "--check", PROGRAM, *LAUNCHES, **no_ocloc))
    checked = prebuild(bundle, "--check", PROGRAM, "clean", "unlisted", device="B580,B70")
    assert checked.returncode == 1 and "4 kernels: 1 already there, 3 missing" in checked.stdout
    assert "missing: hold on B580 (*fp32, HEAD=32, TAIL=32, num_warps=4, " in checked.stderr
    assert "the GPU: bmg 20.1 there, bmg 20.2 here" in checked.stderr
    assert contents(bundle) == before


def test_the_list_says_what_it_holds_and_for_what(bundle):
    printed = output(triton_grf("prebuild", "--list", bundle))
    assert f": {KERNELS} kernels, " in printed and "bmg 20.1 (B580, B570, B50, B60)" in printed
    (row,) = (line.split() for line in printed.splitlines() if "HEAD=2048" in line)
    assert (row[0], row[-3], row[-1]) == ("hold", "256", "Python")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_an_interrupted_run_leaves_the_earlier_bundle_whole(number, bundle, tmp_path):
    (script := tmp_path / "endless.py").write_text(
        "from support.bundled import *\nfrom support.bundled import _launch\n"
        "for stages in range(1, 1000):\n    _launch(hold, Pointer(), 16, 16, num_stages=stages)\n"
        "import time; time.sleep(900)\n"
    )
    before, mark = contents(bundle), str(tmp_path)
    options = ["--device", "B580", "--output", bundle, "--no-execute", "--jobs", 1]
    with subprocess.Popen(command("prebuild", *options, script), env=environment(MARK=mark)) as run:
        eventually(lambda: len(list(bundle.rglob("*.kernel"))) > KERNELS)
        run.send_signal(number)
    assert run.returncode in (128 + number, -number)
    eventually(lambda: not marked_processes(mark))
    assert before.items() < contents(bundle).items() and len(entries(bundle)) > KERNELS


@pytest.mark.parametrize("policy", ["stock", "spill"])
def test_a_gpus_cache_is_rebuilt_for_another_card(policy, tmp_path):
    cache, bundle = tmp_path / "recorded", tmp_path / "bundle"
    env = {"TRITON_CACHE_DIR": str(cache), "TRITON_INTEL_LARGE_GRF": policy}
    output(level_zero.run("pvc", PROGRAM, "clean", "dot", env=env, capture_output=True, text=True))
    assert prebuild(bundle, cache).stdout.endswith("2 kernels: 2 built\n")
    assert [path for path in (str(PROJECT), sys.prefix, "/tmp/") if path in all_text(bundle)] == []
    records = served_on("bmg", bundle, tmp_path, "clean", "dot", "unlisted")
    assert [(each["device"], each["prebuilt"]) for each in records] == [
        ("bmg", True),
        ("bmg", True),
        ("bmg", False),
    ]
    if policy == "stock":
        done = prebuild(tmp_path / "of the server", tmp_path / "cache of the server")
        assert done.stdout.endswith("3 kernels: 1 built, 2 left out\n")
        assert "left out: product on B580: the cache has only its binary" in done.stderr
        assert "2 already there" in output(prebuild(bundle, "--check", PROGRAM, "clean", "dot"))
        assert "2 already there" in output(prebuild(bundle, "--check", cache))


@pytest.mark.skipif(INSTALLED < (3, 4), reason="its cache has no IR of the front end")
def test_what_did_not_begin_as_a_jit_function_is_left_out_of_a_cache(tmp_path):
    """Only the first stage gives some kernels the flags that an LTS driver needs."""
    env = {"TRITON_CACHE_DIR": str(cache := tmp_path / "recorded")}
    output(level_zero.run("bmg", PROGRAM, "clean", "dot", env=env, capture_output=True, text=True))
    next(cache.rglob("hold.source")).unlink()
    shutil.copy(ttgir := next(cache.rglob("product.ttgir")), ttgir.with_suffix(".source"))
    done = prebuild(tmp_path / "bundle", cache)
    assert done.returncode == 1 and done.stdout.endswith("2 kernels: 2 left out\n")


def test_debian_12s_driver_builds_the_spirv_once_or_loads_its_own_oclocs_binary(tmp_path):
    (tmp_path / "old").mkdir()
    tree = debian.unpack("bookworm", ["intel-opencl-icd"], tmp_path / "old", print)
    # It cannot build the dot of a later Triton, with or without the plugin.
    bundle, launches = tmp_path / "bundle", ("clean", "spilling", "tabled")

    def serve():
        records = served_on("pvc", bundle, tmp_path, *launches, debian_12=tree)
        assert [each["grf"] for each in records] == [128, 256, 128]
        return records

    # With no estimate, only the bundle can know that the small build would lose.
    with mock.patch.dict(os.environ, TRITON_INTEL_GRF_PREDICT="0"):
        output(prebuild(bundle, "--lts", PROGRAM, *launches, device="pvc"))
        for record in serve():
            assert "(1.3.24595) is older" in record["not_prebuilt"] and len(record["builds"]) == 1
        its_ocloc = {"TRITON_INTEL_GRF_OCLOC": as_typed(Ocloc.in_tree(tree).command)}
        # It may fail on what a later Triton writes for rolling drivers, which this is not.
        prebuild(bundle, "--lts", PROGRAM, *launches, device="pvc", **its_ocloc)
        assert all(each["prebuilt"] and "22.43" in each["compiler"] for each in serve())


def test_pytest_for_two_cards_under_fit(tmp_path):
    (tests := tmp_path / "test_it.py").write_text(
        "from support.bundled import *\nfrom support.bundled import _launch\n"
        "def test_it():\n    _launch(hold, Pointer(), 4096, 256, num_warps=1)\n"
        "def test_that_fails():\n    assert False\n"
    )
    arguments = ["--policy", "fit", "-m", "pytest", "-q", "-p", "no:cacheprovider", tests]
    done = prebuild(bundle := tmp_path / "bundle", *arguments, device="bmg, pvc")
    assert done.returncode == 1 and "the program ended with status 1 for pvc" in done.stderr
    built = [(e.decision.device, e.metadata["num_warps"] > 1) for e in entries(bundle).values()]
    assert built == [("bmg", True), ("pvc", True)]
    assert "/tmp/" not in all_text(bundle)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--device sm_90 --output new PROGRAM", 2, "unknown device 'sm_90'"),
        ("--output new PROGRAM", 2, "give the cards and the bundle"),
        ("--device bmg --output new absent.py", 2, "absent.py does not exist"),
        ("--device bmg --output used PROGRAM", 2, "holds other files and no bundle"),
        ("--device bmg --output new --check PROGRAM", 2, "is not a bundle"),
        ("--device bmg --output new --policy stock PROGRAM", 2, "no bundle is used"),
        ("--list used", 2, "is not a bundle"),
        ("--list used --device pvc", 2, "and nothing else"),
        ("--list --output=~/used", 2, "HOME/used is not a bundle"),
        ("--device bmg --output new used", 1, "has no Triton kernel"),
    ],
)
def test_bad_input(arguments, status, message, tmp_path):
    (tmp_path / "used").mkdir()
    (tmp_path / "used" / "notes").touch()
    words = [PROGRAM if word == "PROGRAM" else word for word in arguments.split()]
    done = triton_grf(
        "prebuild", *words, cwd=tmp_path, **({"HOME": "HOME"} if "~" in arguments else {})
    )
    assert (done.returncode, done.stderr.count("\n")) == (status, 1) and message in done.stderr
    assert [path.name for path in (tmp_path / "used").iterdir()] == ["notes"]


def test_a_run_that_leaves_every_kernel_out_fails(tmp_path):
    done = prebuild(tmp_path, PROGRAM, "clean", TRITON_ALWAYS_COMPILE=1)
    assert done.returncode == 1 and done.stdout.endswith("1 kernel: 1 left out\n")


def findings():
    return [(each.status, each.found) for each in doctor.examine(torch_sees_gpu=False)]


@pytest.fixture
def in_process(monkeypatch):
    monkeypatch.setattr(doctor, "query", lambda name: queries._QUERIES[name]())


def test_doctor_with_no_gpu(bundle, tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, f"{bundle}:{tmp_path}")
    (whole, absent) = findings()
    assert whole[0] == "ok" and f"has {KERNELS} kernels for bmg 20.1" in whole[1]
    assert absent[0] == "problem" and "is not a bundle" in absent[1]


@pytest.mark.parametrize(
    ("setting", "status", "words"),
    [
        ("TRITON_INTEL_LARGE_GRF fit", "problem", "(the policy: spill there, fit here)"),
        ("TRITON_INTEL_LARGE_GRF hold=spill,stock", "ok", "has 6 kernels"),
        ("TRITON_INTEL_LARGE_GRF hold=fit,spill", "ok", "has 3 kernels"),
        ("TRITON_INTEL_GRF_SKIP_PASSES hold=remove_masks", "ok", "has 3 kernels"),
        ("TRITON_ALWAYS_COMPILE 1", "problem", "asks to see, repeat or change the compile"),
    ],
)
def test_doctor_counts_what_would_be_served(
    setting, status, words, bundle, in_process, monkeypatch
):
    monkeypatch.setenv(VARIABLE, str(bundle))
    monkeypatch.setenv(*setting.split())
    (finding,) = findings()
    assert finding[0] == status and words in finding[1]


def test_doctor_on_a_copy_that_lacks_the_kernels(bundle, in_process, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(bundle))
    for path in entries(bundle):
        path.unlink()
    assert findings() == [("problem", f"{bundle} has 0 kernels")]


WITH_ITS_OWN_OPTIONS = """
import triton
from support.bundled import sized

# Some defaults are taken from the variables when Triton is imported, and a worker's may differ.
options = triton.backends.backends["intel"].compiler.parse_target.__globals__["XPUOptions"]
options.__init__.__defaults__ = (2, *options.__init__.__defaults__[1:])
signature = {"x": "*fp32", "SIZE": "constexpr"}
source = triton.compiler.ASTSource(triton.jit(sized), signature, {"SIZE": 8})
triton.compile(source, options={"large_grf": "always"})
"""


def test_a_kernel_is_built_and_judged_by_its_own_options(tmp_path, in_process, monkeypatch):
    (script := tmp_path / "program.py").write_text(WITH_ITS_OWN_OPTIONS)
    output(prebuild(bundle := tmp_path / "bundle", script))
    (entry,) = entries(bundle).values()
    assert (entry.decision.num_warps, entry.decision.grf) == (2, 256)
    monkeypatch.setenv(VARIABLE, str(bundle))
    assert [status for status, _ in findings()] == ["ok"]


DOCTOR = """
import json, triton, triton_grf
from triton_grf._doctor import bundles, queries

# A child would lack the driver's C library.
bundles.query = lambda name: queries._QUERIES[name]()
found = [*bundles.examine(torch_sees_gpu=True), *bundles.examine(torch_sees_gpu=False)]
triton.runtime.driver.active.capabilities["driver_version"] = "1.13.35563+7"
print(json.dumps([(each.status, each.found) for each in [*found, *bundles.examine(True)]]))
"""


def test_doctor_beside_a_gpu(bundle, tmp_path):
    (script := tmp_path / "doctor.py").write_text(DOCTOR)

    def findings(device):
        env = {VARIABLE: str(bundle)}
        done = level_zero.run(device, script, env=env, capture_output=True, text=True)
        return json.loads(output(done))

    by_torch, by_driver, older = findings("bmg")
    assert by_torch == by_driver and by_torch[0] == "ok" and "loads their binaries" in by_torch[1]
    assert older[0] == "note" and "so it builds the SPIR-V of 9" in older[1]
    for status, found in findings("pvc"):
        assert status == "problem" and "the GPU: bmg 20.1 there, pvc 12.60 here" in found
