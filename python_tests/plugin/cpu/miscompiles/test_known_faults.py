"""Each known fault is found under `stock`, with its pass, and avoided under any other policy."""

import re

import pytest
import torch
import triton
import triton.language as tl

from support import miscompiled, random_loops
from support.cpu_device import fresh
from support.miscompiled import CASES, HAS_DESCRIPTORS


@pytest.fixture(autouse=True)
def _nothing_compiled(monkeypatch):
    for name, value in vars(miscompiled).items():
        if isinstance(value, triton.JITFunction):
            monkeypatch.setattr(miscompiled, name, fresh(value))


def is_right(got, want):
    return torch.allclose(got.double(), want.double(), rtol=0, atol=0, equal_nan=True)


def summary(found):
    return {(x.kind, x.severity, x.pass_name) for x in found if x.kind != "block-io"}


def faults_of(kernel):
    return [each["fault"] for each in getattr(kernel.metadata, "large_grf_workarounds", ())]


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.strikes])
def test_stock_tritons_fault_is_found_and_its_cure_works(name, found):
    case = CASES[name]
    case.launch(large_grf="stock")
    assert summary(found) == {("miscompile", "error", case.pass_name)}
    cure = next(each.skip_passes for each in found if each.kind == "miscompile")
    found.clear()
    if case.pass_name:
        kernel, got, want = case.launch(large_grf="stock", skip_passes=cure)
        assert is_right(got, want) and not summary(found)
        assert kernel.metadata.large_grf_skipped_passes == [case.pass_name]
    else:
        assert cure is None


@pytest.mark.parametrize(
    "name", [name for name, case in CASES.items() if HAS_DESCRIPTORS or not case.needs_descriptors]
)
def test_the_result_is_right_by_default(name, found):
    case = CASES[name]
    kernel, got, want = case.launch()
    assert is_right(got, want)
    assert all(each.severity == "warning" for each in found)
    if case.strikes:
        assert faults_of(kernel) == [case.fault]


def test_a_finding_names_the_output_its_first_wrong_element_and_the_line(found):
    if not CASES["e4m3_to_bf16"].strikes:
        pytest.skip("this release converts fp8 rightly")
    miscompiled.e4m3_to_bf16(large_grf="stock")
    (finding,) = found
    assert (finding.argument, finding.element, finding.program) == ("y", 127, (0, 0, 0))
    with open(finding.file) as source:
        assert "tl.store(y + lanes" in source.readlines()[finding.line - 1]
    assert "is 480, where the source gives nan (2 elements are wrong)" in finding.text


def test_a_fault_that_only_the_plugin_hides_is_a_warning(found):
    miscompiled.quotient_of_a_negative_range()
    assert summary(found) == {("miscompile", "warning", None)}
    assert "stock Triton's build" in found[0].text


def test_a_sound_mask_is_still_removed(cpu_device):
    x, out = torch.ones(256, dtype=torch.int32), torch.zeros(1, dtype=torch.int32)
    built = [
        miscompiled.whole_total.warmup(x, out, 256, 64, grid=(1,), large_grf=policy).asm
        for policy in ("stock", "spill")
    ]
    assert built[0]["spv"] == built[1]["spv"]
    assert built[1]["ttir"].count("tt.load") == 2


def test_putting_a_load_back_keeps_the_prefetches(cpu_device):
    stock, default = (
        miscompiled.load_after_a_store_in_a_pipelined_loop(large_grf=policy)[0].asm["ttgir"]
        for policy in ("stock", "spill")
    )
    assert stock.count("prefetch ") == default.count("prefetch ") > 0
    assert "grf." not in default


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.filterwarnings("ignore:.*crashed")
def test_generated_kernels_are_right_by_default(seed, found, tmp_path):
    random_loops.draw(seed).launch(tmp_path)
    assert [each for each in found if each.severity == "error"] == []


