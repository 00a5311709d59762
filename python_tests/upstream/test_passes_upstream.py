"""The pass library on the IR of upstream Triton's own back ends."""

import pytest
from triton.backends.compiler import GPUTarget

from support import ir_samples
from support.ir_samples import ORDINARY, WARP_DEPENDENT
from triton_grf_passes import (
    Machine,
    OrderAccesses,
    ShortenLiveRanges,
    UnsupportedError,
    forecast,
    parse,
    pressure_profile,
    warp_dependence,
)
from triton_grf_passes.ir.verify import verify

targets = pytest.mark.parametrize(
    "target", [GPUTarget("cuda", 90, 32), GPUTarget("hip", "gfx942", 64)], ids=["cuda", "hip"]
)
kernels = pytest.mark.parametrize("kernel", ORDINARY + WARP_DEPENDENT, ids=lambda k: k.__name__)


@targets
@kernels
@pytest.mark.parametrize("stage", ["ttir", "ttgir"])
def test_it_is_read_printed_back_and_rewritten(stage, kernel, target):
    module = ir_samples.module_after(stage, kernel, target)
    text = str(module)
    assert str(parse(text)) == text
    ir_samples.assert_model_matches(parse(text), module)
    verify(ir_samples.rewritten(text, ShortenLiveRanges()))
    verify(ir_samples.rewritten(text, OrderAccesses()))
    if stage == "ttir":
        assert (warp_dependence(parse(text)).kind == "values") == (kernel in WARP_DEPENDENT)


def test_blocked_layouts_are_estimated_and_other_vendors_matrix_layouts_are_not():
    machine, target = Machine(register_bytes=64), GPUTarget("cuda", 90, 32)
    row = ir_samples.module_after("ttgir", ir_samples.weighted_norm, target, block=8192)
    profile = pressure_profile(parse(str(row)), machine)
    assert [tensor.bytes for tensor in profile.tensors[:2]] == [8192, 8192]
    assert profile.tensors[0].file == ir_samples.__file__
    dot = ir_samples.module_after("ttgir", ir_samples.product, target)
    with pytest.raises(UnsupportedError, match="no register model"):
        forecast(parse(str(dot)), machine)
