"""What each triton-xpu release does, worked out from its version and not as the plugin does it."""

import os
import re
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

# Set for the stand-in for 3.9.
LATER_VARIABLE = "TRITON_GRF_TEST_LATER_RELEASE"
# Intel's main branch of August 2026, which lies between 3.8 and 3.9.
MAIN = (3, 8, 99)


def _installed():
    """Main calls itself 3.8.0, so it is told from that release by what it says it has removed."""
    version = tuple(map(int, re.findall(r"\d+", metadata.version("triton-xpu"))[:3]))
    language = Path(find_spec("triton").origin).with_name("language") / "core.py"
    is_past_3_8 = "Block pointers have been removed" in language.read_text("utf-8")
    return max(version, MAIN) if is_past_3_8 else version


INSTALLED = _installed()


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
        if self.version >= (3, 9):
            return 16 * 4 * 32
        return 0 if self.version >= MAIN else 1000

    def retry_grf(self, device):
        return 512 if device == "cri" and self.version >= MAIN else 256

    @property
    def most_warps_to_retry_natively(self):
        return 32 if self.version >= MAIN else None

    @property
    def has_block_pointers(self):
        return self.version < MAIN

    @property
    def spreads_warps(self):
        """It gives a chained dot's columns to the warps that have no rows, with no help."""
        return self.version >= MAIN

    @property
    def lines_lanes_down_one_row(self):
        """A masked row takes the layout of its reduction's result, so every lane holds it all."""
        return self.version >= MAIN

    def n_spills(self, spill_bytes, simd=32):
        return spill_bytes // (4 * simd) if self.version >= (3, 9) else spill_bytes


def shape_under_test():
    return Shape((3, 9, 0) if LATER_VARIABLE in os.environ else INSTALLED)
