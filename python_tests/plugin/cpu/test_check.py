"""`run --check`: planted bugs are found on their line, and correct code gets silence."""

import runpy
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

from support.cpu_device import fresh

with mock.patch.object(sys, "path", [str(Path(__file__).parents[3] / "benchmarks"), *sys.path]):
    from planted import CASES


pytestmark = pytest.mark.usefixtures("found")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_planted_bug_is_found_and_its_repair_is_silent(case, found):
    case.launch(bug=0)
    assert found == []
    case.launch(bug=1)
    kind, line, argument = case.expected()
    assert (kind, line) in [(each.kind, each.line) for each in found]
    # A stray address is attributed to whichever tensor is nearest.
    assert argument == "None" or argument in [each.argument for each in found]
    assert {each.file for each in found} == {case.kernel.fn.__code__.co_filename}


@triton.jit
def copy(source, target, shift, SIZE: tl.constexpr):
    index = (tl.program_id(1) * tl.num_programs(0) + tl.program_id(0)) * SIZE + tl.arange(0, SIZE)
    tl.store(target + index + shift, tl.load(source + index) + 1)


@pytest.mark.parametrize(
    ("shift", "program", "text"),
    [
        (3, (2, 1, 0), "store of element 770 of `target` ends 12 B past its storage of 3,072 B"),
        (-2, (0, 0, 0), "store of element -2 of `target` starts 8 B before its storage of 3,072 B"),
    ],
)
def test_a_faulty_store_is_described_and_lost_and_the_rest_are_made(shift, program, text, found):
    memory = torch.zeros(3, 768).numpy()
    copy[(3, 2)](torch.zeros(768), torch.from_numpy(memory[1]), shift, 128)
    assert [(each.kernel, each.program, each.text) for each in found] == [("copy", program, text)]
    assert memory.sum(1).tolist() == [0, 768 - abs(shift), 0]


@pytest.mark.parametrize(("size", "num_warps"), [(1, 4), (32, 4), (64, 8), (32, 1)])
def test_a_small_tensor_may_be_updated_in_place(size, num_warps, found):
    data = torch.zeros(2 * size)
    copy[(2,)](data, data, 0, size, num_warps=num_warps)
    assert (found, data.tolist()) == ([], [1] * 2 * size)


def test_a_helper_is_reported_on_its_own_line(found):
    @triton.jit
    def caller(data):
        copy(data, data, 1000, 128)

    caller[(1,)](torch.zeros(128))
    assert [(each.kernel, each.line) for each in found] == [
        ("caller", copy.fn.__code__.co_firstlineno + 3)
    ]


def test_a_helper_is_named_in_this_checkout_though_another_filled_the_cache(tmp_path, found):
    head = "import triton, triton.language as tl\n"
    for checkout in (tmp_path / "first", tmp_path / "second"):
        checkout.mkdir()
        (checkout / "helper.py").write_text(f"{head}@triton.jit\ndef put(x): tl.store(x + 9, 1.0)")
        (checkout / "kernel.py").write_text(f"{head}@triton.jit\ndef kernel(x): put(x)")
        names = runpy.run_path(str(checkout / "helper.py"))
        names = runpy.run_path(str(checkout / "kernel.py"), {"put": names["put"]})
        names["kernel"][(1,)](torch.zeros(1))
        assert (found[-1].file, found[-1].line) == (str(checkout / "helper.py"), 3)


def test_the_math_librarys_tables_are_no_finding(found):
    @triton.jit
    def hyperbolic(data):
        index = tl.arange(0, 128)
        tl.store(data + index, libdevice.tanh(tl.load(data + index)))

    data = torch.linspace(-2, 2, 128)
    expected = data.tanh()
    hyperbolic[(1,)](data)
    assert found == []
    torch.testing.assert_close(data, expected)


def test_a_surface_that_triton_synthesized_is_no_error(found):
    @triton.jit
    def gram(x, out):
        index = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
        transposed = tl.arange(0, 32)[:, None] + tl.arange(0, 32)[None, :] * 32
        tl.store(out + index, tl.dot(tl.load(x + index), tl.load(x + transposed)))

    x, out = torch.randint(-2, 3, (32, 32)).half(), torch.empty(32, 32)
    gram[(1,)](x, out)
    assert [each for each in found if each.severity == "error"] == []
    assert torch.equal(out, x.float() @ x.float().T)


def test_a_block_that_a_mask_switches_off_has_no_limits(found):
    @triton.jit
    def overhang(x, out, width):
        rows, k, columns = tl.arange(0, 32)[:, None], tl.arange(0, 32), tl.arange(0, 128)[None, :]
        right = tl.load(x + k[:, None] * 128 + columns)
        product = tl.dot(tl.load(x + rows * 128 + k[None, :]), right)
        tl.store(out + rows * 64 + columns, product.to(tl.float16), mask=columns < width)

    x, out = torch.randint(-2, 3, (32, 128)).half(), torch.empty(32, 64).half()
    overhang[(1,)](x, out, 64)
    assert [each for each in found if each.argument == "out"] == []
    assert torch.equal(out.float(), x[:, :32].float() @ x[:, :64].float())


@triton.jit(noinline=True)
def put(target):
    tl.store(target, tl.sum(tl.load(target + tl.arange(0, 128))))


def test_a_function_that_is_not_inlined_is_checked(found):
    @triton.jit
    def caller(shift, data):
        put(data + shift)

    for shift, kinds in ((0, []), (2**40, ["out-of-bounds"] * 2)):
        caller[(1,)](shift, torch.zeros(128))
        assert [each.kind for each in found] == kinds


@pytest.mark.parametrize(("dtype", "warnings"), [(torch.int64, 1), (torch.uint64, 0)])
def test_addresses_in_a_signed_tensor_get_a_warning(dtype, warnings, found):
    @triton.jit
    def fill(table):
        tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 1.0)

    target = torch.zeros(1)
    fresh(fill)[(1,)](torch.tensor([target.data_ptr()], dtype=dtype))
    assert [(each.kind, each.severity) for each in found] == [
        ("signed-address", "warning")
    ] * warnings
    assert target.item() == 1


class Weight(torch.nn.Parameter):
    pass


def test_an_address_may_be_in_a_subclass_or_a_bare_storage(found):
    @triton.jit
    def fill(table):
        tl.store(tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32)), 1.0)

    weight, storage = Weight(torch.zeros(1)), torch.zeros(1).untyped_storage()
    fill[(2,)](torch.tensor([weight.data_ptr(), storage.data_ptr()], dtype=torch.uint64))
    assert (found, weight.item(), torch.empty(0).set_(storage).item()) == ([], 1, 1)


def test_the_elements_of_a_vector_load_keep_their_places(found):
    source, target = torch.arange(1024.0), torch.zeros(1024)
    copy[(1,)](source, target, 0, 1024)
    assert (found, target.tolist()) == ([], (source + 1).tolist())
