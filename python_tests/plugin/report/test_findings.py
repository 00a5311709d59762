"""Why a kernel is slow, on real binaries."""

from dataclasses import replace

import pytest
import triton
import triton.language as tl

from support import slow_kernels
from support.explained import gated, job_of, plain_row, rows_from_a_worker
from support.spilling import line_of
from triton_grf._compat.capture.inductor import InductorLabels
from triton_grf._native.disassembly import Instruction, read_instructions
from triton_grf._report import ir_files
from triton_grf._report.build.decide import decide
from triton_grf._report.explain.debug_info import _nearest_caller
from triton_grf._report.explain.speed.attribution import by_line
from triton_grf._report.explain.speed.remedies import examined
from triton_grf._report.model.job import AnalysisOptions
from triton_grf._report.pool import evaluate
from triton_grf._report.render import markdown, terminal
from triton_grf_passes import parse
from triton_grf_passes.analysis.source_ops import Access, SourceLine, source_lines

CHECKED = AnalysisOptions(explain="spills")
HAS_DESCRIPTORS = hasattr(tl, "make_tensor_descriptor")
HALVES = ("*fp16", "*fp16", "*fp32", "i32")


@pytest.fixture
def row_of(tmp_path):
    def compiled(kernel, types, *, wishes=CHECKED, **arguments):
        return evaluate(job_of(kernel, types, tmp_path, **arguments), wishes)

    return compiled


def found(row):
    return [(finding.kind, finding.line) for finding in row.findings]


def forms(row, operation):
    lines = row.machine_code.lines
    return {(line.form, line.in_loop) for line in lines if line.operation == operation}


def good_matmul(row_of, **arguments):
    kernel = slow_kernels.by_descriptors if HAS_DESCRIPTORS else slow_kernels.by_blocks
    return row_of(kernel, HALVES, T=32, **arguments)


def test_good_code_has_no_finding(row_of):
    matmul = good_matmul(row_of)
    assert forms(matmul, "dot") == {("DPAS", True)} and forms(matmul, "load") == {
        ("2D block", True)
    }
    assert ("2D block", True) in forms(matmul, "prefetch")
    # With no hint on its length, it loads one element to a lane, just as a gather does.
    add = row_of(slow_kernels.add, ("*fp32",) * 3 + ("i32",), unaligned=["n"], BLOCK=1024)
    assert forms(add, "load") == {("vector", False)}
    assert matmul.findings == add.findings == [] and add.machine_code.occupancy_percent == 100
    assert "\nCompared with stock Triton " in (text := "\n".join(terminal.lines([matmul, add])))
    assert text.endswith("the policy changes nothing.")


def test_a_gather_into_a_dot_is_scattered_and_fails_the_gate_of_block_loads(row_of):
    kernel = slow_kernels.by_pointers
    row = row_of(kernel, HALVES, T=32, STEP=7, PRECISION=None)
    loads = line_of(kernel, "loads")
    assert {("no-block-io", loads), ("scattered-access", loads)} <= set(found(row))
    assert {finding.file for finding in row.findings} == {slow_kernels.__file__}
    assert ("scattered", True) in forms(row, "load") and ("DPAS", True) in forms(row, "dot")
    for text in ("\n".join(terminal.lines([row])), "\n".join(markdown.lines([row], None))):
        assert f"kernels.py:{loads} (bmg): each lane loads one element, 7 elements from" in text

    good = replace(good_matmul(row_of), name=row.name)
    assert "has lost 2D block IO" in gated([good], [row]).worse[0]
    assert gated([row], [good]).passes
    assert gated([replace(good, machine_code=None, findings=None)], [row]).passes


def test_the_advice_on_block_loads_is_for_the_installed_release(row_of):
    arguments = {"T": 32, "STEP": 1, "PRECISION": None}
    row = row_of(slow_kernels.by_pointers, HALVES, unaligned=["a"], **arguments)
    first = row.findings[0]
    assert (first.kind, first.line) == ("no-block-io", line_of(slow_kernels.by_pointers, "loads"))
    expected = "tl.make_tensor_descriptor" if HAS_DESCRIPTORS else "tl.make_block_ptr"
    # A release that makes block loads of plain pointers may need no more than the hint.
    assert (expected in first.advice or "a divisible by 16" in first.advice) and first.checked


