"""The offline target, held against Intel's compiler and driver and against what Triton reads."""

import json
import subprocess

import pytest
from triton.compiler import make_backend

from support import level_zero
from triton_grf._compat.device.properties import capabilities
from triton_grf._compat.offline.driver import OfflineDriver
from triton_grf._compat.offline.target import target_for
from triton_grf._core.devices import DEVICES, require_device
from triton_grf._core.products import typical_product
from triton_grf._core.simulation import Simulation
from triton_grf._native import toolchain
from triton_grf._native.ocloc import Ocloc

MATRIX = "cl_intel_subgroup_matrix_multiply_accumulate"
# The extension for which Triton's driver, or PyTorch, sets each key.
EXTENSIONS = {
    "has_fp64": "cl_khr_fp64",
    "has_subgroup_matrix_multiply_accumulate": MATRIX,
    "has_subgroup_matrix_multiply_accumulate_tensor_float32": f"{MATRIX}_tensor_float32",
    "has_subgroup_2d_block_io": "cl_intel_subgroup_2d_block_io",
    "has_2d_block_io": "cl_intel_subgroup_2d_block_io",
    "has_bfloat16_conversions": "cl_intel_bfloat16_conversions",
    "has_bfloat16_conversion": "cl_intel_bfloat16_conversions",
}
# ocloc describes members of these families only.
MEMBERS = {"dg2": "dg2-g10", "mtl": "mtl-h", "bmg": "bmg-g21", "ptl": "ptl-h"}


@pytest.mark.parametrize("device", DEVICES, ids=lambda device: device.name)
def test_features_are_the_extensions_that_intels_compiler_lists(device, tmp_path):
    ocloc = Ocloc.in_tree(toolchain.install(print))
    query = ["query", "-device", MEMBERS.get(device.name, device.name), "CL_DEVICE_EXTENSIONS"]
    listed = subprocess.check_output([*ocloc.command, *query], cwd=tmp_path, text=True).split()
    features = {
        key: value
        for key, value in capabilities(typical_product(device)).items()
        if key[:4] == "has_"
    }
    assert features == {key: name in listed for key, name in EXTENSIONS.items()}


@pytest.mark.parametrize("name", ["bmg", "dg2"])
def test_limits_are_the_real_drivers(name, tmp_path):
    script = tmp_path / "ask.py"
    script.write_text(
        "import json, triton\n"
        "print(json.dumps(triton.runtime.driver.active.utils.get_device_properties(0)))"
    )
    real = json.loads(level_zero.run(name, script, capture_output=True, check=True).stdout)
    offline = OfflineDriver(Simulation(name)).get_device_properties(0)
    assert json.loads(json.dumps(offline)) == real


def test_the_driver_is_taken_for_a_rolling_one():
    properties = make_backend(target_for(require_device("bmg"))).properties
    if "has_predicated_io" not in properties:
        pytest.skip("this release has no predicated IO")
    assert properties["has_predicated_io"]
