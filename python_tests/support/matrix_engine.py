"""Executes a kernel's own DPAS code on the CPU device, so that its layouts can be checked.

`triton-grf run` compiles dots again without DPAS. Here the GPU's LLVM IR stays, and the DPAS and
2D block functions that it declares get bodies, for sub-groups of 16.
"""

import contextlib
import re
from unittest import mock

from support.cpu_device import executing
from triton_grf._cpu import launch as cpu_launch
from triton_grf._cpu import lowering as cpu_compile
from triton_grf._cpu.subgroups import _BARRIER, _NEEDED, _PARAMETER_TYPE

_LANES = 16
_ROWS = 8
_ROW_BYTES = 32
_DECLARATION = re.compile(
    r"^declare .*?spir_func (.+?) @(_Z\d+intel_sub_group_(?:2d_block_|\w+_matrix_mad_)\w+)"
    r"\((.*)\)[^()\n]*$",
    re.MULTILINE,
)
_BLOCK = re.compile(r"2d_block_([a-z_]+)_(\d+)b_(\d+)r(\d+)x(\d+)c\w*?(?:P([htj]))?$")
_UNIT_BYTES = {"h": 1, "t": 2, "j": 4}
# An operand's element as it is stored, and the steps that widen a vector `{v}` of them to `{w}`.
_WIDENINGS = {
    "f16": ("half", 16, ["{w} = fpext <16 x half> {v} to <16 x float>"]),
    "bf16": (
        "i16",
        16,
        [
            "{w}.low = zext <16 x i16> {v} to <16 x i32>",
            "{w}.high = shl <16 x i32> {w}.low, splat (i32 16)",
            "{w} = bitcast <16 x i32> {w}.high to <16 x float>",
        ],
    ),
    "tf32": ("i32", 8, ["{w} = bitcast <8 x i32> {v} to <8 x float>"]),
    "i8": ("i8", 32, ["{w} = sext <32 x i8> {v} to <32 x i32>"]),
}


def _multiply(kind, a_type, b_type, c_type):
    """A's 8 rows lie across the lanes in order. Each lane has one column of B and of C."""
    stored, depth, widening = _WIDENINGS[kind]
    number, float_mark = ("i32", "") if kind == "i8" else ("float", "f")
    count, unit = re.fullmatch(r"<(\d+) x (\w+)>", a_type).groups()
    narrow, wide = f"<{depth} x {stored}>", f"<{depth} x {number}>"
    yield "%first = sub i32 %item, %lane"
    yield "%tile = getelementptr <4 x i32>, ptr addrspace(3) @tiles, i32 %first"
    for part in range(int(count)):
        yield f"%a{part} = extractelement {a_type} %p0, i32 {part}"
        yield f"%i{part} = add i32 %lane, {part * _LANES}"
        yield f"%at{part} = getelementptr {unit}, ptr addrspace(3) %tile, i32 %i{part}"
        yield f"store {unit} %a{part}, ptr addrspace(3) %at{part}"
    yield _BARRIER
    yield f"%b = bitcast {b_type} %p1 to {narrow}"
    yield from (step.format(v="%b", w="%column") for step in widening)
    result = "%p2"
    for row in range(_ROWS):
        r = f"%row{row}"
        yield f"{r}.at = getelementptr i8, ptr addrspace(3) %tile, i32 {row * _ROW_BYTES}"
        yield f"{r}.raw = load {narrow}, ptr addrspace(3) {r}.at, align 4"
        yield from (step.format(v=f"{r}.raw", w=r) for step in widening)
        yield f"{r}.products = {float_mark}mul {wide} {r}, %column"
        yield f"{r}.sum0 = extractelement {c_type} %p2, i32 {row}"
        for k in range(depth):
            yield f"{r}.term{k} = extractelement {wide} {r}.products, i32 {k}"
            yield f"{r}.sum{k + 1} = {float_mark}add {number} {r}.sum{k}, {r}.term{k}"
        yield f"{r}.c = insertelement {c_type} {result}, {number} {r}.sum{depth}, i32 {row}"
        result = f"{r}.c"
    yield _BARRIER
    yield f"ret {c_type} {result}"


