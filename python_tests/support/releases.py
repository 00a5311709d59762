"""What each triton-xpu release does, worked out from its version and not as the plugin does it."""

import os
import re
from dataclasses import dataclass
from importlib import metadata

# Set for the stand-in for 3.9.
LATER_VARIABLE = "TRITON_GRF_TEST_LATER_RELEASE"
INSTALLED = tuple(map(int, re.findall(r"\d+", metadata.version("triton-xpu"))[:3]))


@dataclass(frozen=True)
class Shape:
    version: tuple[int, ...]

    @property
    def keeps_retry(self):
        return self.version >= (3, 4)

    @property
    def staged(self):
        """A zebin stage, a subclass for each GPU, a stage hook, and flags that are read back."""
        return self.version >= (3, 6)

    @property
    def grf_modes(self):
        return ("128", "256", "512") if self.staged else ("small", "large")

    @property
    def simd_option(self):
        return "warp_size" if self.staged else "threads_per_warp"

    @property
    def binary_suffix(self):
        return ".zebin" if self.staged else ".spv"

    @property
    def retry_above_bytes(self):
        return 16 * 4 * 32 if self.version >= (3, 9) else 1000

    def n_spills(self, spill_bytes, simd=32):
        return spill_bytes // (4 * simd) if self.version >= (3, 9) else spill_bytes


def shape_under_test():
    return Shape((3, 9, 0) if LATER_VARIABLE in os.environ else INSTALLED)
