"""Takes the policy into `torch.compile`: its cache keys, its workers and its static launcher.

Nothing here imports torch. Each part takes effect when Inductor's own module is imported.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
from typing import Any

from .._core import log as _log
from .._core import settings
from .._core.settings import OFFLINE_VARIABLE
from .._native.identity import cache_identity
from . import options as inductor_options
from . import workers as inductor_workers
from .adapting import adapt

_DECISION = "triton_grf_decision"


def _identity() -> str:
    """What must be in Inductor's keys. Empty where the plugin changes no binary."""
    if not inductor_workers.compiles_for_xpu():
        return ""
    policy = "" if settings.policy_table().is_stock else cache_identity()
    return policy + os.environ.get(OFFLINE_VARIABLE, "")


def _key_graphs(codecache: Any) -> None:
    """The FX-graph and AOTAutograd keys hash every field of these details, and no backend."""
    gather = codecache.FxGraphHashDetails.__init__

    @functools.wraps(gather)
    def gather_with_policy(self: Any, *args: Any, **kwargs: Any) -> None:
        gather(self, *args, **kwargs)
        if identity := _identity():
            self.triton_grf = identity

    codecache.FxGraphHashDetails.__init__ = gather_with_policy


def _key_kernels(torch_triton: Any) -> None:
    """Generated source embeds this hash, and so the autotune and in-memory keys hold it too.

    Torch computes it once per process, whereas the policy may change between compiles.
    """
    backend_hash = torch_triton.triton_hash_with_backend

    def hash_with_policy(*args: Any, **kwargs: Any) -> str:
        stock = backend_hash(*args, **kwargs)
        if identity := _identity():
            return hashlib.sha256((stock + identity).encode()).hexdigest().upper()
        return stock

    hash_with_policy.cache_clear = backend_hash.cache_clear  # type: ignore[attr-defined]
    torch_triton.triton_hash_with_backend = hash_with_policy


def _describe_static_kernels(launcher: Any) -> None:
    """The static launcher keeps no metadata and reports no registers, so it is given both."""
    static = getattr(launcher, "StaticallyLaunchedXpuKernel", None)
    if static is None:
        return
    construct, load = static.__init__, static.load_kernel

    @functools.wraps(construct)
    def keep_decision(self: Any, kernel: Any, *args: Any, **kwargs: Any) -> None:
        from .. import decision

        construct(self, kernel, *args, **kwargs)
        setattr(self, _DECISION, decision(kernel))

    @functools.wraps(load)
    def load_and_count(self: Any, *args: Any, **kwargs: Any) -> None:
        load(self, *args, **kwargs)
        if kept := getattr(self, _DECISION, None):
            self.n_regs = kept["grf"] or self.n_regs

    static.__init__, static.load_kernel = keep_decision, load_and_count


def _report_restored_kernels(bundler: Any) -> None:
    """A hit in the FX-graph cache restores static launchers with no call into Triton."""
    # A torch that has no static launcher restores nothing.
    if not hasattr(bundler.TritonBundler, "load_autotuners"):
        return
    restore = bundler.TritonBundler.load_autotuners.__func__

    @functools.wraps(restore)
    def restore_and_report(cls: type, autotuners: Any, *args: Any, **kwargs: Any) -> Any:
        names = restore(cls, autotuners, *args, **kwargs)
        # Records of another shape cost a line of the log, and not the compile.
        with contextlib.suppress(AttributeError, TypeError):
            for restored in (each for each in autotuners or () if each.kernel_name in names):
                for result in restored.kernel.compile_results:
                    if kept := getattr(result.kernel, _DECISION, None):
                        _log.publish({**kept, "cached": True})
        return names

    bundler.TritonBundler.load_autotuners = classmethod(restore_and_report)


@functools.cache
def install() -> None:
    for module, adaptation in {
        "torch.utils._triton": _key_kernels,
        "torch._higher_order_ops.triton_kernel_wrap": inductor_options.adapt_tracing,
        "torch._inductor.async_compile": inductor_workers.adapt_submitting,
        "torch._inductor.codecache": _key_graphs,
        "torch._inductor.codegen.wrapper": inductor_options.adapt_grids,
        "torch._inductor.runtime.static_triton_launcher": _describe_static_kernels,
        "torch._inductor.runtime.triton_heuristics": inductor_options.adapt_compiling,
        "torch._inductor.triton_bundler": _report_restored_kernels,
    }.items():
        adapt(module, adaptation)