@pytest.mark.skipif(not HAS_DESCRIPTORS, reason="this release has no descriptors")
def test_a_descriptor_column_that_triton_forbids_is_the_kernels_fault(found):
    miscompiled.unaligned_columns()
    assert "error" in {each.severity for each in found}
    assert "miscompile" not in {each.kind for each in found}


@triton.jit
def wait_for_the_next(flags):
    program = tl.program_id(0)
    if program + 1 < tl.num_programs(0):
        while tl.load(flags + program + 1, volatile=True) == 0:
            pass
    tl.atomic_xchg(flags + program, 1)


def test_a_volatile_poll_stays_in_its_loop(found):
    wait_for_the_next[(3,)](flags := torch.zeros(3, dtype=torch.int32))
    assert flags.tolist() == [1, 1, 1] and not found


@triton.jit
def count_zeros(out):
    lanes, rounds = tl.arange(0, 1024), 0
    zeros = tl.sum((((tl.program_id(0) * 1024 + lanes - 1024) // 4) == 0).to(tl.int32))
    tl.device_assert(zeros == 3)
    while zeros != 3:
        rounds += 1
        tl.store(out + 1, rounds)
    tl.store(out, zeros)


def test_a_stock_build_that_would_abort_or_never_end_does_not_stop_the_program(found):
    count_zeros[(1,)](out := torch.zeros(2, dtype=torch.int32), debug=True)
    assert out.tolist() == [3, 0] and all(each.severity == "warning" for each in found)


@triton.jit
def count_through_a_table(table):
    lanes = tl.arange(0, 1024)
    counts = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.int32)) + lanes
    tl.store(counts, tl.load(counts) + (lanes - 1024) // 4)


def test_a_launch_that_loads_its_addresses_is_not_repeated(found):
    tensors = [torch.zeros(1024, dtype=torch.int32) for _ in range(3000)]
    table = torch.tensor([each.data_ptr() for each in tensors], dtype=torch.uint64)
    assert faults_of(count_through_a_table[(3000,)](table))
    once = torch.arange(-1024, 0).div(4, rounding_mode="trunc")
    assert (torch.stack(tensors) == once).all() and not found


@pytest.mark.skipif(not HAS_DESCRIPTORS, reason="this release has no descriptors")
def test_a_descriptor_that_is_larger_than_its_tensor_is_the_kernels_fault(found):
    miscompiled.allocate()
    x, out = torch.ones(32, 32).half(), torch.zeros(2, 32, 32)
    miscompiled.per_expert[(2,)](x, torch.ones(64, 32).half(), out, 0, num_stages=3)
    assert {kind for kind, _, _ in summary(found)} == {"out-of-bounds"}


@triton.jit
def dequantised_product(a, b, out, n):
    rows, total = tl.arange(0, 32), tl.zeros((32, 32), tl.float32)
    at = rows[:, None] * 32 + rows
    for i in range(n):
        total = tl.dot(tl.load(a + at), tl.load(b + i * 1024 + at).to(tl.bfloat16), total)
    tl.store(out + at, total)


@pytest.mark.parametrize("narrow", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_a_dots_fp8_operand_keeps_its_nan_and_its_instructions(narrow, found):
    a, b = torch.eye(32).bfloat16(), miscompiled.integers(2, 32, 32).float()
    b[1, 3, 4] = torch.nan
    b, out = b.to(narrow), torch.zeros(32, 32)
    stock = dequantised_product.warmup(a, b, out, 2, grid=(1,), large_grf="stock")
    default = dequantised_product[(1,)](a, b, out, 2)
    assert is_right(out, a.float() @ b.float().sum(0))
    assert all(each.severity == "warning" for each in found)
    instructions = re.compile(r"@\w*(?:matrix_mad|MatrixMultiply|2d_block|2DBlock)\w*")
    used = [set(instructions.findall(each.asm["llir"])) for each in (stock, default)]
    assert used[0] == used[1] != set()
