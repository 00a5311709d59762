"""Every row of the patch tables, against the installed torch and Triton."""

import inspect
import sys
from types import SimpleNamespace

import pytest

from triton_grf._compat import contract, tables
from triton_grf._doctor import packages
from triton_grf._patching.patches import Patch, around


@pytest.mark.parametrize("patch", contract.patches(), ids=lambda patch: patch.target)
def test_the_target_is_there_with_the_parameters_that_its_wrapper_takes(patch):
    assert contract.mismatch(patch) is None


def test_the_tools_have_few_patches():
    assert sum(len(table.patches) for table in tables.of_tools()) <= 60


def test_in_a_users_process_every_wrapper_passes_on_what_it_does_not_know():
    for patch in (patch for table in tables.of_users_process() for patch in table.patches):
        if advice := getattr(patch.wrapper, "advice", None):
            kinds = {each.kind.name for each in inspect.signature(advice).parameters.values()}
            assert {"VAR_POSITIONAL", "VAR_KEYWORD"} <= kinds, patch.target


@pytest.mark.parametrize(
    ("function", "mismatch"),
    [
        (lambda self, cfg: None, None),
        (lambda self, config: None, None),
        (None, "library:function is missing"),
        (
            lambda self, other, cfg: None,
            "takes (self, other, cfg), and not (self, cfg|config, ...)",
        ),
        (lambda self: None, "takes (self), and not"),
        (lambda self, cfg, added=None: None, "which its wrapper does not"),
        (lambda self, cfg, *, added=None: None, "which its wrapper does not"),
    ],
)
def test_what_a_new_release_may_change(function, mismatch, monkeypatch):
    module = SimpleNamespace(__spec__=None, **({"function": function} if function else {}))
    monkeypatch.setitem(sys.modules, "library", module)
    wrapper = around(lambda original, owner, config: None)
    found = contract.mismatch(Patch("library:function", wrapper, "", takes="self cfg|config"))
    assert found is None if mismatch is None else mismatch in found


def test_doctor_names_a_target_that_is_gone(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import torch._inductor.triton_bundler as bundler\n"
        "del bundler.TritonBundler.load_autotuners\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    finding = packages.contract()
    assert finding.status == "problem"
    assert finding.found.endswith(":TritonBundler.load_autotuners is missing")
