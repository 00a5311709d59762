"""A program that waits yields to the others, checked or not, and a deadlock ends the launch."""

import inspect

import pytest
import torch
import triton
import triton.language as tl

from support.cpu_device import executing, fresh


def counters(count):
    return torch.zeros(count, dtype=torch.int32)


def line_of(kernel, text):
    lines, first = inspect.getsourcelines(kernel.fn)
    return next(number for number, line in enumerate(lines, first) if text in line)


@pytest.fixture(params=["plain", "check"])
def silent(request, found):
    """Either mode, with nothing found."""
    with executing(check=request.param == "check"):
        yield
    assert found == []


@triton.jit(noinline=True)
def wait_in_a_callee(flag):
    polls = 0
    while tl.load(flag, volatile=True) != 1:
        # Triton 3.3 drops `volatile`, and only this then keeps the load in the loop.
        tl.debug_barrier()
        polls += 1
    return polls


@triton.jit
def chain(x, sums, flags, polls, POLL: tl.constexpr):
    """Each program adds its row to the sum of the next one's."""
    program, i = tl.program_id(0), tl.arange(0, 256)
    total, flag, count = tl.load(x + program * 256 + i), flags + program + 1, 0
    if program + 1 < tl.num_programs(0):
        if POLL == "cas":
            while tl.atomic_cas(flag, 1, 1) != 1:
                count += 1
        elif POLL == "exchange":
            while tl.atomic_xchg(flag, 0) != 1:
                pass
        elif POLL == "bounded":
            while (tl.atomic_add(flag, 0) != 1) & (count < 10_000):
                count += 1
        else:
            count = wait_in_a_callee(flag)
        total += tl.load(sums + (program + 1) * 256 + i)
    tl.store(sums + program * 256 + i, total)
    tl.store(polls + program, count)
    tl.debug_barrier()
    tl.atomic_xchg(flags + program, 1)


def run_chain(programs, poll, **options):
    x, polls = torch.randint(9, (programs, 256)), counters(programs)
    sums = torch.zeros_like(x)
    fresh(chain)[(programs,)](x, sums, counters(programs), polls, poll, **options)
    assert torch.equal(sums, x.flip(0).cumsum(0).flip(0))
    return polls.tolist()


@pytest.mark.usefixtures("silent")
@pytest.mark.parametrize(("poll", "num_warps"), [("cas", 4), ("exchange", 1), ("bounded", 2)])
def test_a_program_may_wait_for_one_that_has_not_started(poll, num_warps):
    assert run_chain(40, poll, num_warps=num_warps) == run_chain(40, poll, num_warps=num_warps)


@pytest.mark.usefixtures("cpu_device")
def test_a_wait_may_be_on_a_load_in_a_function_that_is_not_inlined():
    run_chain(5, "callee")
    # On 3.3, any other policy polls with an atomic.
    *waited, last = run_chain(5, "callee", large_grf="stock")
    assert (min(waited) > 0, last) == (True, 0)


def test_a_kernel_that_waits_runs_when_others_are_optimised():
    with executing(optimize=True):
        run_chain(3, "exchange", num_warps=1)


@triton.jit
def grid_barrier(arrivals, target):
    tl.debug_barrier()
    tl.atomic_add(arrivals, 1, sem="release")
    while tl.atomic_add(arrivals, 0, sem="acquire") < target:
        pass


@triton.jit(do_not_specialize=["steps", "bug"])
def rotate(rows, arrivals, steps, bug):
    programs = tl.num_programs(0) * tl.num_programs(1)
    program, i = tl.program_id(1) * tl.num_programs(0) + tl.program_id(0), tl.arange(0, 128)
    passed = 0
    for _ in range(steps):
        row = tl.load(rows + (program + 1) % programs * 128 + i)
        if bug == 0:
            passed += programs
            grid_barrier(arrivals, passed)
        tl.store(rows + program * 128 + i, row)
        passed += programs
        grid_barrier(arrivals, passed)


