"""Inductor's XPU kernels for the models in `_models.py`, in its first and last config for each.

Generating them patches Inductor, so it is done once, in a process of its own, and kept on disk.
"""

import ast
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from triton.compiler import ASTSource

from ._case import Case

_SCHEMA = 1
_AUTOTUNING = re.compile(
    r"^@triton_heuristics\..*?^(?=@triton\.jit)|^triton_helpers\.set_driver[^\n]*", re.M | re.S
)


def generate(folder):
    import torch
    from torch._inductor.compile_fx import compile_fx
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    from corpus._models import workloads

    torch._functorch.config.force_non_lazy_backward_lowering = True
    entries = {}

    def record(autotuner, *_, **__):
        source = _AUTOTUNING.sub("", Path(autotuner.filename).read_text())
        for config in (autotuner.configs[0], autotuner.configs[-1]):
            meta = autotuner._create_compile_meta(config)
            arguments = repr((meta["signature"], meta["constants"], meta["configs"][0]))
            options = {"num_warps": config.num_warps, "num_stages": config.num_stages}
            body = source.replace(autotuner.fn.__name__, "")
            name = f"{workload}-{len(entries)}"
            entries.setdefault(
                (body, arguments, config.num_warps),
                [name, source, autotuner.fn.__name__, arguments, options],
            )

    def compile_only(graph, inputs):
        compile_fx(graph, inputs)
        return lambda *_: [torch.zeros(())]

    CachingAutotuner.precompile = record
    for workload, make, inputs, trains in workloads():
        print(f"generating {workload}", file=sys.stderr)
        with torch.device("meta"):
            model = make().bfloat16()
        model = model.to_empty(device="xpu").train(trains)
        with torch.set_grad_enabled(trains):
            torch.compile(model, backend=compile_only, fullgraph=True, dynamic=False)(*inputs)
    Path(folder, "index.json").write_text(json.dumps([*entries.values()]))


def cases(cache):
    folder = Path(cache).resolve() / f"inductor-{_SCHEMA}"
    if not (folder / "index.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as cold:
            # The report is only what shows Inductor a GPU that is not there.
            report = [Path(sys.executable).with_name("triton-grf"), "report", "--device", "bmg"]
            done = subprocess.run(
                [*report, "--no-execute", "-m", __name__, "--", folder],
                cwd=Path(__file__).parents[1],
                env={**os.environ, "TORCHINDUCTOR_CACHE_DIR": cold},
                capture_output=True,
                text=True,
            )
        if not (folder / "index.json").exists():
            raise RuntimeError(f"Inductor's kernels could not be generated:\n{done.stderr}")
    for name, source, function, arguments, options in json.loads(
        (folder / "index.json").read_text()
    ):
        path = folder / f"{name}.py"
        path.write_text(source)
        spec = importlib.util.spec_from_file_location(name, path)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        kernel = ASTSource(getattr(module, function), *ast.literal_eval(arguments))
        yield Case("inductor", name, kernel, {**options, "debug": True, "sanitize_overflow": False})


if __name__ == "__main__":
    generate(sys.argv[1])
