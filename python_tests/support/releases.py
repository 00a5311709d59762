"""What each triton-xpu release does, as far as the plugin can tell them apart."""

import os
from dataclasses import dataclass, replace

RELEASE_VARIABLE = "TRITON_GRF_TEST_RELEASE"


@dataclass(frozen=True)
class Shape:
    # What `load_binary` takes after the flags.
    load_arguments: tuple[str, ...] = ("device",)
    # Its own retry starts above this many bytes.
    retry_above_bytes: int = 1000
    keeps_retry: bool = False
    grf_modes: tuple[str, ...] = ("small", "large")
    # A zebin stage, a subclass for each GPU, a stage hook, and flags that are read back.
    staged: bool = False
    spills_per_lane: bool = False

    def n_spills(self, spill_bytes, simd=32):
        return spill_bytes // (4 * simd) if self.spills_per_lane else spill_bytes


_3_4 = Shape(load_arguments=("is_spv", "device"), keeps_retry=True)
_3_6 = replace(_3_4, grf_modes=("128", "256"), staged=True)
_3_7 = replace(_3_6, grf_modes=("128", "256", "512"))
_MAIN = replace(_3_7, load_arguments=("is_spv", "device", "arch"), retry_above_bytes=0)
SHAPES = {
    "3.3": Shape(),
    "3.4": _3_4,
    "3.5": _3_4,
    "3.6": _3_6,
    "3.7.2": _3_7,
    "3.8": _3_7,
    "main": _MAIN,
    "3.9": replace(_MAIN, retry_above_bytes=16 * 4 * 32, spills_per_lane=True),
}


def shape_under_test():
    return SHAPES[os.environ.get(RELEASE_VARIABLE, "3.3")]
