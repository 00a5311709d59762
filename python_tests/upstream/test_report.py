"""`triton-grf report` with a Triton that has no Intel back end."""

import json

from support import processes, spilling
from support.vendor_report import assert_vendors_are_reported
from triton_grf._report.build import other_backends

AMD_SPILL = """
    .private_segment_fixed_size: 1044
    .sgpr_spill_count: 0
    .vgpr_count:     512
    .vgpr_spill_count: 260
"""


def test_nvidia_and_amd_are_reported(tmp_path):
    assert len(assert_vendors_are_reported(tmp_path)) == 4


def test_advice_is_given_for_nvidia():
    done = processes.triton_grf(
        "report", "--no-execute", "--device", "H100", spilling.__file__, "--", "hold:8192:1"
    )
    assert "checked by compiling: clean at num_warps=2 with" in processes.output(done)


def test_amds_scratch_counts_only_with_spills():
    assert other_backends._amd_counts(AMD_SPILL)[:2] == (512, 1044)
    assert other_backends._amd_counts(AMD_SPILL.replace("260", "0"))[:2] == (512, 0)


def test_a_sweep_changes_warps_unless_the_kernel_counts_them():
    options = ("--device", "gfx942", "--sweep", "--json", "-")
    kernels = ("hold:4096:4", "count_warps:4096:4")
    done = processes.triton_grf(
        "report", "--no-execute", *options, spilling.__file__, "--", *kernels
    )
    free, fixed = (row["sweep"] for row in json.loads(processes.output(done))["kernels"])
    assert [cell["num_warps"] for cell in free] == [4, 8, 16]
    assert free[0]["instructions"] > free[-1]["instructions"] > 0
    assert [cell["num_warps"] for cell in fixed] == [4]


def test_an_intel_device_is_a_clear_error():
    done = processes.triton_grf(
        "report", "--no-execute", "--device", "sm_90,bmg", spilling.__file__
    )
    assert done.returncode != 0 and not done.stdout
    assert "install triton-xpu" in done.stderr and "--device sm_90,gfx942" in done.stderr
