"""The changes that the search for advice may try on a kernel, beyond its launch options."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._compat.capture.kernel_source import KernelSource
from ..._compat.offline import tunables
from ..build.changes import HOST_DESCRIPTOR_VARIABLE, Change, Changes
from ..build.trials import Trials
from ..model.row import Row

# Each option or variable, its value, and what the kernel's TTGIR must have for it to act.
_OPTIONS = (
    ("code_sinking", True, ""),
    ("reduce_variable_liveness", False, "block_io"),
    ("one_matrix_per_load_for_bt", True, "column_major"),
    ("loop_distribute", True, r"scf\.for(?s:.*tt\.dot ){2}"),
)
_VARIABLES = (
    ("TRITON_INTEL_ONE_MATRIX_PER_LOAD_BT", "1", "column_major"),
    ("TRITON_INTEL_DISABLE_CANONICALIZE_POINTERS", "0", "x!tt.ptr<"),
)
# By their names: constants that choose how a kernel works, and not what it computes.
_TILE_SIZE = re.compile(r"BLOCK|TILE|CHUNK|^B[A-Z]{1,2}\d?$", re.IGNORECASE)
_WAY_OF_LOADING = re.compile(r"(?:^|_)(?:TD|TMA|DESC|DESCRIPTORS?|BLOCK_PTR|SWAP)(?:_|$)", re.I)
# Those of a FlexAttention kernel's that `kernel_options` can set.
_KERNEL_OPTION = re.compile(r"BLOCK_[MN]\d?|USE_TMA")


def host_descriptor_synthesis(changes: Changes) -> Change | None:
    """For a kernel that is passed descriptors, on a release that can then use block loads."""
    source = changes.saved_source
    if source and source.has_host_descriptors and tunables.reads_variable(HOST_DESCRIPTOR_VARIABLE):
        return Change(variables={HOST_DESCRIPTOR_VARIABLE: "1"})
    return None


def of_intel(trials: Trials, changes: Changes) -> Iterator[Change]:
    """Those of Intel's options and variables that this Triton has, and that may act here."""
    job, lowered = changes.job, trials.as_lowered()
    if lowered is None or job.kind != "ttir":
        return
    ttgir, options = lowered.ttgir or "", tunables.default_options(trials.device)
    yield from filter(None, [host_descriptor_synthesis(changes)])
    for name, value, needed in _OPTIONS:
        if (
            re.search(needed, ttgir)
            and name in options
            and job.options.get(name, options[name]) != value
        ):
            yield Change({name: value})
    for name, text, needed in _VARIABLES:
        if re.search(needed, ttgir) and tunables.reads_variable(name):
            yield Change(variables={name: text})


def constants_of(source: KernelSource, row: Row) -> tuple[dict[str, bool | int], ...]:
    """Those that look like tuning, and the others. Switches come first, and then large sizes."""
    likely: dict[str, bool | int] = {}
    others: dict[str, bool | int] = {}
    constants = source.constants().items()
    for name, value in sorted(constants, key=lambda pair: (type(pair[1]) is int, -pair[1])):
        is_switch = isinstance(value, bool)
        is_halvable = value > 1 and value.bit_count() == 1 and not name.startswith("num_")
        if not (is_switch or is_halvable):
            continue
        if row.is_generated:
            is_flex = row.inductor and row.inductor.options_prefix
            likely |= {name: value} if is_flex and _KERNEL_OPTION.fullmatch(name) else {}
        elif name in (row.tuned or ()) or (_WAY_OF_LOADING if is_switch else _TILE_SIZE).search(
            name
        ):
            likely[name] = value
        else:
            others[name] = value
    return likely, others
