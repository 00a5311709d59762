import subprocess
import sys

import pytest

from support.kernel_cases import gdn_builds, quantiser_builds, w8a8_builds
from support.kernel_compile import backend_for, compile_launches

# NVIDIA's tiles are run on hardware, so every fifth is enough to show that the source compiles.
BUILDS = {
    "gfx942": dict([*quantiser_builds("rocm"), *gdn_builds(), *w8a8_builds(backend_for("gfx942"))]),
    "sm_90": dict([*list(quantiser_builds("cuda"))[::5], *gdn_builds()]),
}


@pytest.mark.parametrize("name", BUILDS["gfx942"])
def test_gfx942_has_no_spills(name):
    assert {built.spill_bytes for built in compile_launches("gfx942", BUILDS["gfx942"][name])} == {
        0
    }


@pytest.mark.parametrize("name", BUILDS["sm_90"])
def test_sm_90_compiles_and_prefetches_where_asked(name):
    for built in compile_launches("sm_90", BUILDS["sm_90"][name]):
        asked = built.launch.fixed.get("rows_ahead") is not None
        assert ("prefetch.global.L2" in built.kernel.asm["ptx"]) == asked


def test_a_report_for_another_vendor_takes_a_script_that_calls_smoothquant(tmp_path):
    script = tmp_path / "quantise.py"
    script.write_text(
        "import torch, triton_grf_kernels as kernels\n"
        "assert kernels.backend() == 'cuda'\n"
        "kernels.smoothquant(torch.ones(4, 1024).cuda(), torch.ones(1024).cuda())\n"
    )
    command = "import sys; from triton_grf._cli.main import main; sys.exit(main())"
    arguments = [
        sys.executable,
        "-c",
        command,
        "report",
        "--no-execute",
        "--device",
        "sm_90",
        script,
    ]
    assert "quantise_rows" in subprocess.check_output(arguments, text=True)
