"""The pass library on the IR of upstream Triton's own back ends."""

import pytest
from triton.backends.compiler import GPUTarget

from support import ir_samples
from support.ir_samples import ORDINARY, WARP_DEPENDENT
from triton_grf_passes import _api
from triton_grf_passes._parser import parse
from triton_grf_passes._verify import verify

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
    verify(_api.shorten_live_ranges(text))
    if stage == "ttir":
        assert _api.depends_on_warp_count(text) == (kernel in WARP_DEPENDENT)


def test_blocked_layouts_are_estimated_and_other_vendors_matrix_layouts_are_not():
    machine, target = _api.Machine(register_bytes=64), GPUTarget("cuda", 90, 32)
    row = ir_samples.module_after("ttgir", ir_samples.weighted_norm, target, block=8192)
    profile = _api.pressure_profile(str(row), machine)
    assert [tensor.bytes for tensor in profile.tensors[:2]] == [8192, 8192]
    assert profile.tensors[0].file == ir_samples.__file__
    dot = ir_samples.module_after("ttgir", ir_samples.product, target)
    assert _api.forecast(dot, machine) is None
