"""A program to prebuild, which needs no torch. Run as a script, it launches those named after it.

Each launch is of a new JIT function, and so as if it were the first in a process.
"""

import sys

import triton
import triton.language as tl
from triton.language.extra import libdevice

from support.null_driver import Pointer


def hold(x, HEAD: tl.constexpr, TAIL: tl.constexpr):
    tl.static_assert(HEAD > 1)
    head, tail = tl.arange(0, HEAD), HEAD + tl.arange(0, TAIL)
    first, second = tl.load(x + head), tl.load(x + tail)
    tl.debug_barrier()
    tl.store(x + head, first + 1)
    tl.store(x + tail, second + 1)


@triton.jit
def _larger(left, right):
    return tl.maximum(left, right)


def product(a, b, c, depth):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    total = tl.full((16, 16), 0, tl.float32)
    for step in range(depth):
        total = tl.dot(tl.load(a + step * 256 + at), tl.load(b + step * 256 + at), total)
    tl.store(c + at, total / tl.reduce(total, 1, _larger)[:, None], mask=at < depth)


class Size(int):
    """Only the front end can tell what an instance of the program's own class does."""


def sized(x, SIZE: tl.constexpr):
    tl.store(x + tl.arange(0, SIZE), 1.0)


def squash(x):
    at = x + tl.arange(0, 32)
    tl.store(at, libdevice.tanh(tl.load(at)))


def _launch(function, *arguments, **options):
    return triton.jit(function)[(1,)](*arguments, **options)


def clean(**options):
    return _launch(hold, Pointer(), 64, 64, **options)


def spilling(**options):
    return _launch(hold, Pointer(), 2048, 64, num_warps=1, **options)


def dot(**options):
    return _launch(product, Pointer("float16"), Pointer("float16"), Pointer(), 3, **options)


def opaque(size=32, **options):
    return _launch(sized, Pointer(), Size(size), **options)


def tabled(**options):
    """Its library function has a table of constants."""
    return _launch(squash, Pointer(), **options)


def unlisted(**options):
    """It is in no bundle of the tests."""
    return _launch(hold, Pointer(), 32, 32, **options)


def tuned(**options):
    """The first config fails its assertion. The second call compiles only the winner."""
    configs = [triton.Config({"HEAD": head}) for head in (1, 4, 8)]
    kernel = triton.autotune(configs, key=[])(triton.jit(hold))
    return [kernel[(1,)](Pointer(), TAIL=tail, **options) for tail in (2, 4)]


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
