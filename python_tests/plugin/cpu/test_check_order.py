"""`run --check`: an order that programs get by chance is none, and one that they wait for holds."""

import pytest
import torch
import triton
import triton.language as tl

pytestmark = pytest.mark.usefixtures("found")


def races(found):
    return {each.argument for each in found if each.kind == "program-race"}


@triton.jit
def sum_of_parts(parts, done, out, WAIT: tl.constexpr):
    program = tl.program_id(0)
    tl.store(parts + program, program + 1.0)
    if WAIT == "fence":
        is_last = tl.atomic_add(done, 1, sem="release") == 3
    else:
        tl.atomic_add(done, 1)
        is_last = program == 3
    if is_last:
        if WAIT == "fence":
            tl.atomic_add(done, 0)
        elif WAIT == "poll":
            while tl.atomic_cas(done, 4, 4, sem="acquire") < 4:
                pass
        tl.store(out, tl.sum(tl.load(parts + tl.arange(0, 4))))


@pytest.mark.parametrize(("wait", "racing"), [("no", {"parts"}), ("poll", set()), ("fence", set())])
def test_a_count_orders_programs_only_if_it_is_looked_at(wait, racing, found):
    out = torch.zeros(1)
    sum_of_parts[(4,)](torch.zeros(4), torch.zeros(1, dtype=torch.int32), out, wait)
    assert (races(found), out.item()) == (racing, 10)


def test_an_atomic_does_not_order_itself_after_a_store(found):
    @triton.jit
    def take_tickets(counter, out):
        if tl.program_id(0) == 0:
            tl.store(counter, 0)
        tl.debug_barrier()
        tl.store(out + tl.atomic_add(counter, 1), 1.0)

    take_tickets[(2,)](torch.ones(1, dtype=torch.int32), torch.zeros(2))
    assert races(found) == {"counter"}


@pytest.mark.parametrize(("writers", "racing"), [(2, {"shared"}), (3, set())])
def test_a_value_written_twice_is_read_safely_only_by_a_writer(writers, racing, found):
    @triton.jit
    def read_back(shared, out, writers):
        if tl.program_id(0) < writers:
            tl.store(shared, 5.0)
        tl.debug_barrier()
        tl.store(out + tl.program_id(0), tl.load(shared))

    read_back[(3,)](torch.zeros(1), torch.zeros(3), writers)
    assert races(found) == racing


@pytest.mark.parametrize(
    ("at", "kinds"), [(1, set()), (0, {"program-race"}), (3, {"out-of-bounds"})]
)
def test_a_16_bit_atomic_touches_only_its_half_of_the_word(at, kinds, found):
    @triton.jit(do_not_specialize=["at"])
    def add_beside(out, at):
        if tl.program_id(0) == 0:
            tl.store(out, 1.0)
        else:
            tl.atomic_add(out + at, 2.0)

    out = torch.zeros(3, dtype=torch.float16)
    add_beside[(2,)](out, at)
    assert {each.kind for each in found} == kinds
    assert out.tolist() == [1 + 2 * (at == 0), 2 * (at == 1), 0]


@pytest.mark.parametrize(("relayed", "racing"), [(0, {"data"}), (1, set())])
def test_a_flag_orders_only_what_its_program_knew_of(relayed, racing, found):
    @triton.jit(do_not_specialize=["relayed"])
    def relay(data, flags, relayed):
        program = tl.program_id(0)
        if (program == 2) | ((program == 1) & (relayed == 1)):
            while tl.atomic_cas(flags + program - 1, 1, 1) != 1:
                pass
        if program != 1:
            tl.store(data, tl.load(data) + 1)
        tl.debug_barrier()
        tl.atomic_xchg(flags + program, 1)

    relay[(3,)](torch.zeros(1), torch.zeros(3, dtype=torch.int32), relayed)
    assert races(found) == racing


@pytest.mark.parametrize(("locks", "racing"), [(4, set()), (3, {"sums"})])
def test_a_lock_orders_only_those_who_take_it(locks, racing, found):
    @triton.jit
    def accumulate(sums, locks, count):
        lock, total = locks + tl.program_id(0) % count, sums + tl.program_id(0) % 4
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        tl.store(total, tl.load(total) + 1)
        tl.debug_barrier()
        tl.atomic_xchg(lock, 0)

    sums = torch.zeros(4)
    accumulate[(300,)](sums, torch.zeros(4, dtype=torch.int32), locks)
    assert (races(found), sums.tolist()) == (racing, [75] * 4)
