"""Stand-ins for edits of a kernel's source, to try what code those would give.

The result compiles as the edited kernel would, but does not compute the same.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..analysis.dataflow import Dataflow
from ..analysis.source_ops import DIVISIONS, dots_by_load, enclosing_loops, is_half_atomic
from ..analysis.strides import Strides
from ..ir.edit import new_op, replace_ops
from ..ir.model import Module, Op, Value
from ..ir.passes import Pass
from ..ir.types import Type

# Stands for any extent and row stride that a 2D block load can take.
_SOME_SIZE = 4096


def _op(result: str, name: str, code: str, like: Op) -> Op:
    return new_op(name, f" {code}{like.location}", Value(result))


def _tile_load(syntax: str, own: str, base: str, element: str, shape: str) -> list[tuple[str, ...]]:
    """The ops that load a tile at `own.column`. Their results' names start with `own`."""
    tile, strides = f"tensor<{shape}x{element}>", f"[{own}.size, {own}.one]"
    offsets = f"[{own}.row, {own}.column]"
    if syntax == "block-pointer":
        made = f"{base}, [{own}.size, {own}.size], {strides}, {offsets}"
        checked = f"{own}.tiles {{boundaryCheck = array<i32: 0, 1>}} : !tt.ptr<{tile}>"
        return [
            ("tiles", "tt.make_tensor_ptr", f"{made} {{order = array<i32: 1, 0>}} : <{tile}>"),
            ("tile", "tt.load", checked),
        ]
    block = tile if syntax == "tensor-descriptor" else f"{shape}x{element}"
    made = f"{base}, [{own}.extent, {own}.extent], {strides} : <{element}>, <{block}>"
    return [
        ("tiles", "tt.make_tensor_descriptor", made),
        ("tile", "tt.descriptor_load", f"{own}.tiles{offsets} : !tt.tensordesc<{block}> -> {tile}"),
    ]


@dataclass(frozen=True)
class LoadTilesAsBlocks(Pass):
    """Load each evenly spaced tile that a dot takes through a 2D descriptor of its own."""

    name = "load-tiles-as-blocks"
    # "descriptor" in today's releases, "tensor-descriptor" in earlier ones, or "block-pointer".
    syntax: str = "descriptor"

    def run(self, module: Module) -> None:
        flow, strides, loops = Dataflow(module), Strides(module), enclosing_loops(module)
        replacements: dict[Op, list[Op]] = {}
        for number, load in enumerate(filter(None, dots_by_load(module, flow))):
            if not (load.name.endswith("load") and load.results[0].type.shape):
                continue
            steps, last = strides.of(load.operands[0]), load
            if len(load.results[0].type.shape) > 2:
                last = next(
                    (op for op in flow.users[load.results[0]] if "reshape" in op.name), load
                )
            elif 1 not in steps:
                continue
            tile = last.results[0].type
            pointer = f"!tt.ptr<{tile.element}>"
            bases = [v.name for v in flow.buffers(load.operands[0]) if v.type.element == pointer]
            if len(tile.shape) == 2 and bases and not strides.is_gather(load.operands[0]):
                by_columns = len(steps) == 2 and steps[1] != 1
                own = f"%grf.block{number}"
                replacements[last] = self._ops(last, own, bases[0], loops.get(last), by_columns)
        replace_ops(module.top(), lambda op: replacements.get(op, [op]))

    def _ops(self, old: Op, own: str, base: str, loop: Op | None, by_columns: bool) -> list[Op]:
        tile = old.results[0].type
        shape = "x".join(map(str, tile.shape[:: -1 if by_columns else 1]))
        index = loop.regions[0][0].arguments[0] if loop and loop.name == "scf.for" else None
        moving = f"{own}.row : i32"
        if index and index.type.element == "i32":
            moving = f"{index.name} : i32"
        steps: list[tuple[str, ...]] = [
            ("extent", "arith.constant", f"{_SOME_SIZE} : i32"),
            ("size", "arith.constant", f"{_SOME_SIZE} : i64"),
            ("one", "arith.constant", "1 : i64"),
            ("step", "arith.constant", "64 : i32"),
            ("program", "tt.get_program_id", "x : i32"),
            ("row", "arith.muli", f"{own}.step, {own}.program : i32"),
            ("column", "arith.muli", f"{own}.step, {moving}"),
            *_tile_load(self.syntax, own, base, tile.element, shape),
        ]
        ops = [_op(f"{own}.{result}", name, code, old) for result, name, code in steps]
        if not by_columns:
            _, name, code = steps[-1]
            return [*ops[:-1], _op(old.results[0].name, name, code, old)]
        code = f"{own}.tile {{order = array<i32: 1, 0>}} : tensor<{shape}x{tile.element}> -> {tile}"
        return [*ops, _op(old.results[0].name, "tt.trans", code, old)]


class WidenAtomics(Pass):
    """Make each atomic on 16-bit floats one on fp32, as if its buffer were of that type."""

    name = "widen-atomics"

    def run(self, module: Module) -> None:
        def widened(op: Op) -> list[Op]:
            if not is_half_atomic(op):
                return [op]
            (pointer, value, *mask), own = op.operands, f"%grf.wide{op.line}"
            pointers = str(Type("!tt.ptr<f32>", value.type.shape))
            values = str(Type("f32", value.type.shape))
            operands = ", ".join([f"{own}.at", f"{own}.by", *(each.name for each in mask)])
            types = ", ".join([pointers, values, *(str(each.type) for each in mask)])
            keywords = op.code.partition("%")[0].lstrip()
            return [
                _op(
                    f"{own}.at", "tt.bitcast", f"{pointer.name} : {pointer.type} -> {pointers}", op
                ),
                _op(f"{own}.by", "arith.extf", f"{value.name} : {value.type} to {values}", op),
                _op(own, op.name, f"{keywords}{operands} : ({types}) -> {values}", op),
                _op(op.results[0].name, "arith.truncf", f"{own} : {values} to {value.type}", op),
            ]

        replace_ops(module.top(), widened)


class NarrowDivisions(Pass):
    """Make each 64-bit division and remainder a 32-bit one, as if its values were known to fit."""

    name = "narrow-divisions"

    def run(self, module: Module) -> None:
        def narrowed(op: Op) -> list[Op]:
            if op.name not in DIVISIONS or (wide := op.results[0].type).element != "i64":
                return [op]
            own, narrow = f"%grf.narrow{op.line}", Type("i32", wide.shape)
            casts = (
                _op(f"{own}.{side}", "arith.trunci", f"{value.name} : {wide} to {narrow}", op)
                for side, value in zip("ab", op.operands, strict=True)
            )
            return [
                *casts,
                _op(own, op.name, f"{own}.a, {own}.b : {narrow}", op),
                _op(op.results[0].name, "arith.extsi", f"{own} : {narrow} to {wide}", op),
            ]

        replace_ops(module.top(), narrowed)
