"""The estimate of a kernel whose library function branches for each element."""

import pytest

from triton_grf_passes import Machine, forecast, parse

GATED = """
#l = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], \
warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @gated(%base: !tt.ptr<f32>) {
    %length = arith.constant dense<LENGTH> : INDICES
    %range = tt.make_range {end = 4096 : i32, start = 0 : i32} : INDICES
    %mask = arith.cmpi slt, %range, %length : INDICES
    %bases = tt.splat %base : !tt.ptr<f32> -> POINTERS
    %at = tt.addptr %bases, %range : POINTERS, INDICES
    %next = tt.addptr %at, %length : POINTERS, INDICES
    %x = tt.load %at, %mask : POINTERS
    %gate = tt.load %next, %mask : POINTERS
    %t = tt.extern_elementwise %x {pure = true, symbol = "SYMBOL"} : (FLOATS) -> FLOATS
    %y = arith.mulf %t, %gate : FLOATS
    tt.store %at, %y, %mask : POINTERS
    tt.return
  }
}
"""


@pytest.mark.parametrize(
    ("symbol", "length", "verdict"),
    [
        ("__imf_tanhf", 4096, "spills"),
        # Straight code may be mixed with the loads.
        ("__imf_expf", 4096, "unsure"),
        # With these masks it needs a half of the registers, and an eighth.
        ("__imf_tanhf", 2048, "unsure"),
        ("__imf_tanhf", 512, "clean"),
    ],
)
def test_what_was_loaded_before_the_branches_is_held_whole(symbol, length, verdict):
    types = {"POINTERS": "!tt.ptr<f32>", "INDICES": "i32", "FLOATS": "f32"}
    text = GATED.replace("SYMBOL", symbol).replace("LENGTH", str(length))
    for name, element in types.items():
        text = text.replace(name, f"tensor<4096x{element}, #l>")
    assert forecast(parse(text), Machine(64)).verdict == verdict
