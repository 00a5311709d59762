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


def _rewrite(op: Op, code: str) -> None:
    """Give an op with no regions other text after its name."""
    head, _, tail = op.text[0].rpartition(op.code)
    op.code, op.text[0] = code, head + code + tail


def add_attributes(op: Op, attributes: Sequence[str]) -> None:
    """For an op of the form `OPERANDS {ATTRIBUTES} : TYPE`, which may have no attributes yet."""
    code = op.code if " {" in op.code else op.code.replace(" : ", " {} : ", 1)
    _rewrite(op, code.replace(" {", " {" + ", ".join(attributes) + ", ", 1).replace(", }", "}"))


def hide_pointers(module: Module, op: Op, name: str) -> None:
    """Cast an access's pointers to their own type. Triton's patterns do not see through that."""
    old = op.operands[0]
    new = op.operands[0] = Value(name, old.type)
    cast = new_op("tt.bitcast", f" {old.name} : {old.type} -> {old.type}{op.location}", new)
    _rewrite(op, re.sub(rf"{re.escape(old.name)}(?![\w$.#-])", name, op.code))
    replace_ops(module.top(), lambda each: [cast, each] if each is op else [each])


def set_location(op: Op, location: str) -> None:
    """`location` is what goes inside `loc(...)`."""
    line = op.text[-1].rstrip("\r\n")
    new = f" loc({location})"
    op.text[-1] = line.removesuffix(op.location) + new + op.text[-1][len(line) :]
    op.location = new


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
