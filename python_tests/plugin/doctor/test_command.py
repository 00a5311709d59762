import json

from support.processes import output, triton_grf
from triton_grf._compat.inductor import attach as inductor
from triton_grf._compat.triton import attach
from triton_grf._compat.triton.load import loader
from triton_grf._doctor import packages


def test_the_owners_patches_are_listed_with_neither_triton_nor_torch(tmp_path):
    for name in ("triton", "torch"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('broken')")
    text = output(triton_grf("doctor", "--patches", PYTHONPATH=tmp_path))
    for layer in (attach.LAYER, loader.LAYER, inductor.LAYER):
        assert f"{layer.title} ({len(layer.patches)})" in text
        assert all(patch.target in text and patch.reason in text for patch in layer.patches)
    refused = triton_grf("doctor", "--patches", "tools", PYTHONPATH=tmp_path)
    assert (refused.returncode, len(refused.stderr.splitlines())) == (1, 1)


def test_the_tools_patches_are_listed_apart():
    layers = json.loads(output(triton_grf("doctor", "--patches", "tools", "--json")))["layers"]
    targets = {patch["target"] for layer in layers for patch in layer["patches"]}
    assert {"triton.backends:backends.intel", "torch.cuda:_lazy_init"} <= targets
    assert attach.LAYER.title not in [layer["title"] for layer in layers]


def test_a_rule_that_reads_like_a_setting_is_a_note(monkeypatch):
    monkeypatch.setenv("TRITON_INTEL_LARGE_GRF", "threshold=512")
    finding = packages.policy()
    assert finding.status == "note" and "'threshold=' is no setting" in finding.found


def test_this_installation_is_sound():
    findings = json.loads(output(triton_grf("doctor", "--json")))["findings"]
    statuses = {each["subject"]: each["status"] for each in findings}
    assert statuses["patches"] == statuses["simulation"] == statuses["cpu device"] == "ok"


def test_a_second_triton_is_named(monkeypatch):
    versions = {"triton-xpu": "3.8.0", "triton-windows": "3.8.0.post1"}
    monkeypatch.setattr(packages, "version_of", versions.get)
    finding = packages.triton(has_gpu=True)
    assert finding.status == "problem" and "triton-windows 3.8.0.post1 overwrite" in finding.found
