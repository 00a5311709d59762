"""What a report on sm_90 and gfx942 must show, with any Triton."""

import json

from support import processes, spilling


def assert_vendors_are_reported(folder, *more_devices):
    devices = ",".join([*more_devices, "sm_90", "gfx942"])
    options = ["--device", devices, "--json", "r.json", "--fail-on-spill", "--explain", "none"]
    kernels = ("hold:131072:16", "sine:128:4")
    done = processes.triton_grf(
        "report", "--no-execute", *options, spilling.__file__, "--", *kernels, cwd=folder
    )
    assert done.returncode == 1 and "--fail-on-spill" in done.stdout, done.stdout + done.stderr
    rows = json.loads((folder / "r.json").read_text())["kernels"]
    found = {(row["name"], row["device"]): row for row in rows}
    for device, lanes in (("sm_90", 32), ("gfx942", 64)):
        heavy, light = found["hold", device], found["sine", device]
        assert heavy["spill_bytes"] == heavy["spill_bytes_per_lane"] * lanes > 0
        assert heavy["grf"] > light["grf"] > 0 == light["spill_bytes"]
        assert f"{heavy['grf']}/lane" in done.stdout
    # 256 floats a lane, in at most 128 registers.
    per_lane = found["hold", "sm_90"]["spill_bytes_per_lane"]
    assert per_lane >= 4 * (256 - 128) and f"spills {per_lane:,} B per lane" in done.stdout
    return rows
