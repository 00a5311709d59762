"""Operations that pass values between lanes, through sub-groups and shared memory."""

import pytest
import torch
import triton
import triton.language as tl

from support.cpu_device import executing, fresh
from triton_grf._compat.triton import release
from triton_grf._cpu import models

pytestmark = pytest.mark.usefixtures("cpu_device")
LANES_OPTION = "warp_size" if release.installed().has_zebin_stage else "threads_per_warp"


@triton.jit
def multiply(a, b):
    return a * b


@triton.jit
def both(a, b):
    return a & b


@triton.jit
def either(a, b):
    return a | b


@triton.jit
def smaller(a, b):
    return tl.minimum(a, b).to(a.dtype)


@triton.jit
def larger(a, b):
    return tl.maximum(a, b).to(a.dtype)


@triton.jit
def tile(source, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return source + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]


@triton.jit
def summarize(source, out, ROWS: tl.constexpr, COLUMNS: tl.constexpr, AXIS: tl.constexpr):
    values = tl.load(tile(source, ROWS, COLUMNS))
    kept: tl.constexpr = ROWS if AXIS == 1 else COLUMNS
    out += tl.arange(0, kept)
    tl.store(out, tl.sum(values, AXIS))
    tl.store(out + kept, tl.reduce(values, AXIS, larger))
    tl.store(out + 2 * kept, tl.reduce(values, AXIS, smaller))
    tl.store(out + 3 * kept, tl.argmax(values, AXIS))


def check_summary(kernel, dtype, shape, axis, **options):
    # Small whole numbers add up exactly in any order and in every type.
    values = torch.randint(0 if dtype is torch.uint8 else -3, 4, shape).double()
    if dtype is torch.uint8:
        values[0, 0] = 200
    out = torch.empty(4, shape[1 - axis], dtype=torch.float64)
    compiled = kernel[(1,)](values.to(dtype), out, *shape, axis, **options)
    expected = [values.sum(axis), values.amax(axis), values.amin(axis), values.argmax(axis)]
    assert torch.equal(out, torch.stack(expected))
    return compiled


@pytest.mark.parametrize(
    "dtype",
    [torch.int8, torch.uint8, torch.int64, torch.float16, torch.bfloat16, torch.float64],
)
def test_reductions_of_each_type(dtype):
    check_summary(summarize, dtype, (2, 256), 1)


@pytest.mark.parametrize(
    ("shape", "axis", "options"),
    [
        ((64, 8), 1, {}),
        ((64, 8), 0, {}),
        ((1, 2048), 1, {"num_warps": 32}),
        ((1, 2048), 1, {"num_warps": 64, LANES_OPTION: 16}),
    ],
)
def test_reductions_within_and_across_warps(shape, axis, options):
    compiled = check_summary(summarize, torch.float32, shape, axis, **options)
    assert compiled.function.program.flags == "-cl-opt-disable"


def test_the_optimised_build_has_real_subgroups_and_agrees():
    with executing(optimize=True):
        compiled = check_summary(fresh(summarize), torch.float32, (1, 128), 1)
    assert compiled.function.program.flags == ""


def test_a_subgroup_function_with_no_emulation_gets_real_subgroups(monkeypatch):
    monkeypatch.setattr(models, "ALL", [each for each in models.ALL if "shuffle" not in each.name])
    monkeypatch.setattr("triton_grf._cpu.program.CACHE_FORMAT", "no shuffles")
    compiled = check_summary(fresh(summarize), torch.float32, (1, 64), 1, num_warps=2)
    assert compiled.function.program.flags == ""


def test_products_bits_and_booleans():
    @triton.jit
    def fold(source, out):
        values = tl.load(source + tl.arange(0, 128))
        tl.store(out, tl.reduce(values.to(tl.int64), 0, multiply))
        tl.store(out + 1, tl.reduce(values.to(tl.float32), 0, multiply))
        tl.store(out + 2, tl.xor_sum(values, 0))
        tl.store(out + 3, tl.reduce(values, 0, both))
        tl.store(out + 4, tl.reduce(values, 0, either))
        tl.store(out + 5, tl.reduce(values > 9, 0, either))
        tl.store(out + 6, tl.reduce(values < 9, 0, both))

    values, out = torch.ones(128, dtype=torch.int32), torch.empty(7, dtype=torch.int64)
    values[[5, 70, 127]] = torch.tensor([3, 5, 17], dtype=torch.int32)
    fold[(1,)](values, out)
    assert out.tolist() == [255, 255, 1 ^ 3 ^ 5 ^ 17, 1, 23, 1, 0]


def test_extremes_skip_nans():
    values, out = torch.randn(1, 256), torch.empty(4)
    values[0, :70] = values[0, 255] = torch.nan
    summarize[(1,)](values, out, 1, 256, 1)
    assert out[1:3].tolist() == [values[0, 70:255].max(), values[0, 70:255].min()]


def test_scans_sort_and_histogram():
    @triton.jit
    def arrange(source, out):
        index = tl.arange(0, 128)
        values = tl.load(source + index)
        tl.store(out + index, tl.cumsum(values, 0))
        tl.store(out + 128 + index, tl.cumsum(values, 0, reverse=True))
        tl.store(out + 256 + index, tl.sort(values))
        tl.store(out + 384 + index, tl.histogram(values, 128))

    values, out = torch.randint(128, (128,), dtype=torch.int32), torch.empty(4, 128).int()
    arrange[(1,)](values, out)
    backwards = values.flip(0).cumsum(0).flip(0)
    expected = [values.cumsum(0), backwards, values.sort().values, values.bincount(minlength=128)]
    assert torch.equal(out, torch.stack(expected))


