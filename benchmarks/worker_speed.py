"""A clean small kernel built by a warm worker and by one ocloc process, turn and turn about."""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import triton
import triton.language as tl

from triton_grf._core.devices import require_device
from triton_grf._native import builder
from triton_grf._native.locate import require_ocloc
from triton_grf._native.ocloc import compile_arguments, probe
from triton_grf._offline.target import target_for
from triton_grf._triton.targets import SPIRV_ONLY_KEY


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    tl.store(out + offsets, tl.load(x + offsets, inside) + tl.load(y + offsets, inside), inside)


def spirv_for(device):
    target = target_for(device)
    target.arch[SPIRV_ONLY_KEY] = True
    signature = {"x": "*fp32", "y": "*fp32", "out": "*fp32", "n": "i32", "BLOCK": "constexpr"}
    source = triton.compiler.ASTSource(add, signature, {"BLOCK": 1024})
    return triton.compile(source, target=target).asm["spv"]


def milliseconds(call):
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e3


def measure(device, repeats, folder):
    """The worker's time includes reading the binary's facts; the process's is the process alone."""
    spirv = spirv_for(device)
    Path(folder, "kernel.spv").write_bytes(spirv)
    command = [
        *require_ocloc(device.name).command,
        *compile_arguments("kernel.spv", device.name, ""),
    ]

    def in_process():
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    def in_worker():
        assert builder.build(spirv, device)[0].spill_bytes == 0

    in_worker()
    pairs = [(milliseconds(in_process), milliseconds(in_worker)) for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*pairs, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=60)
    repeats = parser.parse_args().repeats
    print(f"{probe(require_ocloc('bmg'))}; medians of {repeats}")
    for name in ("bmg", "pvc", "dg2"):
        with tempfile.TemporaryDirectory() as folder:
            process, worker = measure(require_device(name), repeats, folder)
        print(f"{name}: process {process:.1f} ms, worker {worker:.1f} ms, {process / worker:.2f}x")


if __name__ == "__main__":
    main()
