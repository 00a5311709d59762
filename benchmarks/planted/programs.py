"""Races between programs."""

import torch
import triton.language as tl

from ._case import case, counters, floats, zeros


def _rows():
    return floats(4, 128), zeros(4, 128)


def _rows_and_locks():
    return *_rows(), counters(2)


@case((4,), _rows)
def sum_without_an_atomic(x, out, bug):
    total = tl.sum(tl.load(x + tl.program_id(0) * 128 + tl.arange(0, 128)))
    if bug == 1:
        tl.store(out, tl.load(out) + total)  # finds program-race out
    else:
        tl.atomic_add(out, total)


@case((4,), _rows)
def split_k_with_plain_stores(x, out, bug):
    i = tl.arange(0, 128)
    part = tl.load(x + tl.program_id(0) * 128 + i)
    if bug == 1:
        tl.store(out + i, part)  # finds program-race out
    else:
        tl.atomic_add(out + i, part, sem="relaxed")


@case((4,), _rows)
def blocks_overlap(x, out, bug):
    i = tl.arange(0, 128)
    values = tl.load(x + tl.program_id(0) * 128 + i)
    tl.store(out + tl.program_id(0) * (128 - bug) + i, values)  # finds program-race out


@case((2, 2), _rows)
def second_axis_is_forgotten(x, out, bug):
    row, i = tl.program_id(0) * 2 + tl.program_id(1), tl.arange(0, 128)
    values = tl.load(x + row * 128 + i)
    tl.store(out + (row - bug * tl.program_id(1)) * 128 + i, values)  # finds program-race out


@case((4,), _rows)
def flag_differs_by_program(x, out, bug):
    tl.store(out, 1.0 + bug * tl.program_id(0))  # finds program-race out


@case((3,), _rows)
def next_row_is_read_in_place(x, out, bug):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(x + i, tl.load(x + i + 128 * bug) + 1)  # finds program-race x


@case((4,), lambda: (lambda x: (x, x.view(-1)))(floats(4, 128)))
def arguments_are_one_tensor(x, out, bug):
    row, i = tl.program_id(0), tl.arange(0, 128)
    values = tl.load(x + tl.where(bug == 1, 0, row) * 128 + i)  # finds program-race x
    tl.store(out + row * 128 + i, 2 * values)


@case((4,), _rows)
def first_program_clears_the_sum(x, out, bug):
    i = tl.arange(0, 128)
    if (tl.program_id(0) == 0) & (bug == 1):
        tl.store(out + i, 0.0)
    tl.atomic_add(out + i, tl.load(x + i), sem="relaxed")  # finds program-race out


@case((4,), _rows)
def total_is_read_too_early(x, out, bug):
    tl.atomic_add(out, 1.0)  # finds program-race out
    tl.debug_barrier()
    if (tl.program_id(0) == 0) & (bug == 1):
        tl.store(x, tl.load(out))


@case((4,), lambda: (torch.tensor([0, 1, 2, 1]), floats(4, 128), zeros(4, 128)))
def scatter_with_a_repeated_index(index, x, out, bug):
    row, i = tl.program_id(0), tl.arange(0, 128)
    target = tl.where(bug == 1, tl.load(index + row), row)
    tl.store(out + target * 128 + i, tl.load(x + row * 128 + i))  # finds program-race out


@case((4,), _rows_and_locks)
def each_takes_another_lock(x, out, locks, bug):
    lock, i = locks + tl.program_id(0) % 2 * bug, tl.arange(0, 128)
    while tl.atomic_cas(lock, 0, 1, sem="acquire") == 1:
        pass
    tl.store(out + i, tl.load(out + i) + 1)  # finds program-race out
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@case((4,), _rows_and_locks)
def store_after_the_unlock(x, out, lock, bug):
    i = tl.arange(0, 128)
    while tl.atomic_cas(lock, 0, 1, sem="acquire") == 1:
        pass
    total = tl.load(out + i) + 1  # finds program-race out
    tl.store(out + i, total, mask=bug == 0)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)
    tl.store(out + i, total, mask=bug == 1)


@case((4,), _rows_and_locks)
def unlock_is_relaxed(x, out, lock, bug):
    i = tl.arange(0, 128)
    while tl.atomic_cas(lock, 0, 1, sem="acquire") == 1:
        pass
    tl.store(out + i, tl.load(out + i) + 1)  # finds program-race out
    tl.debug_barrier()
    if bug == 1:
        tl.atomic_xchg(lock, 0, sem="relaxed")
    else:
        tl.atomic_xchg(lock, 0, sem="release")


@case((4,), _rows_and_locks)
def last_program_is_not_the_last_to_finish(x, partial, done, bug):
    row, i = tl.program_id(0), tl.arange(0, 128)
    tl.store(partial + row * 128 + i, tl.load(x + row * 128 + i))
    tl.debug_barrier()
    finished = row
    if bug == 0:
        finished = tl.atomic_add(done, 1)
    if finished == tl.num_programs(0) - 1:
        tl.store(x + i, tl.load(partial + i))  # finds program-race partial
