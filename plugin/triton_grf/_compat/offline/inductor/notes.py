"""What Inductor knows of each kernel that it compiles, for the report's rows."""

from __future__ import annotations

import functools
from typing import Any

_NOTES = "triton_grf_notes"
_TEMPLATE_CAVEAT = "on the GPU, timing picks this template's config and what is fused into it"
_TUNING_CAVEAT = "on the GPU, coordinate descent starts from these configs and times others"
_ATTENTION_CAVEAT = "this graph calls the CPU's attention; an XPU's may need other kernels"
_USES_CPU_ATTENTION = "triton_grf_cpu_attention"
_DEFAULT_SPILL_THRESHOLD = 16


def notes_for(compiled_kernel: Any) -> dict[str, Any]:
    """What Inductor knows of a kernel that it has compiled; empty for a kernel that is not its.

    `origin` is "inductor" or "inductor-user", `config` the config as text, `spill_threshold` the
    `n_spills` above which the autotuner drops the config (None: never), and `caveat` says where a
    GPU could lead to other configs (None: nowhere).
    """
    return dict(getattr(compiled_kernel, _NOTES, {}))


def _caveat(autotuner: Any) -> str | None:
    meta = autotuner.inductor_meta
    if autotuner.custom_kernel:
        return None
    if autotuner.heuristic_type.name == "TEMPLATE":
        return _TEMPLATE_CAVEAT
    if meta.get("coordinate_descent_tuning"):
        return _TUNING_CAVEAT
    return _ATTENTION_CAVEAT if meta.get(_USES_CPU_ATTENTION) else None


def _notes(autotuner: Any, config: Any) -> dict[str, Any]:
    meta = autotuner.inductor_meta
    settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
    # The threshold applies while configs are compared, and a lone config never is.
    is_compared = len(autotuner.configs or ()) > 1 or _caveat(autotuner) == _TUNING_CAVEAT
    threshold = meta.get("spill_threshold", _DEFAULT_SPILL_THRESHOLD)
    return {
        "origin": "inductor-user" if autotuner.custom_kernel else "inductor",
        "config": ", ".join(f"{name}={value}" for name, value in settings.items()),
        "spill_threshold": threshold if is_compared and not autotuner.custom_kernel else None,
        "caveat": _caveat(autotuner),
    }


@functools.lru_cache(maxsize=1)
def _calls_cpu_attention(graph: Any) -> bool:
    return any("attention_for_cpu" in str(node.target) for node in graph.nodes)


def mark_cpu_attention(common_meta: Any, *args: Any) -> dict[str, Any]:
    """ATen picks the attention operator for the device before Inductor sees the graph."""
    from torch._inductor.virtualized import V

    graph = getattr(V.graph, "graph", None)
    uses_it = graph is not None and _calls_cpu_attention(graph)
    return {**common_meta(*args), _USES_CPU_ATTENTION: uses_it}


def compile_and_annotate(precompile: Any, autotuner: Any, config: Any) -> Any:
    result = precompile(autotuner, config)
    setattr(result.kernel, _NOTES, _notes(autotuner, config))
    return result
