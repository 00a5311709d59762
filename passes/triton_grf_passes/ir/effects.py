"""What the passes need to know of each op. An op that is not listed may do anything."""

from __future__ import annotations

from .model import Op, Value

# These rename or repeat the registers of their operand, and compute nothing.
VIEWS = frozenset(
    "tt.splat tt.broadcast tt.expand_dims tt.trans tt.reshape tt.bitcast arith.bitcast".split()
)
# These join or separate registers that a lane already holds.
REGROUPINGS = frozenset("tt.join tt.split tt.cat".split())
_ELEMENTWISE = frozenset(
    """tt.addptr tt.advance tt.make_tensor_ptr tt.make_range tt.int_to_ptr tt.ptr_to_int
    tt.fp_to_fp tt.clampf tt.precise_sqrt tt.precise_divf tt.mulhiui tt.get_program_id
    tt.get_num_programs tt.unsplat ub.poison""".split()
)
LOADS = frozenset(
    """tt.load tt.descriptor_load tt.experimental_descriptor_load ttig.2d_block_load
    ttig.2d_block_load_from_ptr""".split()
)
STORES = frozenset("tt.store tt.descriptor_store tt.experimental_descriptor_store".split())
ATOMICS = frozenset("tt.atomic_rmw tt.atomic_cas".split())
DOTS = ("tt.dot", "tt.dot_scaled")
COMBINERS = ("tt.reduce", "tt.scan")
# How many of an op's first operands decide where control goes.
_CONDITION_COUNTS = {"scf.for": 3, "scf.if": 1, "scf.condition": 1, "cf.cond_br": 1}
BARRIERS = frozenset("gpu.barrier ttg.barrier".split())
# The result of each is the same however many warps share the work, up to rounding.
_WARP_COUNT_INDEPENDENT = (VIEWS | REGROUPINGS | LOADS | STORES | ATOMICS | BARRIERS).union(
    """module builtin.module tt.func tt.call tt.return tt.dot
    tt.dot_scaled tt.reduce tt.reduce.return tt.scan tt.scan.return tt.gather tt.histogram
    tt.assert tt.make_tensor_descriptor scf.for scf.while scf.if scf.yield scf.condition cf.br
    cf.cond_br llvm.intr.assume""".split()
)
_LAYOUT_OPS = frozenset(
    """ttg.convert_layout ttg.local_alloc ttg.local_load ttg.local_store ttg.local_dealloc
    ttg.memdesc_trans ttg.memdesc_subview ttg.memdesc_index triton_intel_gpu.prefetch ttig.prefetch
    ttig.descriptor_prefetch ttig.extract_desc""".split()
)
_MATH_LIBRARIES = ('symbol = "__imf_', 'symbol = "__nv_', 'symbol = "__ocml_')


def is_elementwise(op: Op) -> bool:
    """True if each result element comes from the matching operand elements, with no effect."""
    if op.name == "tt.extern_elementwise":
        return "pure = true" in op.code and any(prefix in op.code for prefix in _MATH_LIBRARIES)
    return op.name.startswith(("arith.", "math.")) or op.name in _ELEMENTWISE


def is_warp_count_independent(op: Op) -> bool:
    return op.name in _WARP_COUNT_INDEPENDENT or is_elementwise(op)


def has_known_effects(op: Op) -> bool:
    """True if the op's name and operands show all that it does to registers and to memory."""
    return op.name in _LAYOUT_OPS or (op.name != "tt.call" and is_warp_count_independent(op))


def may_write(op: Op) -> bool:
    """True if `op` itself, apart from the ops in its regions, may write global memory."""
    return op.name in STORES or op.name in ATOMICS or not has_known_effects(op)


def branch_conditions(op: Op) -> list[Value]:
    """The operands that decide where control goes, such as a loop's bounds."""
    return op.operands[: _CONDITION_COUNTS.get(op.name, 0)]
