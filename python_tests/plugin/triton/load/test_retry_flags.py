"""The flags that stop Triton's own retry must give the build that was asked for."""

from types import SimpleNamespace

import pytest
import triton

from support.samples import SPILLS_WHEN_SMALL, row_source
from triton_grf._compat.offline.target import target_for
from triton_grf._compat.triton.load.driver_builds import DriverBuilds
from triton_grf._compat.triton.metadata import DEFERRED_KEY
from triton_grf._compat.triton.targets import SPIRV_ONLY_KEY
from triton_grf._core.devices import require_device
from triton_grf._native import builder

# All that the loaders of 3.3 to 3.8 look for.
STOPPERS = ("-128-GRF-", "-256-GRF-", "-auto-large-GRF-")


@pytest.mark.parametrize(
    ("gpu", "policy", "mode"),
    [("bmg", "spill:100k", "default"), ("ptl", "spill", "default"), ("cri", "512", 512)],
)
def test_they_build_what_the_plain_mode_builds(gpu, policy, mode, cold_cache):
    device, target = require_device(gpu), target_for(require_device(gpu))
    target.arch[SPIRV_ONLY_KEY] = True
    source = row_source(SPILLS_WHEN_SMALL["block"])
    spirv = triton.compile(source, target=target, options={"num_warps": 1}).asm["spv"]
    deferred = {"policy": policy, "device": gpu, "explicit": True, "trials": []}
    deferred.update(estimate=None, fixed_warps=None)
    metadata = SimpleNamespace(
        name="hold_row", target=target, num_warps=1, threads_per_warp=32, **{DEFERRED_KEY: deferred}
    )
    sent = []

    def load_binary(name, binary, shared, flags, index):
        sent.append(flags)
        return None, None, 0, 0

    DriverBuilds(metadata, load_binary, ("hold_row", spirv, 0, "-cl-mad-enable", 0)).run_policy()
    (flags,) = sent
    assert "-cl-mad-enable" in flags and any(stopper in flags for stopper in STOPPERS)
    got, _ = builder.build(spirv, device, flags)
    plain, _ = builder.build(spirv, device, "-cl-mad-enable", mode=mode)
    assert (got.error, got.grf, got.spill_bytes) == (None, plain.grf, plain.spill_bytes)
