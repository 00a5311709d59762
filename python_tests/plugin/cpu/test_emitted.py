"""Executes the LLVM IR that later releases emitted for these kernels, whichever is installed.

To record a release, run this file with its Python and `PYTHONPATH=python_tests`.
"""

import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import triton
import triton.language as tl

from support.cpu_device import executing
from support.releases import INSTALLED, MAIN
from triton_grf._compat.offline.kernel import Kernel
from triton_grf._cpu import launch, lowering
from triton_grf._cpu.check import findings
from triton_grf._cpu.program import Mode

FOLDER = Path(__file__).with_name("emitted")
RELEASES = ("3.7.0", "3.8.0", "main")


def centred(x, out, n):
    i = tl.arange(0, 128)
    values = tl.load(x + i, mask=i < n, other=0.0)
    tl.store(out + i, values - tl.div_rn(tl.sum(values.to(tl.float32)), 4.0), mask=i < n)


def product(a, b, c):
    left = tl.make_tensor_descriptor(a, [12, 32], [32, 1], [16, 32])
    right = tl.make_tensor_descriptor(b, [32, 32], [32, 1], [32, 32])
    c.store([0, 0], tl.dot(left.load([0, 0]), right.load([0, 0]).T))


def polled(parts, done, out, SEM: tl.constexpr):
    tl.store(parts + tl.program_id(0), 1.0)
    tl.atomic_add(done, 1, sem="release")
    if tl.program_id(0) == 3:
        tl.atomic_poll(done, 4, SEM)
        tl.store(out, tl.sum(tl.load(parts + tl.arange(0, 4))))


def timed(out):
    began = tl.extra.intel.globaltimer()
    tl.store(out + 1, tl.atomic_poll(out, 1, timeout_ns=10_000))
    tl.store(out + 2, tl.extra.intel.globaltimer() - began)
    tl.store(out + 3, tl.extra.intel.smid())


def descriptor(tensor, release):
    flags = {"round_f32_to_tf32": False} if release != "3.7.0" else {}
    shape = {"shape": tensor.shape, "strides": tensor.stride()}
    return SimpleNamespace(base=tensor, padding="zero", **shape, **flags)


def readable_by_llvm_21(llir):
    """Without the attributes, which mean nothing here and whose names keep changing."""
    return re.sub(r"^attributes .*| #\d+\b", "", llir, flags=re.MULTILINE)


def launcher(name, release, mode):
    return launcher_of(name, (FOLDER / f"{name}-{release}.ll").read_text(), mode)


def launcher_of(name, text, mode):
    header, _, llir = text.partition("\n")
    facts = json.loads(header.removeprefix(";"))
    source = SimpleNamespace(signature=facts["signature"], ext="llir")
    metadata = SimpleNamespace(_asdict=lambda: facts, triton_version="")
    kernel = Kernel(SimpleNamespace(name=name, src=source, asm={"llir": llir}, metadata=metadata))
    executable = launch.Executable(kernel, mode=mode, any_device=True)
    executable.program = lowering.lower(readable_by_llvm_21(llir), kernel.shape, mode)
    return lambda *values, programs=1: executable.launch((programs, 1, 1), values)


@pytest.mark.parametrize("release", RELEASES)
def test_predicated_io(release):
    x, out = torch.randint(-2, 3, (128,)).bfloat16(), torch.zeros(128).bfloat16()
    launcher("centred", release, Mode.PLAIN)(x, out, 100)
    assert torch.equal(out[:100], x[:100] - x[:100].sum() / 4) and not out[100:].any()


@pytest.mark.parametrize("release", RELEASES)
def test_predicated_io_is_checked(release, monkeypatch):
    found = []
    monkeypatch.setattr(findings.found, "listeners", [found.append])
    run, x = launcher("centred", release, Mode.CHECK), torch.ones(101).bfloat16()
    for size, expected in ((100, []), (101, [("out-of-bounds", "out")])):
        run(x, torch.zeros(100).bfloat16(), size)
        assert [(each.kind, each.argument) for each in found] == expected


