"""The round-robin scheduler that is compiled into a kernel whose programs wait for each other.

In each round, every resident program takes one turn, in the order of their slots. They are stalled
if a round leaves memory and every program as an earlier round did, as that would repeat for ever.
More slots then open. With no program left to start, it is a deadlock. Nothing depends on time.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..llvm.emit import Body, Record, Value
from ..llvm.types import GLOBAL, WORD, WORD_BYTES
from . import hashes
from .control import MOST_RESIDENT, Control, Resident, Status, control, program_count
from .resumable import HAS_YIELDED, YIELD, Frame

FIRST_SLOTS = 32
# Programs that count their polls never stall, but may be waiting for one that has not started.
_ROUNDS_BEFORE_MORE_SLOTS = 16
_UNEVEN_ROUNDS = 64
_FINISHED = -1
_COPY = "llvm.memcpy.p1.p1.i64"


def _least(first: Value, second: Value) -> Value:
    return (first < second).choose(first, second)


def _end_round(block: Record) -> None:
    body = block.start.body
    slots, programs = block[Control.SLOTS], program_count(block)
    most = _least(programs, body.word(MOST_RESIDENT))
    can_grow = (block[Control.STARTED] < programs) & (slots < most)
    state = block[Control.MEMORY_HASH] ^ block[Control.FRAME_HASH]
    has_progressed = (block[Control.HAS_STARTED] | block[Control.HAS_FINISHED]).differs(0)
    rounds = has_progressed.choose(body.word(0), block[Control.ROUNDS] + 1)
    is_stalled = ~has_progressed & state.equals(block[Control.EARLIER_HASH])
    with body.when(is_stalled & ~can_grow):
        block[Control.STATUS] = Status.DEADLOCKED
    with body.when(can_grow & (is_stalled | (rounds >= _ROUNDS_BEFORE_MORE_SLOTS))):
        block[Control.SLOTS] = _least(slots + is_stalled.choose(slots, slots >> 2), most)
    # Brent's method: a cycle of any length comes to lie between two powers of two.
    with body.when((rounds & rounds - 1).equals(0)):
        block[Control.EARLIER_HASH] = state
    block[Control.ROUNDS] = rounds
    for word in (Control.HAS_STARTED, Control.HAS_FINISHED, Control.FRAME_HASH, Control.SLOT):
        block[word] = 0


def _sometimes_skip_first_slot(block: Record) -> None:
    """With strict turns, a work queue's tiles that are a grid apart would all go to one program."""
    rounds = block[Control.ALL_ROUNDS] + 1
    block[Control.ALL_ROUNDS] = rounds
    is_due = (rounds & 1).equals(1) & (rounds < _UNEVEN_ROUNDS)
    with rounds.body.when(is_due & (block[Control.SLOTS] > 1)):
        # A round that leaves a program out says nothing of a stall.
        block[Control.SLOT] = block[Control.HAS_STARTED] = 1


@dataclass(frozen=True)
class Turns:
    """A program's saved state is its shared memory, and then each work-item's frame."""

    frame: Frame
    work_items: int
    shared_bytes: int
    # If set, every other program has a turn between two turns of one. Grid barriers rely on that.
    is_fair: bool

    @property
    def _frames_offset_bytes(self) -> int:
        return -(-self.shared_bytes // WORD_BYTES) * WORD_BYTES

    @property
    def saved_bytes(self) -> int:
        return self._frames_offset_bytes + self.work_items * self.frame.size_bytes

    def _resident(self, block: Record) -> Record:
        return Record(block[Control.RESIDENTS]).after(block[Control.SLOT] * len(Resident))

    def _saved(self, block: Record) -> Value:
        return block[Control.SAVED] + block[Control.SLOT] * self.saved_bytes

    def _copy_shared(self, target: Value, source: Value) -> None:
        if self.shared_bytes:
            pointers = ", ".join(str(each.cast("inttoptr", GLOBAL)) for each in (target, source))
            target.body.do(f"call void @{_COPY}({pointers}, {WORD} {self.shared_bytes}, i1 false)")

    def end_turn(self, block: Record, shared: Value) -> None:
        """`shared` is the address of shared memory."""
        body, point = shared.body, block[Control.POINT]
        self._resident(block)[Resident.POINT] = point
        with body.when(point.differs(0)):
            self._copy_shared(self._saved(block), shared)
        with body.when(point.equals(0)):
            block[Control.HAS_FINISHED] = 1
            block[Control.OCCUPIED] -= 1
        block[Control.SLOT] += 1

    def begin_turn(self, block: Record, shared: Value) -> Value:
        """The index of the next program. In a deadlock, the emitted code returns instead."""
        body = shared.body
        has_more = block[Control.STARTED] < program_count(block)

        def is_idle() -> Value:
            with body.when(block[Control.SLOT].equals(block[Control.SLOTS])):
                _end_round(block)
                if not self.is_fair:
                    _sometimes_skip_first_slot(block)
            return ~has_more & self._resident(block)[Resident.POINT].equals(0)

        with body.repeat(is_idle):
            block[Control.SLOT] += 1
        with body.when(block[Control.STATUS].differs(Status.RUNNING.value)):
            body.leave()
        resident = self._resident(block)
        is_first = resident[Resident.POINT].equals(0)
        with body.when(is_first):
            resident[Resident.PROGRAM] = block[Control.STARTED]
            block[Control.STARTED] += 1
            block[Control.OCCUPIED] += 1
            block[Control.HAS_STARTED] = 1
        with body.when(~is_first):
            self._copy_shared(shared, self._saved(block))
        block[Control.FRAMES] = self._saved(block) + self._frames_offset_bytes
        block[Control.IS_FIRST_TURN], block[Control.POINT] = is_first.cast("zext", WORD), 0
        return resident[Resident.PROGRAM]

    def resumption(self, block: Record, item: Value) -> list[Value]:
        """The arguments with which a work-item resumes."""
        frame = Record(block[Control.FRAMES] + item * self.frame.size_bytes)
        start = item.body.word(0)
        point = block[Control.IS_FIRST_TURN].differs(0).choose(start, frame[0])
        frame[0] = _FINISHED
        return [frame.start, point]

    def _define_yield(self) -> Body:
        body = Body(YIELD, "void", [GLOBAL, WORD])
        frame, point = body.parameters
        block = control(body)
        block[Control.POINT] = Record(frame)[0] = point
        with body.count(body.word(self.frame.deciding_words)) as index:
            word = frame.at(index, WORD)
            term = hashes.hash_of(word.cast("ptrtoint", WORD), word.load(WORD))
            block[Control.FRAME_HASH] ^= term
        return body

    def functions(self) -> list[Body]:
        has_yielded = Body(HAS_YIELDED, "i1", [])
        has_yielded.leave(control(has_yielded)[Control.POINT].differs(0))
        return [self._define_yield(), has_yielded, *hashes.functions()]