def test_a_gather_cannot_be_improved_and_a_load_before_a_loop_is_not_in_it(row_of):
    kernel = slow_kernels.gathered_rows
    row = row_of(kernel, ("*fp16", "*i32", "*fp32", "i32"), T=32)
    findings = {finding.line: finding for finding in row.findings}
    gather, early = findings[line_of(kernel, "gathers")], line_of(kernel, "before the loop")
    assert not (gather.can_improve or gather.checked) and gather.text.endswith("in a loop")
    assert "It cannot be improved here: the tile is a gather" in "\n".join(terminal.lines([row]))
    loads = [
        code for code in row.machine_code.lines if (code.line, code.operation) == (early, "load")
    ]
    assert loads and not any(code.in_loop for code in loads)


@pytest.mark.skipif(not HAS_DESCRIPTORS, reason="this release has no tensor descriptors")
def test_a_descriptor_of_one_head_is_advised_a_flat_one(row_of):
    row = row_of(slow_kernels.one_head, HALVES, T=32)
    assert found(row) == [("no-block-io", line_of(slow_kernels.one_head, "loads"))]
    assert row.findings[0].checked and "2-D descriptor" in row.findings[0].advice


@pytest.mark.parametrize("pointer", ["*fp16", "*fp32"])
def test_only_16_bit_atomics_are_loops_and_look_ups_stay_at_their_function(row_of, pointer):
    kernel = slow_kernels.add_tanh
    row = row_of(kernel, (pointer, "*fp32"), N=128)
    expected = [("atomic-loop", line_of(kernel, "adds"))] * (pointer == "*fp16")
    assert found(row) == expected and all(finding.checked for finding in row.findings)
    loads = [code for code in row.machine_code.lines if code.operation == "load"]
    assert sum(code.instructions for code in loads if code.line == line_of(kernel, "loads")) == 1
    assert {code.line for code in loads if code.form == "table look-up"} <= {
        line_of(kernel, "tanh")
    }


def test_inductors_findings_are_said_once_with_nothing_to_edit(tmp_path):
    job = job_of(slow_kernels.by_pointers, HALVES, tmp_path, T=32, STEP=7, PRECISION=None)
    compiled = decide(job)
    labels = InductorLabels("inductor", "BLOCK_M=32", None, None, shape="M=32")
    row = examined(job, replace(compiled, row=replace(compiled.row, inductor=labels)))
    text = "\n".join(terminal.lines([replace(row, name=f"triton_mm_{n}") for n in range(5)]))
    assert text.count("GEMM_BACKENDS=ATEN") == 1 and "no-block-io in 5 configs" in text
    assert "triton_mm_2 and 2 more" in text and "kernels.py" not in text


@pytest.mark.parametrize(
    ("device", "advice", "checked"),
    [("bmg", 'input_precision="tf32"', True), ("dg2", "cannot be improved here", False)],
)
def test_a_dot_of_multiply_adds_is_told_what_its_device_can_do(row_of, device, advice, checked):
    kernel, types = slow_kernels.by_pointers, ("*fp32",) * 3 + ("i32",)
    row = row_of(kernel, types, device=device, T=16, STEP=1, PRECISION="ieee")
    [finding] = row.findings
    assert found(row) == [("no-dpas", line_of(kernel, "multiplies"))]
    assert advice in finding.advice and finding.checked == checked
    assert forms(row, "dot") == {("multiply-adds", True)}


@pytest.mark.parametrize(
    ("kernel", "types", "kind", "comment"),
    [
        (slow_kernels.masked_gather, ("*fp32", "i32"), "scattered-access", "loads"),
        (slow_kernels.divide, ("*i64", "i32"), "emulated-division", "divides"),
        (slow_kernels.sum_each_step, ("*fp32", "i32"), "barrier-in-loop", "sums"),
        (slow_kernels.transpose, ("*fp32", "i32"), "layout-change", "transposes"),
    ],
    ids=["masked", "division", "reduction", "transpose"],
)
def test_costly_lines_are_named(row_of, kernel, types, kind, comment):
    row = row_of(kernel, types, wishes=AnalysisOptions(), N=64 if kind == "layout-change" else 1024)
    assert found(row) == [(kind, line_of(kernel, comment))]


