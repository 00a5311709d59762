"""The edits that passes make. Each keeps an object's fields and its printed text in step."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from .layouts import Layout
from .model import Module, Op, Value

_WARPS_ATTRIBUTE = '"ttg.num-warps"'


def new_op(name: str, code: str = "", result: Value | None = None) -> Op:
    """An op with no operands. `code` is what follows its name."""
    text = f"    {result.name} = {name}{code}\n" if result else f"    {name}{code}\n"
    return Op(name, [result] if result else [], [], [text], code, "", 1)


def new_barrier() -> Op:
    """Every release of Intel's backend lowers `gpu.barrier`, and its own `ttg.barrier` to it."""
    return new_op("gpu.barrier")


def rebuilt(op: Op, name: str, syntax: str) -> Op:
    """Another op with the operands, result and location of `op`. `syntax` follows the operands."""
    code = f" {', '.join(operand.name for operand in op.operands)}{syntax}"
    text = f"    {op.results[0].name} = {name}{code}{op.location}\n"
    return Op(name, op.results, op.operands, [text], code, op.location, op.line)


def replace_ops(root: Op, replacement: Callable[[Op], Sequence[Op]]) -> None:
    """Replace each op inside `root` by the ops that `replacement` returns for it."""
    for block in [block for op in root.walk() for block in op.blocks()]:
        block.ops = [new for op in block.ops for new in replacement(op)]


def replace_argument(function: Op, old: Value, new: Value, attributes: str = "") -> None:
    """Declare `new` in place of `old`, whose uses stay as they are."""
    arguments = function.regions[0][0].arguments
    arguments[arguments.index(old)] = new
    declarations = f"{old.name}: {old.type}", f"{new.name}: {new.type}{attributes}"
    function.code = function.code.replace(*declarations)
    function.text[0] = function.text[0].replace(*declarations)


def set_layout(module: Module, alias: str, layout: Layout) -> None:
    text = module.top().text
    text[0] = text[0].replace(f"{alias} = {module.aliases[alias]}", f"{alias} = {layout}")
    module.aliases[alias] = str(layout)


def set_module_attribute(module: Module, name: str, value: str | int) -> None:
    """The module must have a warp count, before which the attribute goes."""
    top = module.top()
    written = f'"{value}"' if isinstance(value, str) else f"{value} : i64"
    earlier = re.compile(rf'"?{re.escape(name)}"? = (?:"\w*"|\d+ : i64), ')
    piece = max(index for index, text in enumerate(top.text) if "ttg.num-warps" in text)
    before, anchor, after = earlier.sub("", top.text[piece]).rpartition(_WARPS_ATTRIBUTE)
    top.text[piece] = f'{before}"{name}" = {written}, {anchor}{after}'


def add_comment(op: Op, comment: str, piece: int = 0) -> None:
    """Append `comment` to that piece of the op's text."""
    text = op.text[piece]
    line = text.rstrip("\r\n")
    op.text[piece] = f"{line}  // {comment}{text[len(line) :]}"
