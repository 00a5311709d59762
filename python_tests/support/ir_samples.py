"""Kernels that between them use most of Triton's ops, and the IR that Triton makes of them."""

import functools
import inspect

import triton
import triton.language as tl
from triton._C.libtriton import ir
from triton.compiler import ASTSource, make_backend

from triton_grf_passes import parse
from triton_grf_passes.ir.types import parse_type


@triton.jit
def weighted_norm(x_ptr, w_ptr, y_ptr, n, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    w = tl.load(w_ptr + col, col < n, 0.0)
    x = tl.load(x_ptr + tl.program_id(0) * n + col, col < n, -float("inf"))
    x = tl.exp(x - tl.max(x))
    tl.store(y_ptr + tl.program_id(0) * n + col, x / tl.sum(x) * w, col < n)


@triton.jit
def control_flow(x_ptr, w_ptr, y_ptr, n, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + col)
    if n < 0:
        return
    # Reads what the loop overwrites, so it must not sink below the loop.
    before = tl.load(y_ptr + col)
    total = tl.zeros([BLOCK], tl.float32)
    for step in range(3):
        total += tl.load(w_ptr + col) * step
        tl.store(y_ptr + col, total)
    if n % 2 == 0:
        x = tl.cumsum(x)
    else:
        x -= tl.argmax(total, 0)
    while n > 1:
        x *= 0.5
        n //= 4
    tl.store(y_ptr + col, x + total + before)


@triton.jit
def shuffles(x_ptr, w_ptr, y_ptr, n, BLOCK: tl.constexpr):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    x = tl.load(x_ptr + at)
    even, odd = tl.split(tl.reshape(tl.join(x, tl.trans(x)), [32, 8, 2]))
    y = tl.where(even > 0, even, odd.to(tl.int32, bitcast=True) % 3)
    tl.atomic_add(y_ptr + tl.arange(0, 32), tl.sum(y, 1))


@triton.jit
def product(x_ptr, w_ptr, y_ptr, n, BLOCK: tl.constexpr):
    at = tl.arange(0, 32)[:, None] * n + tl.arange(0, 32)[None, :]
    total = tl.zeros([32, 32], tl.float32)
    for start in range(0, n, 32):
        a = tl.load(x_ptr + start + at).to(tl.float16)
        total = tl.dot(a, tl.load(w_ptr + start * n + at).to(tl.float16), total)
    tl.store(y_ptr + at, total)


@triton.jit
def lane_numbers(x_ptr, w_ptr, y_ptr, n, BLOCK: tl.constexpr):
    lane = tl.inline_asm_elementwise("mov.u32 $0, %laneid;", "=r", [], tl.int32, True, 1)
    tl.store(y_ptr + lane, 1.0)


@triton.jit
def any_order(x_ptr, w_ptr, y_ptr, n, BLOCK: tl.constexpr):
    x = tl.load(x_ptr + tl.arange(0, 16)[:, None] * n + tl.arange(0, 16)[None, :])
    tl.store(y_ptr + tl.arange(0, 256), tl.reshape(x, [256], can_reorder=True))


ORDINARY = (weighted_norm, control_flow, shuffles, product)
WARP_DEPENDENT = (lane_numbers, any_order)


def source(kernel, block=256):
    names = list(inspect.signature(kernel.fn).parameters)
    signature = dict(zip(names, ["*fp32"] * 3 + ["i32", "constexpr"], strict=True))
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(4)}
    return ASTSource(kernel, signature, {"BLOCK": block}, aligned)


def module_after(stage, kernel, target, block=256, num_warps=4):
    """Triton's live module after the stage "ttir" or "ttgir". No later stage is run."""
    backend = make_backend(target)
    options = backend.parse_options({"num_warps": num_warps})
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    lowering = (options, backend.get_codegen_implementation(options), backend.get_module_map())
    src, stages = source(kernel, block), {}
    if hasattr(src, "language"):
        backend.add_stages(stages, options, src.language)
        module = src.make_ir(target, *lowering, context)
    else:
        backend.add_stages(stages, options)
        module = src.make_ir(*lowering, context)
    for name in ("ttir", "ttgir")[: 1 + (stage == "ttgir")]:
        module = stages[name](module, {"target": target})
    module.context = context
    return module


def intel_target(device="bmg"):
    from triton_grf._compat.offline.target import target_for
    from triton_grf._core.devices import require_device

    target = target_for(require_device(device))
    target.arch["triton_grf_spirv_only"] = True
    return target


@functools.cache
def intel_text(stage, kernel, device="bmg", **sizes):
    return str(module_after(stage, kernel, intel_target(device), **sizes))


def rewritten(text, step):
    module = parse(text)
    step.run(module)
    return str(module)


def assert_model_matches(model, module):
    """The parsed ops, operand counts and result types are those of Triton's own module."""

    def plain(kind):
        # Triton spells layouts out where the text has aliases, so those cannot be compared.
        return kind.shape, kind.element_bits, bool(kind.layout)

    def visit(op):
        results = map(op.get_result, range(op.get_num_results()))
        types = [plain(parse_type(str(result.get_type()))) for result in results]
        theirs.append((op.get_name().removeprefix("builtin."), op.get_num_operands(), types))

    def children_first(op):
        for block in op.blocks():
            for child in block.ops:
                yield from children_first(child)
        types = [plain(result.type) for result in op.results]
        yield op.name.removeprefix("builtin."), len(op.operands), types

    def printed(ops):
        """MLIR prints neither an empty yield nor the type of `true`."""
        return [op for op in ops if op[:2] != ("scf.yield", 0) and op[0] != "arith.constant"]

    theirs = []
    module.walk(visit)
    assert printed(children_first(model.top())) == printed(theirs)
