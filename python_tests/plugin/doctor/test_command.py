import functools
import json

import pytest

from support.processes import output, triton_grf
from triton_grf._compat.inductor import attach as inductor
from triton_grf._compat.triton import attach
from triton_grf._compat.triton.load import loader
from triton_grf._doctor import packages


@pytest.fixture
def broken_packages(tmp_path):
    for name in ("triton", "torch"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('broken')")
    return tmp_path


def test_the_patches_of_a_users_process_are_listed_with_neither_triton_nor_torch(broken_packages):
    text = output(triton_grf("doctor", "--patches", PYTHONPATH=broken_packages))
    for table in (attach.TABLE, loader.TABLE, inductor.TABLE):
        assert f"{table.title} ({len(table.patches)})" in text
        assert all(patch.target in text and patch.reason in text for patch in table.patches)


def test_the_tools_patches_are_refused_in_one_line_with_no_torch(broken_packages):
    refused = triton_grf("doctor", "--patches", "tools", PYTHONPATH=broken_packages)
    assert (refused.returncode, len(refused.stderr.splitlines())) == (1, 1)


def test_the_tools_patches_are_listed_apart():
    patch_tables = json.loads(output(triton_grf("doctor", "--patches", "tools", "--json")))[
        "layers"
    ]
    targets = {patch["target"] for table in patch_tables for patch in table["patches"]}
    assert {"triton.backends:backends.intel", "torch.cuda:_lazy_init"} <= targets
    assert attach.TABLE.title not in [table["title"] for table in patch_tables]


def test_a_rule_that_reads_like_a_setting_is_a_note(monkeypatch):
    monkeypatch.setenv("TRITON_INTEL_LARGE_GRF", "threshold=512")
    diagnosis = packages.policy()
    assert diagnosis.status == "note" and "'threshold=' is no setting" in diagnosis.found


@functools.cache
def statuses_here():
    findings = json.loads(output(triton_grf("doctor", "--json")))["findings"]
    return {each["subject"]: each["status"] for each in findings}


@pytest.mark.parametrize("subject", ["patches", "simulation", "cpu device"])
def test_this_installation_works(subject):
    assert statuses_here()[subject] == "ok"


@pytest.mark.parametrize(
    ("name", "top_level"),
    [("triton-windows", ""), ("triton-nightly", "triton"), ("fork", "triton")],
)
def test_a_second_triton_is_named_and_uninstalled(name, top_level, tmp_path, monkeypatch):
    (record := tmp_path / f"{name.replace('-', '_')}-3.9.0.dist-info").mkdir()
    (record / "METADATA").write_text(f"Name: {name}\nVersion: 3.9.0\n")
    (record / "top_level.txt").write_text(top_level)
    monkeypatch.syspath_prepend(tmp_path)
    diagnosis = packages.triton(has_gpu=True)
    assert diagnosis.status == "problem" and f"{name} 3.9.0 overwrite" in diagnosis.found
    assert f"pip uninstall -y triton-xpu {name}`" in diagnosis.fix
