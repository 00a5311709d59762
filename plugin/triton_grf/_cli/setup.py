"""`triton-grf setup`: fetches ocloc, unless one that supports every device is installed."""

from __future__ import annotations

import argparse
import sys

from .._core import settings
from .._core.devices import DEVICES
from .._doctor import gpu
from .._native import locate, toolchain
from .._native.ocloc import probe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="fetch Debian's current compiler even if one is here"
    )
    parser.add_argument("--mirror", metavar="URL", help="a Debian mirror (default: apt's own)")


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def execute(args: argparse.Namespace) -> int:
    if gpus := gpu.examine()[0]:
        _say(
            f"What `setup` fetches is for reports. For your {gpus[0].name}, "
            f"{locate.how_to_get(for_gpu=True)}."
        )
    for ocloc in () if args.force else locate.candidates():
        reasons = (locate.unusable_reason(ocloc, device.name) for device in DEVICES)
        unusable_reason = next(filter(None, reasons), None)
        if unusable_reason is None:
            print(f"Ready: {probe(ocloc)} at {ocloc.program}")
            return 0
        _say(unusable_reason)
    toolchain.install(_say, refresh=args.force, mirror=args.mirror)
    fetched = toolchain.installed_ocloc()
    assert fetched is not None
    print(f"Ready: {probe(fetched)} at {fetched.program}")
    if settings.text_of(settings.OCLOC_VARIABLE):
        _say(f"It will not be used until you unset {settings.OCLOC_VARIABLE}.")
    return 0
