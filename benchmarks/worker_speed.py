"""A clean small kernel built by a warm worker and by one ocloc process, turn and turn about."""

import argparse
import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import triton
import triton.language as tl
from elftools.elf.elffile import ELFFile

import triton_grf


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    tl.store(out + offsets, tl.load(x + offsets, inside) + tl.load(y + offsets, inside), inside)


def compile_add(device):
    signature = {"x": "*fp32", "y": "*fp32", "out": "*fp32", "n": "i32", "BLOCK": "constexpr"}
    source = triton.compiler.ASTSource(add, signature, {"BLOCK": 1024})
    return triton_grf.compile_for(source, device, {"large_grf": "never"})


def ocloc_command():
    doctor = [Path(sys.executable).with_name("triton-grf"), "doctor", "--json"]
    return json.loads(subprocess.run(doctor, capture_output=True).stdout)["ocloc"]


def measure(ocloc, device, repeats, folder):
    """The worker's time includes reading the binary's facts; the process's is the process alone."""
    binary = ELFFile(io.BytesIO(compile_add(device).kernel))
    Path(folder, "kernel.spv").write_bytes(binary.get_section_by_name(".spv").data())
    command = [*ocloc, "compile", "-file", "kernel.spv", "-spirv_input", "-device", device]

    def in_process():
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start

    def in_worker():
        decision = triton_grf.decision(compile_add(device))
        assert not decision["cached"] and len(decision["builds"]) == 1
        return decision["build_seconds"]

    pairs = [(in_process(), in_worker()) for _ in range(repeats)]
    return [statistics.median(seconds) * 1e3 for seconds in zip(*pairs, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=60)
    repeats = parser.parse_args().repeats
    os.environ["TRITON_ALWAYS_COMPILE"] = "1"
    ocloc = ocloc_command()
    print(f"{triton_grf.decision(compile_add('bmg'))['compiler']}; medians of {repeats}")
    for name in ("bmg", "pvc", "dg2"):
        with tempfile.TemporaryDirectory() as folder:
            process, worker = measure(ocloc, name, repeats, folder)
        print(f"{name}: process {process:.1f} ms, worker {worker:.1f} ms, {process / worker:.2f}x")


if __name__ == "__main__":
    main()
