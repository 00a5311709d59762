"""Leaving out Triton's passes, on request and after a crash."""

import json
import textwrap
import warnings

import pytest
import triton
import triton.language as tl
from triton._C import libtriton
from triton.compiler import ASTSource

import triton_grf
from support.miscompiled import CASES, ON_3_8, whole_total
from support.processes import output, python
from support.processes import triton_grf as command
from triton_grf._compat.triton import release
from triton_grf._compat.triton.passes import stepping
from triton_grf._core import log
from triton_grf._core.optional_passes import OPTIONAL_PASSES, parse_skips
from triton_grf_passes.miscompiles import masks

SKIP = "TRITON_INTEL_GRF_SKIP_PASSES"


@pytest.fixture(autouse=True)
def _cold(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(log, "_warned", set())


def compiled(**options):
    signature = {"x": "*i32", "out": "*i32", "n": "i32", "W": "constexpr"}
    return triton_grf.compile_for(ASTSource(whole_total, signature, {"W": 64}), "bmg", options)


def outcome(**options):
    """The loads that `remove_masks` would double, and the passes on record as skipped."""
    kernel = compiled(**options)
    return kernel.asm["ttir"].count("tt.load"), triton_grf.decision(kernel)["skipped_passes"]


@pytest.mark.parametrize("policy", ["spill", "stock"])
def test_the_variable_applies_by_glob_and_is_in_the_cache_key(policy, monkeypatch):
    monkeypatch.setenv("TRITON_INTEL_LARGE_GRF", policy)
    for value, expected in (
        ("", (2, [])),
        ("whole_*=remove_masks", (1, ["remove_masks"])),
        ("other=remove_masks", (2, [])),
        ("pipeline,whole_total=remove_masks", (1, ["remove_masks", "pipeline"])),
    ):
        monkeypatch.setenv(SKIP, value)
        assert outcome() == expected


def test_the_option_adds_to_the_variable(monkeypatch):
    monkeypatch.setenv(SKIP, "pipeline")
    for value in ("remove_masks", ["remove_masks"], ("whole*=remove_masks", "x=cse")):
        assert outcome(skip_passes=value) == (1, ["remove_masks", "pipeline"])


def test_the_kernel_compiles_with_every_optional_pass_left_out():
    assert set(outcome(skip_passes=OPTIONAL_PASSES)[1]) <= set(release.optional_passes())


@pytest.mark.parametrize(
    "text",
    [
        *("remove_masks", " Remove-Masks ,", "add_remove_masks", "TritonIntelRemoveMasks"),
        *(
            '"remove_masks"',
            "\ufeffremove_masks\r\n",
            "* = remove_masks",
            "triton-intel-remove-masks",
        ),
    ],
)
def test_spellings(text):
    assert str(parse_skips(text)) == "remove_masks"


def test_every_name_means_itself():
    assert [str(parse_skips(name)) for name in OPTIONAL_PASSES] == list(OPTIONAL_PASSES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("remove_mask", "'remove_mask' is not a known pass; the valid ones.*remove_masks"),
        ("cse pipeline", "with commas between them"),
        ("k=convert_to_ttgpuir", "cannot be left out; the valid ones.*pipeline"),
        ("a=cse;b=cse", "bad kernel glob"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(triton_grf.InputError, match=f"skip_passes: .*{message}"):
        compiled(skip_passes=text)


def test_the_variable_alone_switches_the_plugin_on():
    result = python("import triton", **{SKIP: "inliner", "TRITON_INTEL_LARGE_GRF": None})
    assert f"{SKIP}: 'inliner' cannot be left out" in result.stderr


def crash(*_):
    raise RuntimeError("PassManager::run failed")


def break_pass(monkeypatch, group, name):
    monkeypatch.setattr(group, f"add_{name}", stepping._filtered(crash, name))


def test_an_optional_pass_that_crashes_is_left_out_with_one_warning(monkeypatch):
    break_pass(monkeypatch, libtriton.intel.passes.ttir, "remove_masks")
    break_pass(monkeypatch, libtriton.passes.ttgpuir, "prefetch")
    with pytest.raises(RuntimeError, match="PassManager"):
        compiled(large_grf="stock")
    with pytest.warns(RuntimeWarning, match="in whole_total, the pass (remove_masks|prefetch) cr"):
        assert outcome() == (1, ["remove_masks", "prefetch"])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert outcome() == (1, ["remove_masks", "prefetch"])


def test_a_crash_of_an_indispensable_pass_is_tritons_error(monkeypatch):
    break_pass(monkeypatch, libtriton.passes.common, "symbol_dce")
    with pytest.raises(RuntimeError, match="PassManager"):
        compiled()


def test_an_analysis_that_fails_leaves_the_stock_build(monkeypatch):
    monkeypatch.setattr(masks, "Expressions", lambda module: [][0])
    assert compiled().asm["llir"] == compiled(large_grf="stock").asm["llir"]


@pytest.mark.skipif(not ON_3_8, reason="the kernel crashes only this release")
def test_the_report_names_a_crash_in_the_first_stage(tmp_path):
    (script := tmp_path / "halve.py").write_text(
        textwrap.dedent("""
            import torch, triton, triton.language as tl

            @triton.jit
            def halve(x, n):
                lanes = tl.arange(0, 64)
                for i in range(tl.cdiv(n, 64)):
                    inside = lanes < n - i * 64
                    tl.store(x + i * 64 + lanes, tl.load(x + i * 64 + lanes, inside) / 2, inside)

            halve[(1,)](torch.ones(200, device="xpu"), 200)
        """)
    )
    for policy, status in (("stock", 1), ("spill", 0)):
        result = command("report", "--device", "bmg", "--policy", policy, script)
        assert result.returncode == status
        for part in ("TritonIntelRemoveMasks", "Assertion", "halve.py:7"):
            assert part in result.stdout


def test_the_report_shows_what_was_skipped_and_avoided(tmp_path):
    (script := tmp_path / "masked.py").write_text(
        "from support.miscompiled import *\n"
        "mask_of_another_length(skip_passes='pipeline'), quotient_of_a_negative_range()"
    )
    arguments = "--device", "bmg", "--any-device", "--json", tmp_path / "rows.json", script
    table = output(command("report", *arguments))
    rows = {row["name"]: row for row in json.loads((tmp_path / "rows.json").read_text())["kernels"]}
    avoided = ["remove_masks"] * CASES["mask_of_another_length"].strikes
    assert rows["prefix_total"]["skipped_passes"] == [*avoided, "pipeline"]
    assert [each["fault"] for each in rows["halved_from_below"]["workarounds"]] == [
        "negative-dividend"
    ]
    assert ("drops a mask that is not always true at" in table) == bool(avoided)


@pytest.mark.skipif(not hasattr(tl, "make_tensor_descriptor"), reason="it has no descriptors")
def test_a_pass_that_one_kernel_needs_is_not_left_out():
    @triton.jit
    def padded(x):
        tile = tl.make_tensor_descriptor(x, [8, 8], [16, 1], [16, 16], padding_option="nan")
        tile.store([0, 0], tile.load([4, 4]))

    options = {"skip_passes": "materialize_block_pointer"}
    with pytest.raises(triton_grf.InputError, match="NaN padding"):
        triton_grf.compile_for(ASTSource(padded, {"x": "*fp32"}), "bmg", options)
