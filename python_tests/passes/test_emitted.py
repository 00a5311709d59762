"""The library on TTGIR that triton-xpu 3.7, 3.8 and main emitted for kernels of benchmarks/corpus.

Each file's first line has what IGC spilled of it at 128 registers on bmg.
"""

import re
from collections import Counter
from pathlib import Path

import pytest

from support.ir_samples import rewritten
from triton_grf._compat.triton.estimate import SpillEstimate, estimate_spills
from triton_grf._core.devices import require_device
from triton_grf_passes import (
    Machine,
    OrderAccesses,
    ShortenLiveRanges,
    SpreadWarps,
    forecast,
    parse,
    pressure_profile,
)
from triton_grf_passes.transforms.spread_warps import SkipReason, new_layouts

_TEXTS = {
    f"{path.parent.name}/{path.stem}": path.read_text("utf-8")
    for path in sorted(Path(__file__).with_name("emitted").glob("*/*.ttgir"))
}
_BMG = Machine(register_bytes=64)
_HEAVY = _TEXTS["3.8/described-bf16-64-128-32-w4"]
each_file = pytest.mark.parametrize("text", _TEXTS.values(), ids=_TEXTS)


@each_file
def test_the_module_prints_back_and_its_peak_has_a_source_line(text):
    module = parse(text)
    assert str(module) == text
    profile = pressure_profile(module, _BMG)
    assert profile.ops[profile.peak_index].file.startswith("benchmarks/corpus/")


@each_file
def test_a_clean_kernel_is_never_estimated_to_spill_and_a_heavy_one_is(text):
    spill_bytes = int(re.match(r"// spills (\d+) B", text)[1])
    result = forecast(parse(text), _BMG)
    assert result.unchecked == ()
    assert result.verdict != ("clean" if spill_bytes else "spills")
    assert result.verdict == "spills" or spill_bytes < 4096
    assert forecast(parse(text), _BMG, threshold_bytes=spill_bytes + 1).verdict != "spills"


@each_file
def test_the_rewrites_lose_no_op(text):
    lines = Counter(text.splitlines())
    assert Counter(rewritten(text, ShortenLiveRanges()).splitlines()) == lines
    ordered = Counter(rewritten(text, OrderAccesses()).splitlines())
    assert [line.strip() for line in ordered - lines] == ["gpu.barrier"] and not lines - ordered


@pytest.mark.parametrize("release", ["3.7", "3.8"])
def test_spare_warps_are_spread_over_the_columns(release):
    text = _TEXTS[f"{release}/described_attention-fp16-16-64-64-w8"]
    assert "warpsPerCTA = [2, 4], repCluster = [1, 1]" in rewritten(text, SpreadWarps())


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("", "", SkipReason("Triton has already shared out a dot's columns", is_obstacle=False)),
        ("repCluster", "cluster", SkipReason("the dpas layout has no `repCluster`")),
    ],
)
def test_main_has_spread_them_itself_and_a_new_layout_is_named(old, new, why):
    text = _TEXTS["main/described_attention-fp16-16-64-64-w8"].replace(old, new)
    module = parse(text)
    assert "warpsPerCTA = [2, 4]" in text and new_layouts(module) == why
    SpreadWarps().run(module)
    assert (str(module), module.remarks) == (text, [f"spread-warps changed nothing: {why.text}"])


@pytest.mark.parametrize(
    ("old", "new", "word"),
    [
        ("ttig.support_2d_block_io", "ttig.support_3d_block_io", "ttig.support_3d_block_io"),
        ("ttig.block_io =", "ttig.block_way =", "ttig.block_way"),
        ("repeatCount = 8", "repeatCount = 8, packing = 2", "packing"),
        ("#ttig.dpas", "#next.dpas", "#next.dpas"),
        ("arith.truncf", "arith.shorten", "arith.shorten"),
    ],
)
def test_anything_new_makes_it_unsure_and_the_record_says_what(old, new, word):
    found = estimate_spills(_HEAVY.replace(old, new), require_device("bmg"), 0, also_large=True)
    assert found == SpillEstimate("unsure", f"the estimate was never checked on IR with `{word}`")


def test_words_in_a_string_are_not_attributes():
    text = _HEAVY.replace('"xpu"', '"a, b = {c}, d"')
    assert text != _HEAVY and forecast(parse(text), _BMG).verdict == "spills"
