import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from triton._C.libtriton import ir

from support import ir_samples
from support.ir_samples import ORDINARY, WARP_DEPENDENT, intel_text
from triton_grf_passes import MAX_CHARACTERS, MAX_NESTING, IRError, Machine, parse, warp_dependence
from triton_grf_passes.analysis.pressure import Pressure
from triton_grf_passes.transforms.registry import BUILT_IN, run_passes


def _pressure(model):
    return Pressure(model, Machine(register_bytes=64))


@pytest.mark.parametrize("stage", ["ttir", "ttgir"])
@pytest.mark.parametrize("kernel", ORDINARY + WARP_DEPENDENT, ids=lambda kernel: kernel.__name__)
def test_model_agrees_with_triton_and_prints_back(kernel, stage):
    module = ir_samples.module_after(stage, kernel, ir_samples.intel_target())
    model = parse(str(module))
    assert str(model) == str(module)
    ir_samples.assert_model_matches(model, module)


@pytest.mark.parametrize("kernel", ORDINARY, ids=lambda kernel: kernel.__name__)
def test_generic_form_gives_the_same_estimate(kernel):
    module = ir_samples.module_after("ttgir", kernel, ir_samples.intel_target())
    custom = _pressure(parse(str(module)))
    # A module that fails verification is printed in generic form.
    module.set_attr("unprefixed", ir.builder(module.context).get_int32_attr(1))
    text = str(module)
    assert '"tt.func"' in text
    model = parse(text)
    assert str(model) == text
    ir_samples.assert_model_matches(model, module)
    assert _pressure(model).peak_bytes == custom.peak_bytes > 0


def test_a_file_saved_with_a_bom_and_crlf_reads_the_same():
    text = intel_text("ttgir", ir_samples.control_flow)
    saved = "\ufeff" + text.replace("\n", "\r\n")
    assert str(parse(saved)) == saved
    assert _pressure(parse(saved)).live_bytes == _pressure(parse(text)).live_bytes


@pytest.mark.parametrize(
    ("location", "place"),
    [
        ('"/h\\C3\\A9 \\22x\\22/k.py":3:1', ('/hé "x"/k.py', 3)),
        ('"C:\\\\src\\\\k.py":4:1', ("C:\\src\\k.py", 4)),
        ('callsite("/x/triton/language/core.py":9:1 at "k.py":5:1)', ("k.py", 5)),
        ("#loop", None),
        ("unknown", None),
    ],
)
def test_source_lines(location, place):
    model = parse(f"#loop = loc(#loop)\na.b loc({location})")
    assert model.source_of(model.body.ops[0]) == place


@pytest.mark.parametrize(
    ("text", "message", "line"),
    [
        ("\n" * (MAX_CHARACTERS + 1), "limit of 16777216 characters", 1),
        ("a.b {\n" * 10_000, "deeper than the limit of 100", 101),
        ("%a:99999999999999999999 = a.b", "limit of 500000 results", 1),
        ('a.b "open', "string is not closed", 1),
        ("a.b\na.b (\n", "`(` is not closed", 2),
        ("}", "closes nothing", 1),
        ("%a = a.b\n%a = a.b", "redefinition of %a", 2),
        ("import triton", "expected an operation", 1),
        ("^bb0:", "inside a region", 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(text, message, line):
    with pytest.raises(IRError, match=re.escape(message)) as caught:
        parse(text)
    assert caught.value.line == line


def test_the_deepest_nesting_allowed_survives_every_pass():
    depth = MAX_NESTING - 2
    head = 'module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {\n'
    model = parse(f"{head}tt.func @k(%c: i1) {{\n" + "scf.if %c {\n" * depth + "}\n" * (depth + 2))
    for kind in BUILT_IN:
        kind().run(model)
    assert '"grf.verdict" = "clean"' in str(model)


_TOKEN = re.compile(r"[%#^!]?[\w.]+|\s+|.")
_ODD = st.sampled_from(
    [*'{}()<>[]",:%#^!=\\\n\0é', "", "0", "-1", "9" * 5000, "->", "//", "loc(", "tensor<", "{-#"]
)


@st.composite
def _damaged(draw):
    """Real IR with a few tokens or lines replaced, by odd ones or by others of its own."""
    text = intel_text("ttgir", draw(st.sampled_from(ORDINARY)))
    text = re.sub(r"\n#loc\d.*", "", text)
    pieces = _TOKEN.findall(text) if draw(st.booleans()) else text.splitlines(keepends=True)
    chance = draw(st.randoms(use_true_random=False))
    for _ in range(draw(st.integers(1, 4))):
        pieces[chance.randrange(len(pieces))] = draw(st.just(chance.choice(pieces)) | _ODD)
    return "".join(pieces)


@settings(max_examples=600)
@given(_damaged() | st.lists(_ODD).map("".join) | st.text())
def test_any_text_is_refused_with_a_place_or_kept_exactly(text):
    try:
        model = parse(text)
        assert str(model) == text
        assert min(_pressure(model).live_bytes, default=0) >= 0
        warp_dependence(model)
        run_passes(model, (kind() for kind in BUILT_IN))
    except IRError as error:
        assert str(error) and 1 <= error.line <= text.count("\n") + 1 and error.column >= 1