@pytest.mark.usefixtures("silent")
def test_a_cooperative_grid_passes_its_barriers():
    rows = torch.randn(70, 128)
    expected = rows.roll(-3, 0)
    fresh(rotate)[(10, 7)](rows, counters(1), 3, 0, launch_cooperative_grid=True)
    assert torch.equal(rows, expected)


def test_a_race_between_two_grid_barriers_is_found(found):
    @triton.jit
    def between(out, arrivals):
        grid_barrier(arrivals, 2)
        tl.store(out, tl.program_id(0) + 1.0)
        grid_barrier(arrivals, 4)

    between[(2,)](torch.zeros(1), counters(1))
    fresh(rotate)[(2,)](torch.randn(2, 128), counters(1), 1, 1)
    assert {(each.kind, each.argument) for each in found} == {
        ("program-race", "out"),
        ("program-race", "rows"),
    }


@triton.jit
def work_queue(x, out, tickets, tiles, stride, FORM: tl.constexpr):
    i = tl.arange(0, 256)
    if FORM == "for":
        for _ in range(tiles):
            tile = tl.atomic_add(tickets, 1)
            if tile < tiles:
                tl.store(out + tile * stride + i, tl.load(x + tile * 256 + i))
    else:
        tile = tl.atomic_add(tickets, 1, sem=FORM)
        while tile < tiles:
            tl.store(out + tile * stride + i, tl.load(x + tile * 256 + i))
            tile = tl.atomic_add(tickets, 1, sem=FORM)


@pytest.mark.parametrize("form", ["relaxed", "acq_rel", "for"])
@pytest.mark.parametrize("tiles", [2, 7])
def test_the_tiles_of_a_work_queue_go_to_different_programs(form, tiles, found):
    x, out = torch.randn(tiles, 256), torch.zeros(tiles, 256)
    work_queue[(3,)](x, out, counters(1), tiles, 256, form)
    assert (found, torch.equal(out, x)) == ([], True)
    work_queue[(3,)](x, out.zero_(), counters(1), tiles, 208, form)
    assert {(each.kind, each.argument) for each in found} == {("program-race", "out")}


@triton.jit(do_not_specialize=["period"])
def far_tiles(sums, tickets, period, LAST_READS: tl.constexpr):
    tile = tl.atomic_add(tickets, 1)
    while tile < 12:
        tl.store(sums + tile % period, tile + 1)
        tl.debug_barrier()
        tile = tl.atomic_add(tickets, 1)
    if LAST_READS and tile == 12 + tl.num_programs(0) - 1:
        tl.store(tickets, tl.sum(tl.load(sums + tl.arange(0, 16))))


@pytest.mark.parametrize("programs", [2, 3, 4])
def test_a_ticket_does_not_order_tiles_that_are_far_apart(programs, found):
    for period, kinds in ((12, []), (4, ["program-race"]), (8, ["program-race"])):
        found.clear()
        far_tiles[(programs,)](counters(16), counters(1), period, False)
        assert [each.kind for each in found] == kinds


def test_the_last_ticket_orders_all_tiles(found):
    tickets = counters(1)
    far_tiles[(3,)](counters(16), tickets, 12, True)
    assert (found, tickets.item()) == ([], 78)


@pytest.mark.usefixtures("silent")
def test_a_programs_registers_and_shared_memory_outlast_its_wait():
    @triton.jit
    def stream_k(a, b, c, partial, flag, depth):
        rows, half = tl.arange(0, 32), tl.program_id(0)
        tile = rows[:, None] * 32 + rows[None, :]
        total, is_odd = tl.zeros((32, 32), tl.float32), tl.load(a + tile) % 2 == 1
        right = tl.load(b + half * 1024 + tile).to(tl.float16)
        for step in range(depth):
            while tl.atomic_add(flag + 1, 0) < 2 * step + half:
                pass
            left = tl.load(a + (half * depth + step) * 1024 + tile).to(tl.float16)
            total = tl.dot(left, right, total)
            tl.atomic_add(flag + 1, 1)
        if half == 0:
            while tl.atomic_cas(flag, 1, 1) != 1:
                pass
            tl.store(c + tile, tl.where(is_odd, total + tl.load(partial + tile), 0))
        else:
            tl.store(partial + tile, total)
            tl.debug_barrier()
            tl.atomic_xchg(flag, 1)

    a, b, c = torch.randint(4, (2, 3, 32, 32)), torch.randint(4, (2, 32, 32)), torch.zeros(32, 32)
    stream_k[(2,)](a.int(), b.int(), c, c.clone(), counters(2), 3)
    assert torch.equal(c.long(), (a.sum(1) @ b).sum(0) * (a[0, 0] % 2))


