"""`run --check` on a miscompiled program, and the script that it writes."""

import json
import re
import textwrap

from support.processes import output, triton_grf

HELPERS = """
    import triton
    import triton.language as tl

    GROUP = tl.constexpr(4)

    @triton.jit
    def group_of(index):
        return index // GROUP
"""
PROGRAM = """
    import helpers
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def groups(x, out, scale, N: tl.constexpr, TYPE: tl.constexpr):
        lanes = tl.arange(0, N)
        group = helpers.group_of(tl.program_id(0) * N + lanes - N)
        tl.store(out + lanes, (group * scale).to(TYPE) + tl.load(x + lanes))

    memory = torch.arange(2048, device="xpu", dtype=torch.float32)
    groups[(1,)](memory[:1024], memory[1024:], 0.5, 1024, tl.float32, num_warps=2)

    @triton.jit
    def first_come(count):
        if tl.atomic_add(count, 1) == 0:
            tl.store(count + 1, tl.program_id(0))

    first_come[(2,)](torch.zeros(2, dtype=torch.int32, device="xpu"))
"""


def test_a_miscompile_fails_the_check_and_its_reproducer_stands_alone(tmp_path):
    for name, text in (("helpers.py", HELPERS), ("program.py", PROGRAM)):
        (tmp_path / name).write_text(textwrap.dedent(text))
    arguments = "--check", "--json", "found.json", "--reproducers", "out", "program.py"
    result = triton_grf("run", *arguments, cwd=tmp_path, TRITON_INTEL_LARGE_GRF="stock")
    assert result.returncode == 1, result.stderr
    (finding,) = json.loads((tmp_path / "found.json").read_text())["findings"]
    shown = [finding[key] for key in ("kind", "argument", "element", "pass", "line")]
    assert shown == ["miscompile", "out", 1, None, 11]
    assert "1 kernel was not checked for miscompiles: first_come, as what" in result.stderr

    (script,) = (tmp_path / "out").iterdir()
    imported = set(re.findall(r"(?m)^import (\w+)", script.read_text()))
    assert imported == {"base64", "zlib", "types", "torch", "triton"}
    stock = triton_grf("run", script, TRITON_INTEL_LARGE_GRF="stock")
    assert "AssertionError: element 1 of out is -127.0, not -126.5" in stock.stderr
    output(triton_grf("run", script))


def test_reproducers_need_the_check(tmp_path):
    result = triton_grf("run", "--reproducers", tmp_path, "-m", "this")
    assert result.returncode == 2 and "give both" in result.stderr
