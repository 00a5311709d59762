"""Seeded kernels that mix a tile with small states, and what each means, op by op, in torch.

All arithmetic is on integers, so a result is right or wrong whatever order it is summed in.
"""

import random
import textwrap
from dataclasses import dataclass
from types import SimpleNamespace

import torch

_HEAD = """\
def kernel(x, y, s, t, out, n, R: tl.constexpr, C: tl.constexpr):
    r, c = tl.arange(0, R), tl.arange(0, C)
    at = r[:, None] * C + c[None, :]
    tile = tl.load(x + at)
    vec = c + 1
"""
_TAIL = """\
    tl.store(y + at, tile - tl.max(tile) + vec[None, :])
    tl.store(out + c, vec)
"""
# `{p}` and `{q}` are states, perhaps the same one, and `{k}` is a small number.
_STEPS = {
    "update": (
        "old = tl.load({p} + c); tl.store({q} + c, old + {k}); vec += old",
        "old = tl.load({p} + c); tl.store({q} + C - 1 - c, old + {k}); vec += old",
        "one = tl.load({p} + {k}); tl.store({q} + {k}, one + 1); tile += one",
        "few = tl.load({p} + r % C); tl.store({q} + c, vec); tile += few[:, None]",
    ),
    "state": (
        "tl.store({p} + c, vec); vec += tl.load({q} + c)",
        "tl.store({p} + c, vec); tile += tl.load({q} + r % C)[:, None]",
        "tl.store({p} + c, vec); tl.store({q} + c + {k}, -vec, c + {k} < C)",
        "tl.store({p} + {k}, tl.sum(vec)); vec += tl.load({q} + {k})",
    ),
    "atomic": (
        "tl.atomic_add({p} + c, vec)",
        "tl.atomic_add({p} + c, tl.sum(tile, 0)); vec += tl.load({q} + c)",
        "tl.atomic_max({p} + r % C, tl.max(tile, 1))",
        "tl.atomic_add(y + at, tile)",
        "tl.atomic_add({p} + at % C, tile)",
        "tile += tl.atomic_add({p} + {k}, 1)",
        "vec += tl.atomic_xchg({p}, tl.sum(vec))",
        "vec += tl.atomic_add({p} + c, {k})",
    ),
    "scan": (
        "vec = tl.cumsum(vec, 0)",
        "tile = tl.cumsum(tile, 0)",
        "tile += tl.cumsum(tl.sum(tile, 1), 0)[:, None]",
        "vec += tl.cumsum(tl.sum(tile, 0), 0)",
    ),
    "gather": (
        "vec += tl.gather(vec, (c * 5 + {k}) % C, 0)",
        "tile += tl.load({p} + (tile & (C - 1)))",
        "vec += tl.histogram(vec & (C - 1), C)",
    ),
    "tile": (
        "vec += tl.sum(tile, 0)",
        "tile += vec[None, :] * {k}",
        "tl.store(y + at, tile); tile += tl.load(x + at)",
        "tl.store(y + at, tile); vec += tl.load(x + c)",
        "tl.debug_barrier()",
    ),
    "dot": (
        "tile += tl.dot(_small(tile), _small(tl.load(x + c[:, None] % R * C + c))).to(tl.int32)",
        "tile += tl.dot(_small(r[:, None] + r * {k}), _small(tl.load(y + at))).to(tl.int32)",
    ),
}
_HELPER = "def _small(values):\n    return (values & 3).to(tl.float16)\n"
_NESTS = ("for _ in range(n):", "if n > 1:", "if tl.sum(vec) & 1 == 0:")
ROUNDS = 2


@dataclass(frozen=True)
class Draw:
    """`starts` are where the five pointers lie in one flat memory, some perhaps together."""

    body: str
    rows: int
    columns: int
    num_warps: int
    starts: tuple[int, ...]

    @property
    def source(self):
        head = "import triton\nimport triton.language as tl\n"
        return f"{head}@triton.jit\n{_HELPER}@triton.jit\n{self.body}"

    def memory(self):
        size, chance = self.starts[-1] + self.columns, torch.Generator().manual_seed(0)
        return torch.randint(0, 100, (size,), generator=chance, dtype=torch.int32)

    def expected(self):
        memory = self.memory()
        names = {"tl": _language(memory)}
        exec(_HELPER + self.body, names)
        names["kernel"](*self.starts, ROUNDS, self.rows, self.columns)
        return memory


def draw(seed, elements_per_warp):
    chance = random.Random(seed)
    has_dots = chance.random() < 0.2
    kinds = ["update", "update", "state", "atomic", "scan", "gather", "tile"]
    chosen = [*chance.choices(kinds, k=chance.randint(1, 3)), *["dot"] * has_dots]
    chosen += ["dot"] * (has_dots and chance.random() < 0.6)
    chance.shuffle(chosen)
    lines, depth = [], 1
    for kind in chosen:
        if depth == 1 and chance.random() < 0.3:
            lines.append(f"    {chance.choice(_NESTS)}")
            depth = 2
        p, q = chance.choices("st", k=2)
        # triton-xpu 3.3 cannot compile a histogram at the SIMD width of a dot.
        steps = [step for step in _STEPS[kind] if not (has_dots and "histogram" in step)]
        step = chance.choice(steps).format(p=p, q=q, k=chance.randint(1, 7))
        lines.append(textwrap.indent(step.replace("; ", "\n"), "    " * depth))
        depth = chance.randint(1, depth)
    # At the kernel's own count each lane has one element of a state, so most draws are sound.
    num_warps = chance.choice((1, 2))
    columns = (16 if has_dots else 32) * num_warps
    rows = max(elements_per_warp * num_warps // columns, 16 * has_dots)
    if has_dots and rows > 32:
        rows, columns = 32, rows * columns // 32
    size = rows * columns
    y = chance.choice((0, size))
    s = 2 * size
    t = chance.choice((s, s + columns))
    body = "\n".join([_HEAD.rstrip(), *lines, _TAIL])
    return Draw(body, rows, columns, num_warps, (0, y, s, t, s + 2 * columns))


def _language(memory):
    """`triton.language` for one program, whose pointers are indices into `memory`."""

    def flat(*values):
        return (each.flatten() for each in torch.broadcast_tensors(*map(torch.as_tensor, values)))

    def store(at, values, mask=True):
        at, values, mask = flat(at, values, mask)
        memory[at[mask]] = values[mask].int()

    def atomic(how):
        def update(at, values):
            old = memory[at].clone()
            at, values = flat(at, values)
            memory.scatter_reduce_(0, at.long(), values.int(), how or "sum", include_self=bool(how))
            return old

        return update

    return SimpleNamespace(
        constexpr=int,
        int32=torch.int32,
        float16=torch.float32,
        arange=lambda start, end: torch.arange(start, end, dtype=torch.int32),
        load=lambda at: memory[at].clone(),
        store=store,
        atomic_add=atomic("sum"),
        atomic_max=atomic("amax"),
        atomic_xchg=atomic(None),
        sum=lambda values, axis=None: values.sum(axis).int(),
        max=lambda values, axis=(): values.amax(axis),
        cumsum=lambda values, axis: values.cumsum(axis).int(),
        gather=lambda values, index, axis: values.gather(axis, index.long()),
        histogram=lambda values, bins: values.bincount(minlength=bins).int(),
        dot=torch.matmul,
        debug_barrier=lambda: None,
    )
