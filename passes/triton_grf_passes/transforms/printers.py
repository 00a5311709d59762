"""The `print-...` passes. Each writes the result of one analysis into the IR, as comments."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..analysis import summary
from ..analysis.atomics import ordering_atomics
from ..analysis.checked import unchecked_names
from ..analysis.dataflow import Dataflow
from ..analysis.redundant_loads import redundant_warp_masks
from ..analysis.rounding import buffer_uses
from ..analysis.source_ops import source_lines
from ..analysis.strides import Strides
from ..analysis.warp_dependence import warp_dependence
from ..analysis.workload import WorkloadCounter
from ..ir.edit import add_comment
from ..ir.effects import ATOMICS, LOADS, STORES
from ..ir.model import Module, Op
from ..ir.passes import Pass
from ..miscompiles.faults import FAULTS
from ..miscompiles.lowering import LOWERING_FAULTS

PRINTERS: list[type[Pass]] = []
_Comments = Iterator[tuple[Op, str]]


def _printer(describe: Callable[[Module], _Comments]) -> None:
    """Register a pass that is named after `describe`, and has its docstring as help."""

    class Printer(Pass):
        __doc__ = describe.__doc__
        name = describe.__name__.replace("_", "-")
        rewrites = False

        def run(self, module: Module) -> None:
            comments: dict[Op, list[str]] = {}
            for op, comment in describe(module):
                comments.setdefault(op, []).append(comment)
            for op, lines in comments.items():
                add_comment(op, "\n  // ".join(lines))

    PRINTERS.append(Printer)


def _accesses(module: Module) -> list[Op]:
    return [op for op in module.walk() if op.name in LOADS | STORES | ATOMICS]


@_printer
def print_pointer_origins(module: Module) -> _Comments:
    """Note the arguments that each memory access may point into."""
    flow = Dataflow(module)
    for op in _accesses(module):
        yield op, "into " + ", ".join(buffer.name for buffer in flow.buffers(op.operands[0]))


@_printer
def print_strides(module: Module) -> _Comments:
    """Note the distance between each memory access's neighbouring elements, along each axis."""
    strides = Strides(module)
    for op in _accesses(module):
        yield op, f"strides {list(strides.of(op.operands[0]))}"


@_printer
def print_source_lines(module: Module) -> _Comments:
    """Note the accesses, dots, divisions and reductions that each source line asks for."""
    for (_, number), line in source_lines(module, module).items():
        facts = (f"{name}={value}" for name, value in vars(line).items() if value)
        yield module.kernel(), f"line {number}: {', '.join(facts)}"


@_printer
def print_workload(module: Module) -> _Comments:
    """Note each loop's iterations and a program's bytes, for 128 programs and integers of 4,096."""
    counter = WorkloadCounter(module)
    arguments = next(module.kernel().blocks()).arguments
    work = counter.count(
        [None if each.type.is_address else 4096 for each in arguments], (128, 1, 1)
    )
    yield (
        module.kernel(),
        f"{work.programs:g} of 128 programs work, each on {work.access_bytes:g} B",
    )
    for loop, counted in zip(counter.loops, work.loops, strict=True):
        yield loop, f"{counted.iterations:g} iterations"


@_printer
def print_rounding(module: Module) -> _Comments:
    """Note whether each buffer is read, and how the values that are stored in it were rounded."""
    for buffer, use in zip(Dataflow(module).pointer_arguments, buffer_uses(module), strict=True):
        facts = ["read"] * use.is_read + sorted(use.rounded_to) + ["quantised"] * use.is_quantised
        yield module.kernel(), f"{buffer.name}: {', '.join(facts) or 'exact'}"


@_printer
def print_warp_dependence(module: Module) -> _Comments:
    """Note why the kernel may give other results at another warp count."""
    found = warp_dependence(module)
    yield module.kernel(), f"{found.kind}: {found.reason}" if found else "any warp count will do"


@_printer
def print_ordering_atomics(module: Module) -> _Comments:
    """Note whether a program may rely on the order that each atomic's acquire gives it."""
    for op, orders in ordering_atomics(module).items():
        yield op, "orders" if orders else "gives no order"


@_printer
def print_redundant_loads(module: Module) -> _Comments:
    """Note the bits of a warp's index that mean that it ignores what a load gives it."""
    for op, mask in redundant_warp_masks(module).items():
        yield op, f"redundant warp mask {mask:#b}"


@_printer
def print_summary(module: Module) -> _Comments:
    """Note the prefetch counts, the largest dot, and what the estimate was never checked on."""
    facts = [summary.prefetch_counts, summary.has_branch_with_tensor_result]
    for fact in (*facts, summary.most_multiplications_in_a_dot, unchecked_names):
        yield module.kernel(), f"{fact.__name__}: {fact(module)}"


@_printer
def print_miscompile_risks(module: Module) -> _Comments:
    """Note the ops at which one of Triton's known faults may strike."""
    for fault in (each for each in FAULTS if each.may_strike(str(module))):
        for op in fault.at_risk(module):
            yield op, f"risk of {fault.name}"
    for each in LOWERING_FAULTS:
        yield from ((op, f"risk of {each.name}") for op in each.at_risk(module))
