"""Prints, as JSON, what each way of compiling one kernel gives on `cuda` or `hip`.

With the policy variable set, the plugin is on and every way also passes the options.
"""

import hashlib
import json
import sys

import triton
import triton.language as tl

from support import null_driver

BACKEND = sys.argv[1]
HAS_PLUGIN = "triton_grf" in sys.modules
OPTIONS = [{"large_grf": True}, {"large_grf": "fit:1k"}, {"grf_mode": "large"}, {"grf_mode": "256"}]


def double(x, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    tl.store(x + offsets, tl.load(x + offsets) * 2)


def launched(options):
    return triton.jit(double)[(1,)](null_driver.Pointer(), BLOCK=128, **options)


def tuned(options):
    configs = [triton.Config({"BLOCK": block, **options}) for block in (128, 256)]
    return triton.autotune(configs, key=[])(triton.jit(double))[(1,)](null_driver.Pointer())


def compiled(options):
    signature = {"x": "*fp32", "BLOCK": "constexpr"}
    source = triton.compiler.ASTSource(triton.jit(double), signature, {"BLOCK": 128})
    return triton.compile(source, options=options)


def summary(kernel):
    binary = hashlib.sha256(kernel.kernel).hexdigest()
    return {"binary": binary, "key": kernel.hash, "metadata": kernel.metadata._fields}


def calls_in_a_cached_launch():
    launch, calls = triton.jit(double)[(1,)], []
    pointer = null_driver.Pointer()
    launch(pointer, BLOCK=128)
    sys.setprofile(lambda frame, event, argument: calls.append((event, frame.f_code.co_name)))
    launch(pointer, BLOCK=128)
    sys.setprofile(None)
    return calls


null_driver.activate(BACKEND)
results = {
    way.__name__: [summary(way(options if HAS_PLUGIN else {})) for options in OPTIONS]
    for way in (launched, tuned, compiled)
}
print(json.dumps({"plugin": HAS_PLUGIN, "calls": calls_in_a_cached_launch(), **results}))
