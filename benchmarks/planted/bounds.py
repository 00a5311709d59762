"""Accesses outside a storage or misaligned."""

import functools

import torch
import triton.language as tl

from ._case import case, counters, floats, zeros


def _vectors():
    return floats(1000), zeros(1000), 1000


@case((4,), _vectors)
def mask_of_the_block(x, out, n, bug):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    inside = tl.where(bug == 1, tl.arange(0, 256), i) < n
    values = tl.load(x + i, mask=inside)  # finds out-of-bounds x
    tl.store(out + i, values, mask=i < n)


@case((4,), _vectors)
def store_one_too_far(x, out, n, bug):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + i, tl.load(x + i, mask=i < n), mask=i < n + bug)  # finds out-of-bounds out


@case((4,), _vectors)
def halo_before_the_start(x, out, n, bug):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    left = tl.load(x + i - 1, mask=(i + bug > 0) & (i < n), other=0.0)  # finds out-of-bounds x
    tl.store(out + i, left, mask=i < n)


@case((1,), _vectors)
def loop_one_turn_too_many(x, out, n, bug):
    total = tl.zeros((128,), tl.float32)
    for _ in range(n // 128 + bug):
        total += tl.load(x + tl.arange(0, 128))  # finds out-of-bounds x
        x += 128
    tl.store(out + tl.arange(0, 128), total)


@case((4,), _vectors)
def gigabytes_away(x, out, n, bug):
    stride = tl.where(bug == 1, n * n * 128, 128).to(tl.int64)
    tl.store(out + tl.program_id(0) * stride + tl.arange(0, 128), 1.0)  # finds out-of-bounds out


@case((3,), lambda: (torch.empty(2**31 + 1, dtype=torch.int8), 2**30))
def offset_wraps_in_32_bits(out, stride, bug):
    narrow = (tl.program_id(0) * stride).to(tl.int64)
    wide = tl.program_id(0).to(tl.int64) * stride
    tl.store(out + tl.where(bug == 1, narrow, wide), 1)  # finds out-of-bounds out


@case((1,), lambda: (floats(8, 32), zeros(8, 32), 32, 1))
def strides_swapped(x, out, row_stride, column_stride, bug):
    rows, columns = tl.arange(0, 8)[:, None], tl.arange(0, 32)[None, :]
    swapped = rows * column_stride + columns * row_stride
    straight = rows * row_stride + columns * column_stride
    tile = tl.load(x + tl.where(bug == 1, swapped, straight))  # finds out-of-bounds x
    tl.store(out + straight, tile)


@case((4,), lambda: (floats(10, 64), torch.tensor([3, -1, 9, 0]), zeros(4, 64)))
def padding_index_is_followed(table, tokens, out, bug):
    token, i = tl.load(tokens + tl.program_id(0)), tl.arange(0, 64)
    row = tl.load(table + token * 64 + i, mask=token + bug >= 0)  # finds out-of-bounds table
    tl.store(out + tl.program_id(0) * 64 + i, row)


@case((1,), lambda: (torch.arange(128).int() % 17, counters(16)))
def histogram_lacks_a_bin(values, bins, bug):
    value = tl.load(values + tl.arange(0, 128))
    tl.atomic_add(bins + value, 1, mask=value < 16 + bug)  # finds out-of-bounds bins


@case((4,), lambda: (counters(2),))
def lock_past_the_locks(locks, bug):
    lock = locks + tl.program_id(0) % (2 + bug)
    while tl.atomic_cas(lock, 0, 1) == 1:  # finds out-of-bounds locks
        pass
    tl.atomic_xchg(lock, 0)


@case((1,), lambda: (zeros(33, dtype=torch.float16),))
def half_atomic_past_the_end(out, bug):
    i = tl.arange(0, 64)
    tl.atomic_add(out + i, 1.0, mask=i < 33 + 8 * bug)  # finds out-of-bounds out


@case((1,), lambda: (zeros(128, dtype=torch.int8), zeros(128)))
def bytes_read_as_words(x, out, bug):
    i, words = tl.arange(0, 128), x.to(tl.pointer_type(tl.int32))
    tl.store(out + i, tl.load(words + i, mask=i < 32 + 96 * bug))  # finds out-of-bounds x


@case((2,), lambda: (floats(128), floats(256), zeros(2, 256)))
def chosen_tensor_is_shorter(short, long, out, bug):
    i, source, n = tl.arange(0, 256), long, 256
    if tl.program_id(0) == 1:
        source, n = short, 128 + bug
    values = tl.load(source + i, mask=i < n)  # finds out-of-bounds short
    tl.store(out + tl.program_id(0) * 256 + i, values)


@functools.cache
def _target():
    return floats(64)


def _table():
    return torch.tensor([_target().data_ptr()], dtype=torch.uint64), zeros(128)


@case((1,), _table)
def pointer_from_a_table(table, out, bug):
    source, i = tl.load(table).to(tl.pointer_type(tl.float32)), tl.arange(0, 128)
    tl.store(out + i, tl.load(source + i, mask=i < 64 + bug))  # finds out-of-bounds None


@case((1,), _table)
def null_pointer_in_a_table(table, out, bug):
    target = tl.where(bug == 1, 0, tl.load(table)).to(tl.pointer_type(tl.float32))
    tl.store(target, 1.0)  # finds out-of-bounds None


@case((1,), lambda: (zeros(1024, dtype=torch.int8), zeros(128)))
def word_at_an_odd_byte(packed, out, bug):
    words, i = (packed + 4 + bug).to(tl.pointer_type(tl.float32)), tl.arange(0, 128)
    tl.store(out + i, tl.load(words + i))  # finds misaligned packed


@case((1,), lambda: (floats(2048), zeros(1024)))
def false_promise_of_alignment(x, out, bug):
    start, i = tl.multiple_of(16 + bug, 16), tl.arange(0, 1024)
    tl.store(out + i, tl.load(x + start + i))  # finds misaligned x


@case((1,), lambda: (zeros(64, dtype=torch.int8),))
def misaligned_counter(header, bug):
    counter = (header + 4 + 2 * bug).to(tl.pointer_type(tl.int32))
    tl.atomic_add(counter, 1)  # finds misaligned header


if "have been removed" not in (tl.make_block_ptr.__doc__ or ""):

    @case((1,), lambda: (floats(20, 32), zeros(32, 32), 20))
    def block_pointer_with_too_many_rows(x, out, rows, bug):
        source = tl.make_block_ptr(x, (rows + bug, 32), (32, 1), (0, 0), (32, 32), (1, 0))
        tile = tl.load(source, boundary_check=(0,), padding_option="zero")  # finds out-of-bounds x
        tl.store(tl.make_block_ptr(out, (32, 32), (32, 1), (0, 0), (32, 32), (1, 0)), tile)

    @case((1,), lambda: (zeros(32, 32),))
    def block_pointer_advanced_too_far(out, bug):
        target = tl.make_block_ptr(out, (32, 32), (32, 1), (0, 0), (16, 32), (1, 0))
        for _ in range(2 + bug):
            tl.store(target, tl.full((16, 32), 1.0, tl.float32))  # finds out-of-bounds out
            target = tl.advance(target, (16, 0))

else:

    @case((1,), lambda: (floats(20, 32), zeros(32, 32), 20))
    def descriptor_with_too_many_rows(x, out, rows, bug):
        source = tl.make_tensor_descriptor(x, [rows + bug, 32], [32, 1], [32, 32])
        tile = source.load([0, 0])  # finds out-of-bounds x
        tl.make_tensor_descriptor(out, [32, 32], [32, 1], [32, 32]).store([0, 0], tile)

    @case((1,), lambda: (zeros(32, 32),))
    def descriptor_moved_too_far(out, bug):
        target = tl.make_tensor_descriptor(out, [64, 32], [32, 1], [16, 32])
        for row in range(0, 32 + 16 * bug, 16):
            target.store([row, 0], tl.full((16, 32), 1.0, tl.float32))  # finds out-of-bounds out
