"""What Inductor knows of each kernel that it compiles, for the report's rows."""

from __future__ import annotations

import ast
import re
from typing import Any

from msgspec import Struct

from ..._core import context
from ..._patching.patches import Patch, PatchTable, around

_TEMPLATE_CAVEAT = "on the GPU, timing picks this template's config and what is fused into it"
_TUNING_CAVEAT = "on the GPU, coordinate descent starts from these configs and times others"
_DEFAULT_SPILL_THRESHOLD = 16
# How a template's source sets a constant, and a size of its problem.
DEFINE = re.compile(r"\b(\w+) : tl\.constexpr = (\d+|True|False)$", re.MULTILINE)
_SIZE = re.compile(r"^    ([A-Z][A-Z_]*) = (\d+|ks\d+)$", re.MULTILINE)
_TILE_SIZE = re.compile(r"BLOCK_[MNK]\d?|GROUP_M")


class InductorLabels(Struct, frozen=True, omit_defaults=True):
    # "inductor" or "inductor-user".
    origin: str
    config: str
    # The `n_spills` above which the autotuner drops the config. None is never.
    spill_threshold: int | None
    # Where a GPU could lead to other configs.
    caveat: str | None
    # Whether the config is dropped for its spills. The report sets it, for Intel's GPUs.
    discarded: bool | None = None
    # A template's problem, such as "M=32, N=64, K=64".
    shape: str | None = None
    # For FlexAttention's kernels: what the keys of their `kernel_options` start with.
    options_prefix: str | None = None


def defines_of(source: str) -> dict[str, Any]:
    return {name: ast.literal_eval(value) for name, value in DEFINE.findall(source)}


def _caveat(autotuner: Any) -> str | None:
    if autotuner.custom_kernel:
        return None
    if autotuner.heuristic_type.name == "TEMPLATE":
        return _TEMPLATE_CAVEAT
    return _TUNING_CAVEAT if autotuner.inductor_meta.get("coordinate_descent_tuning") else None


def _notes(autotuner: Any, config: Any) -> InductorLabels:
    source = autotuner.fn.src if _caveat(autotuner) == _TEMPLATE_CAVEAT else ""
    defines = defines_of(source)
    settings = {name: defines[name] for name in sorted(defines) if _TILE_SIZE.fullmatch(name)}
    settings |= {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
    sizes = (pair for pair in dict(_SIZE.findall(source)).items() if "SPARSE" not in pair[0])
    heads = (
        (name, str(defines[name])) for name in ("QK_HEAD_DIM", "V_HEAD_DIM") if name in defines
    )
    prefix = "bwd_" if "BLOCK_M1" in defines else "fwd_"
    # The threshold applies while configs are compared, and a lone config never is.
    is_compared = len(autotuner.configs or ()) > 1 or _caveat(autotuner) == _TUNING_CAVEAT
    threshold = autotuner.inductor_meta.get("spill_threshold", _DEFAULT_SPILL_THRESHOLD)
    return InductorLabels(
        "inductor-user" if autotuner.custom_kernel else "inductor",
        ", ".join(f"{name}={value}" for name, value in settings.items()),
        threshold if is_compared and not autotuner.custom_kernel else None,
        _caveat(autotuner),
        shape=", ".join(map("=".join, (*sizes, *heads))) or None,
        options_prefix=prefix if "SPARSE_KV_BLOCK_SIZE" in defines else None,
    )


def _with_notes(precompile: Any, autotuner: Any, config: Any, *args: Any, **kwargs: Any) -> Any:
    with context.called_by(_notes(autotuner, config)):
        return precompile(autotuner, config, *args, **kwargs)


TABLE = PatchTable(
    "Inductor, in a program under `report`",
    (
        Patch(
            "torch._inductor.runtime.triton_heuristics:CachingAutotuner._precompile_config",
            around(_with_notes),
            "notes each kernel's config, and whether Inductor would discard it",
            takes="self cfg",
        ),
    ),
)
