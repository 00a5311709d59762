"""`run --check`: an access that leaves its view is an error only if it damages other data."""

import random

import pytest
import torch
import triton
import triton.language as tl

pytestmark = pytest.mark.usefixtures("found")


def summarized(found):
    return [(each.kind, each.severity, each.argument) for each in found]


@triton.jit(do_not_specialize=["at"], do_not_specialize_on_alignment=["view", "other"])
def touch(view, other, at, value, HOW: tl.constexpr = "store"):
    if HOW == "store":
        tl.store(view + at, value)
    elif HOW == "atomic":
        tl.atomic_add(view + at, value)
    else:
        tl.store(other, tl.load(view + at))


@pytest.mark.parametrize(
    ("how", "at", "value", "severity"),
    [
        ("store", 9, 1.0, None),
        ("store", 10, 1.0, "error"),
        ("store", -1, 1.0, "error"),
        ("store", 10, 0.0, "warning"),
        ("store", 20, 1.0, "warning"),
        ("atomic", 10, 1.0, "error"),
        ("atomic", 10, 0.0, "warning"),
        ("load", 10, 0.0, "warning"),
    ],
)
def test_only_a_change_that_no_argument_covers_is_an_error(how, at, value, severity, found):
    buffer = torch.zeros(64)
    touch[(1,)](buffer[10:20], buffer[30:40], at, value, how)
    assert summarized(found) == [("out-of-view", severity, "view")] * bool(severity)
    assert buffer[10 + at] == value


@triton.jit(noinline=True)
def put(at, target):
    tl.store(target + at, 1.0)


def test_a_view_is_followed_into_a_function_that_is_not_inlined(found):
    @triton.jit(do_not_specialize=["at"])
    def caller(at, unused, view):
        put(at, view)

    for at, expected in ((9, []), (10, [("out-of-view", "error", "view")])):
        caller[(1,)](at, torch.zeros(1), torch.zeros(64)[:10])
        assert summarized(found) == expected


def test_a_forgotten_mask_is_described(found):
    @triton.jit
    def fill(out):
        tl.store(out + tl.program_id(0) * 512 + tl.arange(0, 512), 1.0)

    fill[(3,)](torch.zeros(2048)[:1022])
    text = (
        "store of element 1,022 of `out` is outside its view of shape (1022,) and strides (1,), "
        "and changes memory that no argument covers"
    )
    assert [(each.program, each.text) for each in found] == [((1, 0, 0), text)]


def test_a_view_is_exactly_its_elements(found):
    chance = random.Random(0)
    for _ in range(12):
        numbers = torch.arange(120).view(4, 5, 6)
        cuts = [slice(chance.randrange(2), chance.randint(2, 6), chance.randint(1, 2))] * 3
        cuts[chance.randrange(3)] = slice(None)
        view = numbers[tuple(cuts)].permute(chance.sample(range(3), 3))[None].expand(2, -1, -1, -1)
        first, inside, silent = view.storage_offset(), set(view.flatten().tolist()), set()
        for at in range(120):
            found.clear()
            touch[(1,)](view, torch.zeros(1).long(), at - first, 0, "load")
            silent |= set() if found else {at}
        assert silent == inside


def test_overlapping_windows_cover_all_that_they_hold(found):
    windows = torch.zeros(32)[:20].unfold(0, 8, 3)
    for at in range(21):
        touch[(1,)](windows, None, at, 1.0)
        assert len(found) == (at == 20)


def test_a_warning_does_not_hide_a_later_error_on_its_line(found):
    for value in (0.0, 1.0):
        touch[(1,)](torch.zeros(4)[:2], None, 2, value)
    assert len({each.identity for each in found}) == 2