@pytest.mark.parametrize("mode", [Mode.PLAIN, Mode.CHECK])
@pytest.mark.parametrize("release", [*RELEASES, "3.8.0-lts", "main-lts"])
def test_host_descriptors_block_io_and_dpas(release, mode):
    a, b = (torch.randint(-2, 3, (rows, 32)).bfloat16() for rows in (12, 32))
    c = torch.zeros(16, 32)
    launcher("product", release, mode)(a, b, descriptor(c[:12], release))
    assert torch.equal(c[:12], a.float() @ b.float().T) and not c[12:].any()


@pytest.mark.parametrize(("sem", "racing"), [("acquire", set()), ("relaxed", {"parts"})])
def test_a_poll_orders_programs_only_if_it_acquires(sem, racing, monkeypatch):
    found, out = [], torch.zeros(1)
    monkeypatch.setattr(findings.found, "listeners", [found.append])
    run = launcher("polled", f"main-{sem}", Mode.CHECK)
    # Program 3 polls for a count that only the program after it reaches.
    run(torch.zeros(5), torch.tensor([-1]).int(), out, sem, programs=5)
    assert ({each.argument for each in found}, out.item()) == (racing, 4)
    found.clear()
    run(torch.zeros(4), torch.tensor([-1]).int(), out, sem, programs=4)
    assert [(each.kind, each.program) for each in found] == [("deadlock", (3, 0, 0))]


@pytest.mark.skipif(
    INSTALLED != MAIN and not triton.__version__.startswith("3.3"),
    reason="this release's SPIR-V translator exits on a read of the clock",
)
def test_a_poll_times_out_by_the_clock():
    out = torch.full((4,), 7)
    launcher("timed", "main", Mode.PLAIN)(out)
    _, succeeded, elapsed_ns, core = out.tolist()
    assert (succeeded, core) == (0, 0) and elapsed_ns >= 10_000


BFLOAT = """; {"num_warps": 1, "threads_per_warp": 1, "shared": 0, "signature": {"data": "*bf16"}}
target triple = "spir64-unknown-unknown"
declare bfloat @llvm.fabs.bf16(bfloat)
define spir_kernel void @compute(ptr addrspace(1) %data) {
entry:
  %x = load bfloat, ptr addrspace(1) %data, align 2
  %negative = fcmp nnan olt bfloat %x, 0xR0000
  br i1 %negative, label %other, label %end
other:
  %size = tail call contract bfloat @llvm.fabs.bf16(bfloat %x)
  br label %end
end:
  %y = phi contract bfloat [ 0xR4000, %entry ], [ %size, %other ]
  %pair = insertelement <2 x bfloat> <bfloat poison, bfloat 0xR3F80>, bfloat %y, i64 0
  %sums = fadd contract <2 x bfloat> %pair, <bfloat 0xR3DCD, bfloat 0xR4040>
  %wide = fpext <2 x bfloat> %sums to <2 x float>
  %squares = fmul <2 x float> %wide, %wide
  %narrow = fptrunc <2 x float> %squares to <2 x bfloat>
  store <2 x bfloat> %narrow, ptr addrspace(1) %data, align 2
  ret void
}
"""


def test_llvms_bfloat_type():
    run = launcher_of("compute", BFLOAT, Mode.PLAIN)
    for given, chosen in ((-7.5, 7.5), (1.0, 2.0)):
        data = torch.tensor([given, 0]).bfloat16()
        run(data)
        sums = torch.tensor([chosen, 1]).bfloat16() + torch.tensor([0.1, 3]).bfloat16()
        assert torch.equal(data, sums * sums)


LONE = """; {{"num_warps": 1, "threads_per_warp": 1, "shared": 0, "signature": {{"data": "*u8"}}}}
target triple = "spir64-unknown-unknown"
define spir_kernel void @convert(ptr addrspace(1) %data) {{
  %1 = load <1 x {source}>, ptr addrspace(1) %data, align 8
  %2 = {operation} <1 x {source}> %1 to <1 x {target}>
  store <1 x {target}> %2, ptr addrspace(1) %data, align 8
  ret void
}}
"""
DTYPES = {"i16": torch.short, "i32": torch.int, "i64": torch.long}
DTYPES |= {"half": torch.half, "bfloat": torch.bfloat16, "float": torch.float}


