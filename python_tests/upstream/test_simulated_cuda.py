"""The simulated GPU as the `cuda` device of torch's CUDA build, whose own kernels must give way."""

import json
import sys

import pytest
import torch

from support import processes
from support.child_tests import Session, child_tests
from triton_grf._compat.device.build import require_library
from triton_grf._core.simulation import Simulation

SUITE = processes.TESTS / "plugin" / "device" / "simulated"
FILES = [SUITE / f"test_{name}.py" for name in ("tensors", "operators", "runtime")]
PROGRAM = """
import copy, torch

assert not torch.xpu.is_available() or {any_device}
layer = copy.deepcopy(torch.nn.LayerNorm(64).to("{device}"))
torch.compile(layer)(torch.ones(8, 64, device="{device}"))
assert ("H100" if torch.version.cuda else "MI300X") in torch.{device}.get_device_name()
"""


def on_simulated_h100(folder, *arguments):
    assert torch.backends.cuda.is_built(), "this needs a CUDA build of torch"
    require_library()
    command = [sys.executable, "-m", "pytest", *arguments]
    return processes.run(command, **Simulation("H100").variables())


@child_tests(Session("cuda", on_simulated_h100, *FILES))
def test_the_device(child, tmp_path_factory):
    child.check(tmp_path_factory)


@pytest.mark.parametrize(
    ("gpu", "device"), [("sm_90", "cuda"), ("gfx942", "cuda"), ("sm_90", "xpu")]
)
def test_inductors_kernels_are_reported(gpu, device, tmp_path):
    (tmp_path / "model.py").write_text(PROGRAM.format(device=device, any_device=device == "xpu"))
    options = ["--device", gpu, "--no-execute", "--explain", "none", "--json", "-"]
    options += ["--any-device"] * (device == "xpu")
    done = processes.triton_grf("report", *options, tmp_path / "model.py")
    rows = json.loads(processes.output(done))["kernels"]
    assert rows and all("layer_norm" in row["name"] and row["grf"] for row in rows)
