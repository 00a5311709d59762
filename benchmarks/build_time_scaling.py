"""How the forecast's time grows with the number of ops, beside Triton's own time."""

import tempfile
import time
import timeit

import triton
import triton.language as tl
from triton.compiler import ASTSource

import build_time_measure as measure
from corpus import Case
from triton_grf._core.devices import SMALL_GRF, require_device
from triton_grf._offline.target import target_for
from triton_grf._triton.forecast import forecast
from triton_grf_passes import parse


@triton.jit
def _unrolled(x_ptr, n, ROUNDS: tl.constexpr):
    col = tl.arange(0, 128)
    y = tl.zeros([128], tl.float32)
    for step in tl.static_range(ROUNDS):
        x = tl.load(x_ptr + step * n + col, col < n, 0.0)
        y += tl.exp(x - tl.max(x))
    tl.store(x_ptr + col, y, col < n)


def _line(rounds, device):
    signature = {"x_ptr": "*fp32", "n": "i32", "ROUNDS": "constexpr"}
    case = Case("scaling", "unrolled", ASTSource(_unrolled, signature, {"ROUNDS": rounds}), {})
    began = time.process_time()
    ttgir = measure.stock_compile(case, target_for(device)).asm["ttgir"]
    triton_seconds = time.process_time() - began
    timer = timeit.Timer(lambda: forecast(ttgir, device, SMALL_GRF, 0), timer=time.process_time)
    seconds, ops = min(timer.repeat(5, 1)), sum(1 for _ in parse(ttgir).walk())
    return (
        f"{ops} ops: {seconds * 1e3:.1f} ms of CPU, {seconds / ops * 1e6:.0f} us an op, "
        f"{seconds / triton_seconds:.1%} of Triton's stages"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure.start(scratch)
        _line(1, require_device("bmg"))
        for rounds in (10, 100):
            print(_line(rounds, require_device("bmg")))
