"""A launch takes signals, stops when their handler raises, and shows progress on a terminal."""

import contextlib
import os
import signal
import sys

import pytest
import torch
import triton
import triton.language as tl

from support.cpu_device import executing, fresh
from triton_grf._cpu import supervision
from triton_grf._cpu.schedule import host

# Without a stop, each of these launches would take hours.
ENDLESS = 2**31 - 1


@contextlib.contextmanager
def alarm(handler, seconds=0.03):
    before = signal.signal(signal.SIGALRM, lambda *_: handler())
    # It repeats, because Python drops what a handler raises inside a garbage collector's callback.
    signal.setitimer(signal.ITIMER_REAL, seconds, 10)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def interrupt():
    raise KeyboardInterrupt


@triton.jit(noinline=True)
def churn(out):
    value = tl.load(out)
    while value < 1000:
        value = tl.sin(value) + 1
    return value


@triton.jit(do_not_specialize=["steps"])
def busy(steps, out, LOOP: tl.constexpr):
    i = tl.arange(0, 128)
    value = i.to(tl.float32)
    if LOOP == "callee" and steps > 2:
        value += churn(out)
    for _ in range(steps):
        if LOOP == "reduction":
            value = tl.sin(value + tl.sum(value))
        elif LOOP == "poll":
            value += tl.atomic_add(out + 1, 1.0)
        else:
            value = tl.sin(value) + 1
    if LOOP == "before a barrier":
        value += tl.sum(value)
    tl.store(out + 128 + i, tl.where(value == 0.12345, 2.0, 1.0), mask=tl.program_id(1) == 0)


@pytest.mark.parametrize(
    ("mode", "loop"),
    [
        *(("plain", loop) for loop in ("alone", "before a barrier", "reduction", "callee", "poll")),
        *(("check", loop) for loop in ("alone", "before a barrier")),
        *(("optimize", loop) for loop in ("alone", "reduction")),
    ],
)
def test_a_long_program_and_a_huge_grid_are_stopped(mode, loop):
    out = torch.zeros(256)
    with executing(optimize=mode == "optimize", check=mode == "check"):
        kernel = fresh(busy)
        kernel[(1,)](2, out, loop)
        with alarm(interrupt), pytest.raises(KeyboardInterrupt):
            kernel[(1,)](ENDLESS, out.zero_(), loop)
        assert not out[128:].any()
        with alarm(interrupt), pytest.raises(KeyboardInterrupt):
            kernel[(65535, 65535)](0, out, loop)
        kernel[(1,)](2, out.zero_(), loop)
        assert out[128:].eq(1).all()


@pytest.mark.usefixtures("cpu_device")
def test_a_handler_that_returns_runs_during_the_launch_which_goes_on():
    @triton.jit(do_not_specialize=["most"])
    def until_told(flag, most):
        polls = 0
        while (tl.atomic_add(flag, 0) == 0) & (polls < most):
            polls += 1
        tl.store(flag + 1, tl.atomic_add(flag, 0))

    flag = torch.zeros(2, dtype=torch.int32)
    until_told[(1,)](flag, 0)
    with alarm(lambda: flag[0].fill_(5)):
        until_told[(1,)](flag, ENDLESS)
    assert flag.tolist() == [5, 5]


@pytest.mark.usefixtures("cpu_device")
@pytest.mark.parametrize("programs_in_a_part", [2, 7, 31])
def test_a_grid_that_is_launched_in_parts_is_whole(programs_in_a_part, monkeypatch):
    @triton.jit
    def mark(out):
        row = tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)
        tl.atomic_add(out + row * tl.num_programs(0) + tl.program_id(0), tl.num_programs(2))

    monkeypatch.setattr(host, "_MOST_WORK_ITEMS_IN_A_PART", programs_in_a_part * 128)
    out = torch.zeros(61, dtype=torch.int32)
    mark[(3, 5, 4)](out)
    assert out.tolist() == [4] * 60 + [0]


@pytest.mark.usefixtures("cpu_device")
def test_progress_is_shown_only_on_a_terminal_and_then_erased(monkeypatch, capsys):
    def run_for_a_while():
        with alarm(interrupt, 0.1), pytest.raises(KeyboardInterrupt):
            kernel[(1000,)](ENDLESS, torch.zeros(256), "alone")

    kernel = fresh(busy)
    kernel[(1,)](2, torch.zeros(256), "alone")
    monkeypatch.setattr(supervision, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(supervision, "_POLL_SECONDS", 0.01)
    run_for_a_while()
    assert capsys.readouterr().err == ""
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "w") as stream:
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stderr", stream)
            run_for_a_while()
        stream.write("end")
        stream.flush()
        text = b""
        while not text.endswith(b"end"):
            text += shown.read(4096)
    assert b" of 1,000 programs of busy have started, " in text
    assert text.endswith(b" s\r\x1b[Kend")
