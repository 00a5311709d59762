"""The patches to Inductor. Each waits for its module to be imported."""

from __future__ import annotations

import functools

from ..._patching.patches import Patch, PatchTable, around
from ..packages import has_intel_backend
from . import autotuning, export, keys, options, static_launcher, workers
from .patching import patch_on_import

_TRACING = "torch._higher_order_ops.triton_kernel_wrap"
_AUTOTUNER = "torch._inductor.runtime.triton_heuristics:CachingAutotuner"
_STATIC = "torch._inductor.runtime.static_triton_launcher:StaticallyLaunchedXpuKernel"

_FOR_ALL_VENDORS = Patch(
    f"{_TRACING}:TritonHOPifier.call_triton_kernel",
    around(options.trace_launch),
    "moves a launch's `large_grf=` into its configs, as tracing would drop it",
    takes="self variable args kwargs",
)
TABLE = PatchTable(
    "torch.compile, as its modules are imported",
    (
        _FOR_ALL_VENDORS,
        Patch(
            "torch.utils._triton:triton_hash_with_backend",
            keys.keying_kernels,
            "puts the policy in the keys of generated source and of autotuning",
        ),
        Patch(
            "torch._inductor.codecache:FxGraphHashDetails.__init__",
            around(keys.key_graph),
            "puts the policy in the keys of graphs",
            takes="self",
        ),
        Patch(
            "torch._inductor.async_compile:_worker_compile_triton",
            workers.Job,
            "sends the plugin and its variables to a worker, and its decisions back",
        ),
        Patch(
            f"{_TRACING}:generate_ttir",
            around(options.ttir_to_find_writes),
            "keeps the options out of the kernel's arguments",
            takes="kernel kwargs",
        ),
        Patch(
            "torch._inductor.codegen.wrapper:user_defined_kernel_grid_fn_code",
            around(options.grid_code),
            "keeps the options out of the constants that select a grid",
            takes="name configs",
        ),
        Patch(
            f"{_AUTOTUNER}._create_compile_meta",
            around(options.compile_meta),
            "keeps the options out of the kernel's constants",
            takes="self cfg",
        ),
        Patch(
            f"{_AUTOTUNER}._create_compile_options",
            around(options.compile_options),
            "passes a config's options to Triton",
            takes="self cfg",
        ),
        Patch(
            f"{_AUTOTUNER}._precompile_worker",
            around(autotuning.compile_configs),
            "compiles a kernel's configs side by side, and prunes those of a user's kernel",
            takes="self",
        ),
        Patch(
            f"{_AUTOTUNER}.save_gpu_kernel",
            around(export.save_with_mode),
            "writes the register mode into SPIR-V that is exported",
            takes="self stream launcher",
        ),
        Patch(
            f"{_STATIC}.__init__",
            around(static_launcher.keep_decision),
            "keeps the decision when the kernel's metadata is dropped",
            takes="self kernel",
        ),
        Patch(
            f"{_STATIC}.load_kernel",
            around(static_launcher.load_and_count),
            "reports the binary's registers in place of 0",
            takes="self",
        ),
        Patch(
            "torch._inductor.triton_bundler:TritonBundler.load_autotuners",
            around(static_launcher.restore_and_report),
            "logs the decisions of kernels that come back with a cached graph",
            takes="cls static_autotuners",
        ),
    ),
)


@functools.cache
def install() -> None:
    patch_on_import(TABLE if has_intel_backend() else TABLE._replace(patches=(_FOR_ALL_VENDORS,)))
