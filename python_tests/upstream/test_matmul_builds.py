"""The matmul tiles on upstream Triton: built for ROCm and CUDA, and the descriptor forms run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.kernel_compile import backend_for, compile_launches
from support.matmul_cases import tile_builds

HOPPER_SHARED_BYTES = 227 * 1024
GFX942_SHARED_BYTES = 64 * 1024


def cases(target, wanted=lambda name: True):
    builds = tile_builds(backend_for(target))
    return [pytest.param(name, call, id=name) for name, _, call in builds if wanted(name)]


@pytest.mark.parametrize(("name", "call"), cases("gfx942"))
def test_each_rocm_tile_is_spill_free(name, call):
    (built,) = compile_launches("gfx942", call)
    assert built.spill_bytes == 0
    assert built.has_dpas
    assert built.kernel.metadata.shared <= GFX942_SHARED_BYTES


@pytest.mark.parametrize(
    ("name", "call"), cases("sm_90", lambda name: "16bit" in name or "-16x" in name)
)
def test_hopper_tiles_fit(name, call):
    (built,) = compile_launches("sm_90", call)
    assert built.has_dpas == ("fp32" not in name)
    assert built.kernel.metadata.shared <= HOPPER_SHARED_BYTES
    assert ("cp.async.bulk.tensor" in built.kernel.asm["ptx"]) == ("tma" in name)


def test_the_descriptor_forms_in_tritons_interpreter():
    here = Path(__file__).parent
    path = os.pathsep.join([str(here.parent), *sys.path])
    subprocess.run(
        [sys.executable, here / "matmul_descriptors_script.py"],
        env={**os.environ, "TRITON_INTERPRET": "1", "PYTHONPATH": path},
        check=True,
    )
