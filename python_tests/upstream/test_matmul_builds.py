"""The matmul tiles on upstream Triton: built for ROCm and CUDA, and the TMA form run."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from support.kernel_compile import backend_for, compile_launches
from support.matmul_cases import tile_builds
from triton_grf_kernels import Epilogue, GemmConfig, MatrixLayout
from triton_grf_kernels._matmul.algorithms import Tail, ranked_algorithms
from triton_grf_kernels._matmul.problem import Problem

HOPPER_SHARED_BYTES = 227 * 1024
GFX942_SHARED_BYTES = 64 * 1024
TMA_SCRIPT = Path(__file__).with_name("matmul_descriptors_script.py")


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
    ptx = built.kernel.asm["ptx"]
    first_access = re.search(r"(ld|st)\.global|cp\.async\.(c|bulk\.tensor)", ptx).start()
    assert built.kernel.metadata.launch_pdl and ptx.index("griddepcontrol.wait") < first_access
    assert ("cp.async.bulk.tensor" in ptx) == ("tma" in name)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.int8])
@pytest.mark.parametrize(("n", "k"), [(4096, 4096), (1024, 4096), (3584, 18944), (18944, 3584)])
def test_a_layer_needs_few_builds_on_hopper(n, k, dtype):
    builds = set()
    for m in (*range(1, 300, 8), *range(300, 4200, 64)):
        a, b = MatrixLayout(dtype, (m, k)), MatrixLayout(dtype, (k, n), (1, k))
        problem = Problem(GemmConfig(a, b, MatrixLayout(torch.bfloat16, (m, n))), Epilogue.DEFAULT)
        best = ranked_algorithms(problem, backend_for("sm_90"))[0]
        builds |= {best._tile, (best._tail or Tail(best._tile, 0)).tile}
        if best._splits > 1:
            builds |= {(best._tile, "parts"), best._splits}
    assert len(builds) <= (6 if dtype == torch.int8 else 15)


@pytest.fixture(scope="module")
def tma_failures():
    """The interpreter must be chosen before Triton is imported, so the cases share a subprocess."""
    path = os.pathsep.join([str(TMA_SCRIPT.parents[1]), *sys.path])
    environment = {**os.environ, "TRITON_INTERPRET": "1", "PYTHONPATH": path}
    return json.loads(subprocess.check_output([sys.executable, TMA_SCRIPT], env=environment))


@pytest.mark.parametrize("case", runpy.run_path(str(TMA_SCRIPT))["CASES"])
def test_the_tma_form_in_tritons_interpreter(tma_failures, case):
    assert tma_failures[case] is None, tma_failures[case]
