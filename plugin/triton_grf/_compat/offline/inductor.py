"""Patches what Inductor cannot do on a simulated GPU: time kernels, and call its C++ runtime."""

from __future__ import annotations

import functools
import os
from typing import Any, NoReturn

from ..._core.errors import ToolError
from ..._core.simulation import Simulation
from ..._core.tool_variables import CAPTURE_VARIABLE
from ..._patching.patches import Patch, PatchTable, around
from ..inductor.patching import configure, patch_on_import


def _tie(benchmark: Any, *args: Any, **kwargs: Any) -> float:
    return 1.0


def _apart(path_of: Any, *args: Any, **kwargs: Any) -> Any:
    path = path_of(*args, **kwargs)
    return path.with_name(f"{path.name}-simulated")


def _refuse_cpp_wrapper(construct: Any, *args: Any, **kwargs: Any) -> NoReturn:
    raise ToolError(
        "AOTInductor and cpp_wrapper need a real GPU, and for an XPU the XPU build of torch: "
        "export there, or use torch.compile here"
    )


def _compile_only(benchmark: Any, request: Any, *args: Any, **kwargs: Any) -> float:
    request.precompile()
    return 1.0


TABLE = PatchTable(
    "Inductor, with a simulated GPU",
    (
        *(
            Patch(
                f"torch._inductor.runtime.benchmarking:benchmarker.{name}",
                around(_tie),
                "the CPU's times say nothing of the GPU, so all choices tie and the first wins",
            )
            for name in ("benchmark", "benchmark_gpu")
        ),
        Patch(
            "torch._inductor.autotune_process:TritonBenchmarkRequest.benchmark",
            around(_compile_only),
            "a template's candidates are compiled and loaded by a timed call, which is never made",
            takes="self",
        ),
        Patch(
            "torch._inductor.codecache:CacheBase.get_local_cache_path",
            around(_apart),
            "the file of timings is shared with programs on real devices",
        ),
        Patch(
            "torch._inductor.codegen.cpp_wrapper_gpu:CppWrapperGpu.__init__",
            around(_refuse_cpp_wrapper),
            "its C++ would need the GPU's runtime",
        ),
    ),
)


def _configure(simulation: Simulation, config: Any) -> None:
    # It is a part of torch's GPU builds.
    config.use_static_cuda_launcher = False
    # The second name is deprecated in the releases that have the first.
    names = ("benchmark_template_fusion", "benchmark_epilogue_fusion")
    setattr(config, next(name for name in names if hasattr(config, name)), False)
    config.benchmark_fusion = False
    config.autotune_remote_cache = config.fx_graph_remote_cache = False
    if not simulation.executes or CAPTURE_VARIABLE in os.environ:
        # A remembered winner or graph would hide the other configs.
        config.autotune_local_cache = config.fx_graph_cache = False
        # Only this process's compiles are watched.
        config.compile_threads = 1


def install(simulation: Simulation) -> None:
    """Take effect as Inductor is imported."""
    configure("torch._inductor.config", functools.partial(_configure, simulation))
    patch_on_import(TABLE)
