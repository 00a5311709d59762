"""How the estimate's time grows with the number of ops, beside Triton's own time."""

import tempfile
import time
from pathlib import Path

import triton
import triton.language as tl
from triton.compiler import ASTSource

import build_time_measure as measure
from build_time_lowering import Lowering
from corpus import Case
from triton_grf_passes import parse


@triton.jit
def _unrolled(x_ptr, n, ROUNDS: tl.constexpr):
    col = tl.arange(0, 128)
    y = tl.zeros([128], tl.float32)
    for step in tl.static_range(ROUNDS):
        x = tl.load(x_ptr + step * n + col, col < n, 0.0)
        y += tl.exp(x - tl.max(x))
    tl.store(x_ptr + col, y, col < n)


def _line(rounds, folder):
    signature = {"x_ptr": "*fp32", "n": "i32", "ROUNDS": "constexpr"}
    source = ASTSource(_unrolled, signature, {"ROUNDS": rounds})
    lowering = Lowering(Case("scaling", f"unrolled-{rounds}", source, {}), "bmg", folder)
    ttgir = lowering.path.read_text("utf-8")
    seconds = min(measure.analysis_seconds(ttgir, "bmg", time.process_time) for _ in range(5))
    ops = sum(1 for _ in parse(ttgir).walk())
    return (
        f"{ops} ops: {seconds * 1e3:.1f} ms of CPU, {seconds / ops * 1e6:.0f} us an op, "
        f"{seconds / lowering.seconds:.1%} of Triton's stages"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure.start(scratch)
        _line(1, Path(scratch))
        for rounds in (10, 100):
            print(_line(rounds, Path(scratch)))