def test_inductors_elementwise_kernels_show_their_code_and_get_no_advice(tmp_path):
    job = job_of(slow_kernels.masked_gather, ("*fp32", "i32"), tmp_path, N=1024)
    compiled = decide(job)
    fused = examined(job, replace(compiled, row=replace(compiled.row, name="triton_poi_fused_0")))
    assert fused.findings == [] and forms(fused, "load") == {("scattered", False)}


def test_occupancy_that_shared_memory_limits_is_a_finding(row_of):
    row = row_of(slow_kernels.transpose, ("*fp32", "i32"), wishes=AnalysisOptions(), N=128)
    assert (row.machine_code.occupancy_limit, row.findings[-1].kind) == (
        "shared memory",
        "low-occupancy",
    )


def test_without_line_information_a_finding_has_no_place(row_of, monkeypatch):
    monkeypatch.setenv("TRITON_DISABLE_LINE_INFO", "1")
    row = row_of(slow_kernels.divide, ("*i64", "i32"), N=128)
    assert found(row) == [("emulated-division", None)]


@triton.jit
def addresses(x, n):
    at = tl.arange(0, 64)
    rows, columns = at[:, None], at[None, :]
    total = tl.load(x + rows * n + columns)  # rows
    total += tl.load(x + tl.trans(rows * n + 63 - columns))  # reversed
    total += tl.load(x + rows * 64 + columns * 2)  # pairs
    total += tl.load(x + (rows * 64 + columns) % 100 + columns // 8 * n)  # runs
    total += tl.load(x + rows * 640 + columns * 5)  # five
    total += tl.load(x + rows * n + columns * n)  # runtime
    pointers = x + rows * 640 + columns * 9
    for _ in range(n):
        total += tl.load(pointers)  # carried
        pointers += n
    tl.store(x + rows * 64 + columns, total)


@pytest.fixture(scope="module")
def lines_of_addresses(tmp_path_factory):
    job = job_of(addresses, ("*fp32", "i32"), tmp_path_factory.mktemp("addresses"))
    return source_lines(parse(ir_files.text_of(job.path)))


SCATTERS = {"five": 5, "runtime": "runtime", "carried": 9}


@pytest.mark.parametrize("comment", ["rows", "reversed", "pairs", "runs", *SCATTERS])
def test_only_addresses_far_apart_along_every_axis_are_scattered(comment, lines_of_addresses):
    [access] = lines_of_addresses[__file__, line_of(addresses, comment)].accesses
    assert access.scatter == SCATTERS.get(comment)


LISTING = """L0:
(W) send.ugm (1|M0) r1 r127 null:0 0x0 0x1 // rd:1; load.ugm.d32x16t.a32.ca.cc.bti[255]
(W&f1.0) jmpi L88
L32:
    send.ugm (16|M0) r38 r28 null:0 0x0 0x4 // wr:2+0, rd:4; load.ugm.d32x4.a64
    mad (16|M0) r7 r1 r2 r3 {Compacted}
    send.ugm (1|M0) null r14 null:0 0x0 0x2 // wr:1+0, rd:0; load_block2d.ugm.d16.a64.ca.ca
(f0.0) goto.b (32|M0) L88 L32
L88:
(W) send.ugm (1|M0) null r1 r2:4 a0.2 0x4 // wr:1+4, rd:0; store.ugm.d32x64t.a32.ss[a0.2]
    send.ugm (32|M0) null r1 r2:2 0x0 0x4 // wr:4+2, rd:0; store.ugm.d16u32.a64
(W) send.gtwy (1|M0) null r127 null:0 0x0 0x2 {EOT} // wr:1+0, rd:0; end of thread
L136:
(W) jmpi L88
"""


def test_loops_widths_and_offsets_are_read_and_spills_are_not_the_users_accesses():
    instructions = [i for i in read_instructions(LISTING, 64) if i.kind != "other"]
    assert [(i.offset, i.kind, i.in_loop, i.lane_bytes) for i in instructions] == [
        (32, "load", True, 16),
        (48, "mad", True, 0),
        (56, "prefetch", True, 0),
        (104, "store", False, 2),
    ]


PRINTED = """python: /llvm/ADT/ArrayRef.h:446: T& at(size_t): Assertion `i < n' failed.
module { ... }
/a b/k.py:13:0: error: Failures have been detected while processing an MLIR pass pipeline
/a b/k.py:13:0: note: Pipeline failed while executing [`TritonIntelGPUPipeline` on 'builtin.module'
"""
CAUSES = [
    "Triton's pass TritonIntelGPUPipeline failed",
    "ArrayRef.h:446: Assertion `i < n' failed",
    "/a b/k.py:13:0: Failures have been detected while processing an MLIR pass pipeline",
]


@pytest.mark.parametrize(
    "ending", ["raise RuntimeError('no')", "os.abort()"], ids=["error", "abort"]
)
def test_a_compile_failure_keeps_tritons_words_and_names_a_change_that_compiles(
    tmp_path, monkeypatch, cold_cache, ending
):
    """Releases fail on different kernels, so the fault is planted: it needs a pipelined loop."""
    job = job_of(slow_kernels.sum_each_step, ("*fp32", "i32"), tmp_path, N=64)
    (tmp_path / "sitecustomize.py").write_text(f"""
import os, triton.backends
backend = triton.backends.backends["intel"].compiler
genuine = backend.make_ttgir
def make_ttgir(*arguments):
    if arguments[-2].num_stages > 1:
        os.write(2, {PRINTED.encode()!r})
        {ending}
    return genuine(*arguments[-4:])
backend.make_ttgir = lambda self, mod, metadata, *rest: make_ttgir(mod, metadata, *rest)
""")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    [row] = rows_from_a_worker([job], CHECKED)
    assert row.error.split("\n")[:3] == CAUSES
    assert "it compiles, and is clean, at num_stages=1" in "\n".join(terminal.lines([row]))


def test_an_instruction_just_outside_a_library_calls_range_counts_at_that_call():
    calls = [(range(0, 64), "k.py", 5), (range(160, 320), "k.py", 9)]
    library = ("/site/triton/language/standard.py", 286)
    lines = [_nearest_caller(library, offset, calls)[1] for offset in (0, 80, 144, 400)]
    assert lines == [5, 5, 9, 9] and _nearest_caller(("k.py", 7), 80, calls) == ("k.py", 7)


def test_two_block_loads_in_a_row_each_get_their_line():
    tile = Access(False, 4096, None, (), False, ())
    asked = {
        ("k.py", line): SourceLine([tile], may_use_blocks=True, accesses_in_loop=True)
        for line in (4, 5)
    }
    loads = [Instruction(offset, "load", True, True, 0, 1024) for offset in (0, 16)]
    lines = by_line(loads, [("k.py", 4)] * 2, asked, num_warps=8)
    assert lines == {("k.py", 4): loads[:1], ("k.py", 5): loads[1:]}


def test_a_kernels_own_constants_keep_their_names(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    row = plain_row("k", constants="num_heads=8, num_warps=4", config="num_warps=4, num_stages=2")
    assert " num_heads=8, warps=4, stages=2 " in next(terminal.lines([row]))


def test_configs_are_grouped_with_only_the_settings_that_differ():
    def config(block, spill, device="bmg"):
        labels = {"constants": f"D=128, SHAPE=(1, 2), BLOCK={block}", "config": "num_warps=4"}
        return plain_row("tuned", spill, device=device, **labels)

    rows = [config(32, 0), plain_row("lone"), config(64, 640), config(32, 64, "pvc")]
    table = [line.split() for line in next(terminal.lines(rows)).split("\n")[2:]]
    assert " ".join(table[0]) == "tuned bmg: 1 of 2 clean; pvc: no clean config"
    assert [line[:2] for line in table[1:]] == [
        ["BLOCK=32", "bmg"],
        ["BLOCK=64", "bmg"],
        ["BLOCK=32", "pvc"],
        ["lone", "warps=4"],
    ]
    many = "\n".join(terminal.lines([config(block, block) for block in range(6, 0, -1)]))
    assert "(BLOCK=4):" in many and "(BLOCK=5):" not in many and "2 more that spill" in many
    assert "|  | BLOCK=64 | bmg | 640 B | 128 | 640 B | spills |" in markdown.lines(rows, None)
