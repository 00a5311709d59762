"""Check and time SmoothQuant, with the flags and output of Composable Kernel's example."""

from __future__ import annotations

import argparse
import json
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    import torch

# Composable Kernel's -1, -2 and -3, as a shell sees them.
_BAD_ARGUMENTS = 255
_MISMATCH = 254
_UNKNOWN_PRECISION = 253
_PRECISIONS = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32"}
_SCALE_TOLERANCE = 1e-5
# The op's widest row, and sizes that keep a tensor's bytes countable in 64 bits.
_MOST = {"m": 2**30, "n": 2**30, "x_stride": 2**30, "y_stride": 2**30}
_FLAGS = (
    ("m", 3328, "rows"),
    ("n", 4096, "columns"),
    ("x_stride", -1, "elements between rows of the input; negative means n"),
    ("y_stride", -1, "elements between rows of the output; negative means n"),
    ("v", 1, "1 checks the result against the reference on the CPU"),
    ("kname", 1, "1 prints the kernel's name"),
    ("prec", "fp16", "the input's type: fp16, bf16 or fp32"),
    ("warmup", 5, "calls before timing"),
    ("repeat", 20, "timed calls"),
    ("json", 0, "1 writes the result to jsonfile"),
    ("jsonfile", "smoothquant.json", "where the result goes"),
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str, status: int = _BAD_ARGUMENTS) -> NoReturn:
        self.exit(status, f"{self.prog}: {message} (see {self.prog} -h)\n")


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser("tile_smoothquant", usage="%(prog)s [-name=value ...]", description=__doc__)
    for name, default, meaning in _FLAGS:
        parser.add_argument(
            f"-{name}", type=type(default), default=default, help=f"{meaning} (default {default})"
        )
    # argparse would read the unknown `-name=1` as `-n` with the value "ame=1".
    known = {f"-{name}" for name, _, _ in _FLAGS}
    for word in argv:
        name, equals, _ = word.partition("=")
        if word not in ("-h", "--help") and not (equals and name in known):
            parser.error(f"{word!r} is not a known flag in the form -name=value")
    flags = parser.parse_args(argv)
    for name in ("x_stride", "y_stride"):
        if getattr(flags, name) < 0:
            setattr(flags, name, flags.n)
    least = {"m": 1, "n": 1, "x_stride": flags.n, "y_stride": flags.n, "warmup": 0, "repeat": 1}
    for name, bound in least.items():
        if getattr(flags, name) < bound:
            parser.error(f"-{name} must be at least {bound}, not {getattr(flags, name)}")
    for name, bound in _MOST.items():
        if getattr(flags, name) > bound:
            parser.error(f"-{name} must be at most {bound}, not {getattr(flags, name)}")
    if flags.prec not in _PRECISIONS:
        parser.error(f"-prec must be fp16, bf16 or fp32, not {flags.prec!r}", _UNKNOWN_PRECISION)
    return flags


def _mean_ms(device: torch.device, call: Callable[[], object], warmup: int, repeat: int) -> float:
    import torch

    synchronize = getattr(torch, device.type).synchronize
    # One more than asked, so that compiling is never timed.
    for _ in range(warmup + 1):
        call()
    synchronize()
    start = time.perf_counter()
    for _ in range(repeat):
        call()
    synchronize()
    return 1000 * (time.perf_counter() - start) / repeat


def _measure(flags: argparse.Namespace) -> tuple[str, float, bool]:
    """The kernel's name, its mean time in milliseconds, and whether it passed the check."""
    import torch

    from .._backend import backend, default_device
    from . import reference
    from .op import smoothquant

    device = default_device()
    generator = torch.Generator().manual_seed(0)
    padded = torch.empty(flags.m, flags.x_stride).uniform_(-0.5, 0.5, generator=generator)
    x = padded.to(device, getattr(torch, _PRECISIONS[flags.prec]))[:, : flags.n]
    smooth_scale = torch.empty(flags.n).uniform_(1e-3, 0.5, generator=generator).to(device)
    out = torch.empty(flags.m, flags.y_stride, dtype=torch.int8, device=device)[:, : flags.n]

    def call() -> tuple[torch.Tensor, torch.Tensor]:
        return smoothquant(x, smooth_scale, out=out)

    ms = _mean_ms(device, call, flags.warmup, flags.repeat)
    passed = True
    if flags.v:
        q, scale = call()
        want_q, want_scale = reference.smoothquant(
            x.cpu(), smooth_scale.cpu(), q.dtype, "half_even"
        )
        passed = torch.equal(q.cpu(), want_q) and torch.allclose(
            scale.cpu(), want_scale, rtol=_SCALE_TOLERANCE, atol=0
        )
    return f"smoothquant_{flags.prec}_{backend(device)}_on_{device.type}", ms, passed


def main(argv: Sequence[str] | None = None) -> int:
    flags = _parse(sys.argv[1:] if argv is None else argv)
    try:
        kernel_name, ms, passed = _measure(flags)
    except RuntimeError as error:
        # PyTorch's CPU allocator has no error class of its own.
        if "allocate" not in str(error):
            raise
        print("tile_smoothquant: out of memory: lower -m, -n or the strides", file=sys.stderr)
        return _BAD_ARGUMENTS
    input_bytes = 4 if flags.prec == "fp32" else 2
    moved_bytes = (input_bytes + 1) * flags.m * flags.n + 4 * flags.n + 4 * flags.m
    gigabytes_per_second = moved_bytes / ms / 1e6
    shape = {name: getattr(flags, name) for name in ("m", "n", "x_stride", "y_stride")}
    fields = [f"{name}:{value}" for name, value in shape.items()]
    if flags.kname:
        fields.append(kernel_name)
    fields += [f"{1000 * ms:.2f} us", f"{gigabytes_per_second:.4g} GB/s"]
    if flags.v:
        fields.append(f"valid:{'y' if passed else 'n'}")
    print(f"[{flags.prec}]", ", ".join(fields))
    if flags.json:
        result = {
            "name": "smoothquant",
            "prec": flags.prec,
            **shape,
            "verification": "pass" if passed else "fail",
            "perf": [{"time": ms, "tflops": 0, "gbytes": gigabytes_per_second}],
        }
        try:
            Path(flags.jsonfile).write_text(json.dumps(result) + "\n")
        except OSError as error:
            print(f"tile_smoothquant: cannot write -jsonfile: {error}", file=sys.stderr)
            return _BAD_ARGUMENTS
    return 0 if passed else _MISMATCH