def _block_access(action, bits, rows, columns, blocks, unit):
    """Registers take a block's elements in order, lane after lane. Outside the surface is zero."""
    size, kind = bits // 8, f"i{bits}"
    packed = _UNIT_BYTES[unit] // size
    yield "br label %next"
    yield "next:"
    yield "%e = phi i32 [ 0, %entry ], [ %after, %done ]"
    yield f"%part = urem i32 %e, {packed}"
    yield "%whole = sub i32 %e, %part"
    yield f"%skipped = mul i32 %whole, {_LANES}"
    yield f"%own = mul i32 %lane, {packed}"
    yield "%unit = add i32 %skipped, %own"
    yield "%flat = add i32 %unit, %part"
    yield f"%block = udiv i32 %flat, {rows * columns}"
    yield f"%inner = urem i32 %flat, {rows * columns}"
    # Each column gives this many rows before the next column's turn.
    run = {"read_transpose": rows, "read_transform": packed}.get(action, 1)
    yield f"%down = urem i32 %inner, {run}"
    yield f"%runs = udiv i32 %inner, {run}"
    yield f"%column = urem i32 %runs, {columns}"
    yield f"%band = udiv i32 %runs, {columns}"
    yield f"%top = mul i32 %band, {run}"
    yield "%row = add i32 %top, %down"
    yield f"%left = mul i32 %block, {columns}"
    yield "%across = add i32 %left, %column"
    yield "%x0 = extractelement <2 x i32> %p4, i32 0"
    yield "%y0 = extractelement <2 x i32> %p4, i32 1"
    yield "%x = add i32 %x0, %across"
    yield "%y = add i32 %y0, %row"
    yield f"%x.bytes = mul i32 %x, {size}"
    yield "%y.bytes = mul i32 %y, %p3"
    yield "%offset = add i32 %x.bytes, %y.bytes"
    yield "%memory = getelementptr i8, ptr addrspace(1) %p0, i32 %offset"
    yield f"%register = getelementptr {kind}, ptr %p5, i32 %e"
    yield "%x.inside = icmp ult i32 %x.bytes, %p1"
    yield "%y.inside = icmp ult i32 %y, %p2"
    yield "%inside = and i1 %x.inside, %y.inside"
    source, target = "ptr addrspace(1) %memory", "ptr %register"
    if action == "write":
        source, target = target, source
    else:
        yield f"store {kind} 0, {target}"
    yield "br i1 %inside, label %copy, label %done"
    yield "copy:"
    yield f"%value = load {kind}, {source}"
    yield f"store {kind} %value, {target}"
    yield "br label %done"
    yield "done:"
    yield "%after = add i32 %e, 1"
    yield f"%more = icmp ult i32 %after, {rows * columns * blocks // _LANES}"
    yield "br i1 %more, label %next, label %end"
    yield "end:"
    yield "ret void"


def _body(symbol, parameters):
    block = _BLOCK.search(symbol)
    if block is None:
        return _multiply(re.search(r"sub_group_(\w+?)_", symbol)[1], *parameters)
    action, *sizes, unit = block.groups()
    return ["ret void"] if action == "prefetch" else _block_access(action, *map(int, sizes), unit)


def _with_bodies(llir, work_items):
    additions = [f"@tiles = internal addrspace(3) global [{work_items} x <4 x i32>] undef"]
    additions += [line for symbol, line in _NEEDED.items() if f"@{symbol}(" not in llir]
    for number, declared in enumerate(_DECLARATION.finditer(llir)):
        result, symbol, parameters = declared[1], declared[2], _PARAMETER_TYPE.findall(declared[3])
        llir = llir.replace(declared[0], "").replace(f"@{symbol}(", f"@modelled{number}(")
        signature = ", ".join(f"{kind} %p{index}" for index, kind in enumerate(parameters))
        additions += [
            f"define internal spir_func {result} @modelled{number}({signature}) convergent {{",
            "entry:",
            "%id = call spir_func i64 @_Z12get_local_idj(i32 0)",
            "%item = trunc i64 %id to i32",
            f"%lane = and i32 %item, {_LANES - 1}",
            *_body(symbol, parameters),
            "}",
        ]
    return "\n".join([llir, *additions, ""])


def _gpu_code(kernel, optimize):
    metadata = kernel.metadata._asdict()
    assert metadata["threads_per_warp"] == _LANES and "_matrix_mad_" in kernel.asm["llir"]
    llir = _with_bodies(kernel.asm["llir"], metadata["num_warps"] * _LANES)
    return cpu_compile._code(llir, metadata, optimize)


@contextlib.contextmanager
def executing_dpas():
    """As `executing`. Use an empty cache: CPU builds are kept by the GPU's LLVM IR."""
    with executing() as driver, mock.patch.object(cpu_launch, "code_for", _gpu_code):
        yield driver
