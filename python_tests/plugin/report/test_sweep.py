"""`--sweep`, and other vendors' GPUs with triton-xpu's own back ends."""

import pytest

from support import spilling
from support.explained import job_for
from support.vendor_report import assert_vendors_are_reported
from triton_grf._core.occupancy import occupancy
from triton_grf._core.vendors import require_any
from triton_grf._report.ir_files import triton_version
from triton_grf._report.model.job import AnalysisOptions
from triton_grf._report.pool import evaluate
from triton_grf._report.render import terminal

SWEEP = AnalysisOptions(sweep=True)


def test_every_mode_is_built_at_every_warp_count(tmp_path):
    row = evaluate(job_for(spilling.hold, 8192, 4, tmp_path), SWEEP)
    cells = {(cell.num_warps, cell.grf): cell for cell in row.sweep}
    assert list(cells) == [(warps, grf) for warps in (4, 8, 16, 32) for grf in (128, 256)]
    assert cells[4, 128].spill_bytes > 0 == cells[4, 256].spill_bytes == row.spill_bytes
    assert cells[16, 128].spill_bytes == 0
    assert cells[4, 128].instructions > cells[4, 256].instructions
    assert cells[4, 256].instructions > cells[32, 256].instructions > 0
    assert [cells[8, grf].occupancy_percent for grf in (128, 256)] == [100, 50]
    assert len(row.builds) <= 2
    [kept] = [line for line in "\n".join(terminal.lines([row])).split("\n") if "%  kept" in line]
    assert kept.split()[:4] == ["bmg", "4", "256", "none"]


def test_spirv_is_swept_over_the_modes_alone(tmp_path):
    row = evaluate(job_for(spilling.hold, 256, 4, tmp_path, kind="spv", device="cri"), SWEEP)
    assert [(cell.num_warps, cell.grf) for cell in row.sweep] == [
        (4, grf) for grf in (128, 256, 512)
    ]


def test_spirv_does_not_build_for_another_vendor(tmp_path):
    row = evaluate(job_for(spilling.hold, 256, 4, tmp_path, kind="spv", device="sm_90"), SWEEP)
    assert "give a script or TTIR" in row.error and row.sweep is None


@pytest.mark.parametrize(
    ("device", "registers", "warps", "shared_bytes", "percent"),
    [
        ("bmg", 128, 4, 0, 100),
        ("bmg", 256, 32, 0, 50),
        ("bmg", 128, 8, 64 * 1024, 25),
        ("ptl", 128, 4, 0, 80),
        ("sm_90", 32, 4, 0, 100),
        ("sm_90", 33, 4, 0, 75),
        ("sm_90", 128, 8, 0, 25),
        ("gfx942", 128, 4, 0, 50),
        ("gfx942", 24, 4, 32 * 1024, 25),
    ],
)
def test_occupancy(device, registers, warps, shared_bytes, percent):
    assert occupancy(require_any(device), registers, warps, shared_bytes)[0] == percent


@pytest.mark.skipif(
    triton_version(["sm_90", "gfx942"]) is None, reason="this Triton has Intel's back end alone"
)
def test_three_vendors_share_one_table(tmp_path):
    rows = assert_vendors_are_reported(tmp_path, "bmg")
    assert [row["device"] for row in rows] == ["bmg", "sm_90", "gfx942"] * 2
