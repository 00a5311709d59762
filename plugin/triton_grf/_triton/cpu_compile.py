"""Finds the SPIR-V that stands for a compiled kernel on the CPU device."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .._cpu.module import needs_gpu
from .._cpu.subgroups import emulate

_GPU_FEATURES = (
    "has_subgroup_matrix_multiply_accumulate",
    "has_subgroup_matrix_multiply_accumulate_tensor_float32",
    "has_subgroup_2d_block_io",
    "has_2d_block_io",
)


@dataclass(frozen=True)
class Code:
    """SPIR-V and the launch shape that it was compiled for."""

    spirv: bytes
    work_items: int
    shared_bytes: int


def _to_spirv(llir: str) -> bytes:
    from triton._C.libtriton import intel

    return bytes(intel.translate_to_spirv(llir)[0])


def _second_compile(kernel: Any) -> Code:
    """Compile the kernel's TTIR again, for a GPU with neither DPAS nor 2D block IO."""
    from triton._C.libtriton import ir
    from triton.compiler import make_backend

    metadata = kernel.metadata._asdict()
    target = metadata["target"]
    features = dict.fromkeys(_GPU_FEATURES, False)
    arch = {**target.arch, **features, "triton_grf_spirv_only": True}
    backend = make_backend(replace(target, arch=arch))
    # Up to 3.4 an ocloc on PATH overrides what the target says.
    backend.properties.update(features)
    options = backend.parse_options({**metadata, "num_stages": 1})
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options)
    context = ir.context()
    context.disable_multithreading()
    ir.load_dialects(context)
    backend.load_dialects(context)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.ttir")
        path.write_text(kernel.asm["ttir"])
        module = ir.parse_mlir_module(str(path), context)
    module.context = context
    llir = stages["llir"](stages["ttgir"](module, metadata), metadata)
    work_items = options.num_warps * metadata["threads_per_warp"]
    return Code(
        _to_spirv(emulate(llir, metadata["threads_per_warp"], work_items)),
        work_items,
        metadata["shared"],
    )


def code_for(kernel: Any) -> Code:
    """The GPU's own SPIR-V where the CPU device can build it, else that of a second compile."""
    spirv = _to_spirv(kernel.asm["llir"])
    if needs_gpu(spirv):
        return _second_compile(kernel)
    metadata = kernel.metadata
    work_items = metadata.num_warps * metadata.threads_per_warp
    llir = emulate(kernel.asm["llir"], metadata.threads_per_warp, work_items)
    return Code(_to_spirv(llir), work_items, metadata.shared)