def test_a_yield_is_no_barrier_between_warps(found):
    @triton.jit
    def exchange(x, out, flag):
        i = tl.arange(0, 128)
        tl.store(x + i, i + 1.0)
        while tl.load(flag, volatile=True) != 0:
            tl.store(flag + 1, 1)
        tl.store(out + i, tl.load(x + 127 - i))

    exchange[(1,)](torch.zeros(128), torch.zeros(128), counters(2), large_grf="stock")
    assert {(each.kind, each.argument) for each in found} == {("warp-race", "x")}


@triton.jit
def stuck(locks, out, HOW: tl.constexpr):
    program, polls = tl.program_id(0), 0
    if HOW == "kept":
        while tl.atomic_cas(locks, 0, 1) == 1:  # kept
            polls += 1
    elif HOW == "crossed":
        tl.atomic_xchg(locks + program % 2, 1)
        grid_barrier(locks + 2, tl.num_programs(0))
        while tl.atomic_cas(locks + 1 - program % 2, 0, 1) == 1:  # crossed
            tl.store(out + program, 7)
    else:
        is_set = 0
        while is_set == 0:
            while tl.atomic_cas(locks, 0, 1) == 1:  # busy
                pass
            is_set = tl.load(locks + 1)
            tl.atomic_xchg(locks, 0)
    tl.store(out + program, polls)


@pytest.mark.parametrize(
    ("how", "programs", "first", "text"),
    [
        ("kept", 100, 0, "99 of 100 programs would wait here for ever, and 1 has finished"),
        ("crossed", 2, 0, "2 of 2 programs would wait here for ever"),
        ("busy", 3, 0, "3 of 3 programs would wait here for ever"),
    ],
)
def test_a_deadlock_is_a_finding(how, programs, first, text, found):
    stuck[(programs,)](counters(3), counters(programs), how)
    (finding,) = found
    assert (finding.kind, finding.severity, finding.argument) == ("deadlock", "error", "locks")
    assert (finding.line, finding.program) == (line_of(stuck, f"# {how}"), (first, 0, 0))
    assert finding.text.endswith(text)


def test_a_poll_that_the_compiler_took_out_of_its_loop_is_a_deadlock(found):
    @triton.jit
    def hoisted(flag, out):
        polls = 0
        while tl.load(flag) == 0:
            polls += 1
        tl.store(out, polls)

    hoisted[(1,)](counters(1), counters(1))
    assert [(each.kind, "no way out" in each.text) for each in found] == [("deadlock", True)]


@pytest.mark.usefixtures("cpu_device")
def test_unchecked_a_deadlock_raises():
    line = line_of(stuck, "# kept")
    with pytest.raises(RuntimeError, match=rf"test_waiting.py:{line}: error: deadlock in kernel"):
        fresh(stuck)[(2,)](counters(3), counters(2), "kept")


@pytest.mark.usefixtures("silent")
def test_a_loop_that_only_memory_moves_on_is_no_deadlock():
    @triton.jit
    def count_up(counts):
        while tl.atomic_add(counts, 1) < 300:
            pass
        is_done = False
        while not is_done:
            while tl.atomic_cas(counts + 1, 0, 1) == 1:
                pass
            is_done = tl.load(counts + 2) >= 300
            tl.debug_barrier()
            tl.store(counts + 2, tl.load(counts + 2) + 1)
            tl.debug_barrier()
            tl.atomic_xchg(counts + 1, 0)

    counts = counters(3)
    count_up[(2,)](counts)
    assert counts.tolist() == [302, 0, 302]