@pytest.mark.parametrize(
    ("operation", "source", "target", "given", "expected"),
    [
        ("trunc", "i64", "i32", 2**32 + 7, 7),
        ("zext", "i16", "i32", -1, 65535),
        ("sext", "i16", "i64", -3, -3),
        ("fptrunc", "float", "half", 1.5, 1.5),
        ("fptrunc", "float", "bfloat", 1.5, 1.5),
        ("fpext", "half", "float", -2.5, -2.5),
        ("fpext", "bfloat", "float", -2.5, -2.5),
        ("fptosi", "float", "i32", -2.5, -2),
        ("fptoui", "float", "i16", 2.5, 2),
        ("sitofp", "i32", "float", -3, -3),
        ("uitofp", "i16", "float", -1, 65535),
    ],
)
def test_a_vector_of_one_element_is_converted(operation, source, target, given, expected):
    data = torch.zeros(8, dtype=torch.uint8)
    data.view(DTYPES[source])[0] = given
    text = LONE.format(operation=operation, source=source, target=target)
    launcher_of("convert", text, Mode.PLAIN)(data)
    assert data.view(DTYPES[target])[0].item() == expected


LOOK_UP = """; {"num_warps": 1, "threads_per_warp": 4, "shared": 0, "signature": {"data": "*i16"}}
target triple = "spir64-unknown-unknown"
declare spir_func i64 @_Z12get_local_idj(i32)
declare spir_func void @_Z7barrierj(i32)
define spir_kernel void @look_up(ptr addrspace(1) %data) {
  %item = call spir_func i64 @_Z12get_local_idj(i32 0)
  %index = trunc i64 %item to i8
  %entry = extractelement <4 x i16> <i16 5, i16 3, i16 8, i16 1>, i8 %index
  call spir_func void @_Z7barrierj(i32 1)
  %at = getelementptr i16, ptr addrspace(1) %data, i64 %item
  store i16 %entry, ptr addrspace(1) %at, align 2
  ret void
}
"""


def test_each_work_item_keeps_its_entry_of_a_table_as_fp4_needs():
    data = torch.zeros(4, dtype=torch.int16)
    launcher_of("look_up", LOOK_UP, Mode.PLAIN)(data)
    assert data.tolist() == [5, 3, 8, 1]


def record():
    from triton.tools.tensor_descriptor import TensorDescriptor

    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    row = torch.zeros(128).bfloat16()
    tiles = (row, row, TensorDescriptor.from_tensor(torch.zeros(12, 32), [16, 32]))
    cases = [(centred, (row, row, 100), ""), (product, tiles, "")]
    release = "main" if INSTALLED == MAIN else triton.__version__
    # For a long-term-support driver, 3.8 calls IGC's intrinsics for block IO, and main for DPAS.
    cases += [(product, tiles, "-lts")] * (release != "3.7.0")
    if hasattr(tl, "atomic_poll"):
        counted = (torch.zeros(4), torch.zeros(1).int(), torch.zeros(1))
        cases += [(polled, (*counted, sem), f"-{sem}") for sem in ("acquire", "relaxed")]
        cases += [(timed, (torch.zeros(4).long(),), "")]
    for function, arguments, suffix in cases:
        with executing() as driver:
            if suffix == "-lts":
                driver.get_current_target().arch["driver_version"] = "1.3.0"
            kernel = triton.jit(function).warmup(*arguments, grid=(1,), num_warps=2)
        keys = ("num_warps", "threads_per_warp", "shared")
        facts = {key: getattr(kernel.metadata, key) for key in keys}
        header = json.dumps({**facts, "signature": kernel.src.signature})
        # Linking Intel's math library leaves its name behind, even when none of it is used.
        llir = re.sub(r'^(!llvm\.ident|!\d+ = !\{!"Intel).*\n', "", kernel.asm["llir"], flags=re.M)
        (FOLDER / f"{kernel.name}-{release}{suffix}.ll").write_text(f"; {header}\n{llir}")


if __name__ == "__main__":
    record()
