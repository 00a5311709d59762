"""The known faults of Triton's passes: where each may strike, and how to avoid it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from ..ir.model import Module, Op
from ..ir.passes import Pass
from . import indices, marks, masks, ordering, ranges


@dataclass(frozen=True)
class Fault:
    name: str
    # The pass that has the fault, as `add_NAME` adds it. The analysis reads the IR just before it.
    pass_name: str
    effect: str
    # Regular expressions that a stage's input and that IR both match, if the kernel is at risk.
    signs: tuple[str, ...]
    at_risk: Callable[[Module], list[Op]]
    # From the IR with those ops marked, before and after the pass: the ones that it has struck.
    # None for a fault of an analysis that many passes share. `pass_name` is then the first.
    struck: Callable[[Module, Module], list[int]] | None = marks.changed
    # A rewrite of the pass's input, or of its marked output. With neither, the pass is left out.
    repair_before: Pass | None = None
    repair_after: Pass | None = None

    def may_strike(self, text: str) -> bool:
        """A quick test, which spares most kernels the parsing of their IR."""
        return all(re.search(sign, text) for sign in self.signs)


_LOOP, _DOT = r"scf\.for ", r"tt\.dot"
_WRITE_IN_LOOP = r"\n {6,}(?:%\S+ = )?tt\.(?:store|atomic_|descriptor_(?:store|reduce|scatter))"
_SIGNED_DIVISION = r"arith\.(?:div|rem)si "
FAULTS = (
    Fault(
        "dropped-mask",
        "remove_masks",
        "drops a mask that is not always true",
        (_LOOP, r"arith\.cmpi "),
        masks.risky_masks,
    ),
    Fault(
        "fused-descriptor",
        "fuse_reshape",
        "lets a 3-D descriptor's accesses leave their slice and their tensor",
        (r"tt\.descriptor_load ", r"tt\.reshape "),
        indices.fused_descriptors,
    ),
    Fault(
        "narrow-range",
        "fold_true_cmpi",
        "takes a comparison that varies to be always true or always false",
        (r"iter_args.*-> \(.*i\d+[,)>]|tt\.histogram |llvm\.intr\.assume ", r"arith\.cmpi "),
        ranges.misjudged_comparisons,
    ),
    Fault(
        "overflowing-dividend",
        "simplify_signed_arithmetic",
        "divides a product that has wrapped around as if it were unsigned",
        (_SIGNED_DIVISION, r"arith\.constant (?:dense<)?\d{5}"),
        indices.overflowing_dividends,
    ),
    Fault(
        "frozen-loop-value",
        "loop_distribute",
        "splits a loop so that its pointers no longer advance",
        (_LOOP, r"(?s)tt\.dot .*tt\.dot "),
        ordering.distributed_loops,
    ),
    Fault(
        "negative-dividend",
        "convert_to_ttgpuir",
        "takes the quotients or remainders of a negative range to be equal or consecutive",
        (_SIGNED_DIVISION + ".*tensor<", r"arith\.subi |arith\.constant (?:dense<)?-\d+>? : .*i\d"),
        indices.negative_dividends,
        struck=None,
        repair_before=indices.UnpairSignedDivisions(),
    ),
    Fault(
        "strided-rows",
        "materialize_block_pointer",
        "makes a strided 1-D access a 2D block access of the wrong elements",
        (r"arith\.remui .*tensor<\d+xi", r"arith\.divui "),
        indices.strided_rows,
        repair_before=indices.HideFromBlockIO(),
    ),
    Fault(
        "address-run-ahead",
        "pipeline",
        "computes an address before an earlier iteration has written what it comes from",
        (_LOOP, _DOT, _WRITE_IN_LOOP),
        ordering.accesses_run_ahead,
    ),
    Fault(
        "hoisted-load",
        "pipeline",
        "moves a loop's load above a store that it may read",
        (_LOOP, _WRITE_IN_LOOP),
        ordering.loads_after_writes,
        struck=ordering.reordered,
        repair_after=ordering.RestoreAccessOrder(),
    ),
    Fault(
        "sunk-load",
        "reduce_variable_liveness",
        "loads a tile again in a loop, after a store that may have changed it",
        (_LOOP, _DOT, r"(?s)tt\.(?:descriptor_|store|atomic_).*scf\.yield"),
        ordering.loads_sunk_past_writes,
    ),
)