def test_transposition_through_shared_memory():
    @triton.jit
    def transpose(source, target):
        offset = tl.program_id(0) * 2048
        sums = tl.cumsum(tl.load(tile(source + offset, 32, 64)).T, 0)
        tl.store(tile(target + offset, 64, 32), sums)

    source, target = torch.randn(16, 32, 64).round(), torch.empty(16, 64, 32)
    compiled = transpose[(16,)](source, target)
    assert compiled.metadata.shared > 0
    assert torch.equal(target, source.mT.cumsum(1))


def addresses(name, layout):
    """TTGIR for the pointers to a 32 x 16 matrix at `%name`."""
    rows, columns = (f"#ttg.slice<{{dim = {dim}, parent = {layout}}}>" for dim in (1, 0))
    return (
        """
    %_r = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32, ROWS>
    %_c = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32, COLUMNS>
    %_r1 = tt.expand_dims %_r {axis = 1 : i32} : tensor<32xi32, ROWS> -> tensor<32x1xi32, #>
    %_c1 = tt.expand_dims %_c {axis = 0 : i32} : tensor<16xi32, COLUMNS> -> tensor<1x16xi32, #>
    %_r2 = tt.broadcast %_r1 : tensor<32x1xi32, #> -> tensor<32x16xi32, #>
    %_c2 = tt.broadcast %_c1 : tensor<1x16xi32, #> -> tensor<32x16xi32, #>
    %_width = arith.constant dense<16> : tensor<32x16xi32, #>
    %_start = arith.muli %_r2, %_width : tensor<32x16xi32, #>
    %_index = arith.addi %_start, %_c2 : tensor<32x16xi32, #>
    %_base = tt.splat %NAME : !tt.ptr<f32> -> tensor<32x16x!tt.ptr<f32>, #>
    %_at = tt.addptr %_base, %_index : tensor<32x16x!tt.ptr<f32>, #>, tensor<32x16xi32, #>
    """.replace("#", layout)
        .replace("ROWS", rows)
        .replace("COLUMNS", columns)
        .replace("%_", "%NAME_")
        .replace("NAME", name)
    )


def test_transposition_within_subgroups(tmp_path):
    """Intel's block-write path. Layouts that take it are hard to get from Python source."""
    warps = "warpsPerCTA = [2, 1], order = [0, 1]"
    path = tmp_path / "relayout.ttgir"
    path.write_text(f"""
    #a = #ttg.blocked<{{sizePerThread = [16, 1], threadsPerWarp = [1, 16], {warps}}}>
    #b = #ttg.blocked<{{sizePerThread = [1, 16], threadsPerWarp = [16, 1], {warps}}}>
    module attributes {{
      "ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 2 : i32, "ttg.threads-per-warp" = 16 : i32
    }} {{
      tt.func public @relayout(%source: !tt.ptr<f32>, %target: !tt.ptr<f32>) {{
        {addresses("source", "#a")} {addresses("target", "#b")}
        %loaded = tt.load %source_at : tensor<32x16x!tt.ptr<f32>, #a>
        %moved = ttg.convert_layout %loaded : tensor<32x16xf32, #a> -> tensor<32x16xf32, #b>
        tt.store %target_at, %moved : tensor<32x16x!tt.ptr<f32>, #b>
        tt.return
      }}
    }}""")
    compiled, source, target = triton.compile(str(path)), torch.randn(512), torch.empty(512)
    compiled[(1, 1, 1)](source, target)
    assert "block_write" in compiled.asm["llir"]
    assert compiled.function.program.flags == "-cl-opt-disable"
    assert torch.equal(target, source)


@triton.jit
def reverse_and_add(data):
    index = tl.arange(0, 32)
    tl.store(data + 31 - index, tl.load(data + index))
    tl.store(data + 32 + index, tl.load(data + (index + 1) % 32) + 100)


@pytest.mark.parametrize("compiled_from", ["python", "ttgir"])
def test_a_lone_warp_needs_no_barriers(compiled_from, tmp_path, cold_cache):
    data = torch.arange(64)
    compiled = fresh(reverse_and_add).warmup(data, grid=(1,), num_warps=1)
    if compiled_from == "ttgir":
        (tmp_path / "kernel.ttgir").write_text(compiled.asm["ttgir"])
        compiled = triton.compile(str(tmp_path / "kernel.ttgir"))
    compiled[(1, 1, 1)](data)
    backwards = torch.arange(32).flip(0)
    assert torch.equal(data, torch.cat([backwards, backwards.roll(-1) + 100]))


@triton.jit
def negate_and_wait(x, out, N: tl.constexpr):
    offsets = tl.arange(0, N)
    # Up to 3.7 a minus sign is a subtraction, and LLVM makes a negation only of this product.
    negated = tl.load(x + offsets) * -1.0
    tl.debug_barrier()
    tl.store(out + offsets, negated)


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16, torch.float, torch.double], ids=str)
@pytest.mark.parametrize("count", [128, 1024])
def test_each_lane_keeps_its_own_negated_value_across_a_barrier(cpu_device, dtype, count):
    x = (torch.arange(count) % 251 - 99).to(dtype)
    out = torch.empty_like(x)
    fresh(negate_and_wait)[(1,)](x, out, count)
    assert torch.equal(out, -x)
