"""Triton's optional passes, and the language for leaving them out: `[GLOB=]PASS,...`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from .errors import InputError
from .policy import without_quotes

# As `add_NAME` adds them, in the order in which they first run. No release has them all.
OPTIONAL_PASSES = tuple(
    """
    cse reassociate_dot_scale triton_licm licm remove_masks stride_versioning descriptor_versioning
    fuse_reshape fold_true_cmpi prepare_if_combining combine simplify_signed_arithmetic
    speculate_signed_div_rem reorder_broadcast loop_distribute loop_unroll coalesce
    widen_load_store_encoding remove_layout_conversions canonicalize_pointers accelerate_matmul
    stage_large_fma_dots_via_slm materialize_block_pointer fold_fp_to_fp optimize_dot_operands
    hoist_layout_conversions pipeline reduce_variable_liveness code_sinking loop_aware_cse
    fuse_nested_loops combine_tensor_select_and_if optimize_thread_locality prefetch
    annotate_cache_control reorder_instructions sccp optimize_reduction_locality
    """.split()
)
_INDISPENSABLE = """
    inliner rewrite_tensor_descriptor_to_pointer canonicalizer symbol_dce triton_annotate_module
    convert_to_ttgpuir reduce_data_duplication arith_emulate_unsupported_floats
    lower_to_2d_block_load decompose_unsupported_conversions scf_to_cf index_to_llvmir
    allocate_shared_memory allocate_global_scratch_memory to_llvmir gen_to_llvm rewrite_stack_ptr
    arith_to_llvmir di_scope
    """.split()
_PREFIX = re.compile(r"add|triton(?:intel)?(?:gpu)?")


def _letters(name: str) -> str:
    """What `remove_masks`, `add_remove_masks` and `TritonIntelRemoveMasks` have in common."""
    letters = re.sub(r"[-_]", "", name.lower())
    while prefix := _PREFIX.match(letters):
        letters = letters[prefix.end() :]
    return letters


def _pass_named(word: str) -> str:
    word = word.strip().strip("'\"")
    alike = [name for name in OPTIONAL_PASSES if _letters(name) == _letters(word)]
    if alike:
        return word.lower() if word.lower() in alike else alike[0]
    is_known = _letters(word) in map(_letters, _INDISPENSABLE)
    problem = "cannot be left out" if is_known else "is not a known pass"
    raise InputError(
        f"{word[:60]!r} {problem}; the valid ones, with commas between them, are "
        + ", ".join(sorted(OPTIONAL_PASSES))
    )


def in_order(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=OPTIONAL_PASSES.index)


@dataclass(frozen=True)
class SkipTable:
    """Pairs of a glob and a pass. A kernel loses the pass of every glob that matches its name."""

    rules: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        return ",".join(name if glob == "*" else f"{glob}={name}" for glob, name in self.rules)

    def for_kernel(self, kernel: str) -> set[str]:
        return {name for glob, name in self.rules if fnmatchcase(kernel, glob)}


def parse_skips(value: object) -> SkipTable:
    """Parse the variable's text, or the option, which may also be a list of entries."""
    is_list = isinstance(value, list | tuple | set | frozenset)
    text = ",".join(map(str, value)) if is_list else without_quotes(str(value or ""))  # type: ignore[call-overload]
    rules = set()
    for entry in filter(str.strip, text.split(",")):
        glob, equals, word = (part.strip() for part in entry.rpartition("="))
        if equals and (not glob or re.search(r"[=;\s'\"]", glob)):
            raise InputError(
                f"bad kernel glob in {entry.strip()[:60]!r}; write GLOB=PASS and put commas "
                "between entries, as in attn_*=pipeline,remove_masks"
            )
        rules.add((glob or "*", _pass_named(word)))
    return SkipTable(tuple(sorted(rules)))
