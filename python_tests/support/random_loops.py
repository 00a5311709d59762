"""Seeded kernels with masks, descriptors, narrow types and signed division, for `run --check`.

They have no races and stay in bounds, so any `miscompile` finding is Triton's or the check's fault.
`python -m support.random_loops FIRST LAST` prints each seed that has one.
"""

import importlib.util
import random
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import torch
import triton

from support.cpu_device import executing
from triton_grf._cpu.check import findings

SIZE = 1 << 15
_HEAD = """\
import triton
import triton.language as tl


@triton.jit
def kernel(x, h, q, y, out, n, m, W: tl.constexpr):
    pid, lanes = tl.program_id(0), tl.arange(0, W)
    x, y, out = x + 8192, y + pid * 4096, out + pid * W
    total, at, count, peak = tl.zeros((W,), tl.int32), lanes, 0, 0
"""
_LOOPS = (
    "for i in range(0, tl.cdiv(n, W)):",
    "for i in range({small}):",
    "for i in range(0, {small} * W, W):",
    "for i in range(m % {small}):",
    "for i in range(pid % 2, {small}):",
    "for i in range({small}):; for j in range({small}):",
    "for i in range({small}):; for j in range(i):",
)
_MASKS = (
    "lanes < {length} - i * W",
    "i + lanes < {length}",
    "at < {length}",
    "i + at < {length}",
    "count + lanes < {length}",
    "pid * W + lanes {test} {number}",
    "(m - {number} + lanes).to(tl.uint32) < 4000",
    "lanes < m",
    "(lanes < {length} - i * W) & (lanes >= {small})",
)
_IN_LOOPS = (
    "total += tl.load(x + i + lanes, {mask}, -1)",
    "total += tl.load(x + at, {mask}, 0)",
    "total += tl.where({mask}, lanes, i)",
    "tl.store(y + i % 8 * W + lanes, total, {mask})",
    "at += {step}",
    "count += {step}",
    "count += i",
    "peak = max(peak, count - {small})",
    "total += (count {test} {number})",
    "total += (peak {test} {small})",
)
_AFTER_LOOPS = (
    "total += 3 * (count {test} {number})",
    "total += 5 * (count {test} {small})",
    "total += 7 * (at {test} {number})",
    "total += tl.load(x + (lanes - {offset}) % {width})",
    "total += tl.load(x + (lanes - {offset}) // {width})",
    "total += (pid * W + lanes - {offset}) // {width} * 3",
    "total += (lanes + pid) * {large} % {number}",
    "total += tl.load(h + lanes % {width} + lanes // {width} * {pitch}).to(tl.int32)",
    "total += tl.load(q + lanes).to({fp8}, bitcast=True).to({wide}).to(tl.float32) != 480",
    "total += (total.to({narrow}) {operation} {small}).to(tl.int32)",
    "total += tl.sum(tl.load(q + lanes).to({narrow}) >> {small})",
)
_WITH_DESCRIPTORS = """\
tiles = tl.make_tensor_descriptor(h, [3, {rows}, 64], [{rows} * 64, 64, 1], [1, 16, 32])
flat = tl.make_tensor_descriptor(h, [{rows}, {columns}], [128, 1], [16, 16])
product, column = tl.zeros((16, 32), tl.float32), 0
for k in range({first}, {rows} + {small}, 16):
    right = tiles.load([pid, k, 0]).reshape(16, 32)
    product = tl.dot(flat.load([{small}, column]), right, product)
    column += {advance}
total += tl.sum(product).to(tl.int32)"""


class _Choices(dict):
    """A new choice for each placeholder that a template asks for."""

    def __init__(self, chance):
        super().__init__()
        self._chance = chance

    def __missing__(self, name):
        options = {
            "small": range(1, 6),
            "number": (3, 4, 8, 64, 100, 128, 130, 256, 257),
            "length": ("n", "m", 100, 128, 256),
            "test": ("<", "<=", "==", "!=", ">", ">="),
            "step": (1, 2, 32, "W", "m"),
            "offset": (3, 8, 16, 64, "n"),
            "width": (2, 4, 16, 32, 64),
            "pitch": (64, 96),
            "large": (1103515245, 40503, 16777619),
            "fp8": ("tl.float8e4nv", "tl.float8e5"),
            "wide": ("tl.float16", "tl.bfloat16", "tl.float32"),
            "narrow": ("tl.int8", "tl.uint8", "tl.int16", "tl.uint16"),
            "operation": ("//", "%", ">>", "*", "-"),
            "rows": (32, 48, 64),
            "columns": (64, 100, 128),
            "first": (0, 0, -16),
            "advance": (16, 16, 8, 24),
            "mask": _MASKS,
        }[name]
        return str(self._chance.choice(options)).format_map(self)


@dataclass(frozen=True)
class Draw:
    source: str
    scalars: tuple[int, int, int]
    num_warps: int

    def kernel(self, folder):
        path = Path(folder, f"loops_{abs(hash(self))}.py")
        path.write_text(self.source)
        spec = importlib.util.spec_from_file_location(path.stem, path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module.kernel

    def launch(self, folder):
        x = torch.randint(-99, 100, (SIZE,), generator=torch.Generator().manual_seed(0)).int()
        inputs = x, (x.repeat(4) % 5).half(), torch.arange(SIZE).to(torch.int8)
        outputs = torch.zeros(2, SIZE, dtype=torch.int32).unbind()
        triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8))
        return self.kernel(folder)[(3,)](*inputs, *outputs, *self.scalars, num_warps=self.num_warps)


def draw(seed):
    chance = random.Random(seed)
    choices, lines = _Choices(chance), []
    if chance.random() < 0.75:
        headers = chance.choice(_LOOPS).split("; ")
        lines += ["    " * depth + header for depth, header in enumerate(headers)]
        steps = chance.sample(_IN_LOOPS, chance.randint(2, 4))
        lines += ["    " * len(headers) + step for step in steps]
    lines += chance.sample(_AFTER_LOOPS, chance.randint(1, 2))
    if chance.random() < 0.1 and hasattr(triton.language, "make_tensor_descriptor"):
        lines.append(_WITH_DESCRIPTORS.replace("{rows}", choices["rows"]))
    body = "\n".join([*lines, "tl.store(out + lanes, total)"]).format_map(choices)
    scalars = chance.choice((64, 200, 256, 512)), chance.choice((3, 48, 100))
    source = _HEAD + textwrap.indent(body, "    ") + "\n"
    return Draw(source, (*scalars, chance.choice((32, 64, 128, 512))), chance.choice((2, 4)))


def main(first, last):
    with tempfile.TemporaryDirectory() as folder, executing(check=True):
        for seed in range(first, last):
            with findings.found.collected() as found:
                try:
                    draw(seed).launch(folder)
                except Exception as error:
                    print(seed, "failed:", repr(error)[:200], flush=True)
            for finding in found:
                print(seed, finding.severity, finding.kind, finding.text, flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
