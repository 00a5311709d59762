"""The kinds of live tensor, and how much of each Intel's compiler keeps in registers."""

from __future__ import annotations

import enum


class Kind(enum.Enum):
    HELD = "held"
    # The compiler can produce and consume it a part at a time.
    PASSING = "passing"
    # The result of passing tensors. No store may start until they are all loaded.
    AWAITING_STORE = "awaiting its store"
    CARRIED_POINTER = "carried pointer"
    DPAS_OPERAND = "DPAS operand"
    DPAS_RESULT = "DPAS result"
    # The compiler loads it a slice of K at a time, and only a slice is counted.
    DPAS_SLICE = "slice of a DPAS operand"
    # A 2D block load takes one address for a whole tile.
    BLOCK_ADDRESS = "block address"
    FMA_OPERAND = "FMA operand"
    STREAMED_OPERAND = "streamed FMA operand"
    # Inside a chain of arithmetic, which the compiler may finish one element at a time.
    INTERMEDIATE = "intermediate"
    # These could be rebuilt from what is held anyway, which the compiler sometimes does.
    WIDENED = "widened copy"
    DEFERRABLE = "deferrable"
    INDEX = "index"
    LOOP_INDEX = "index across a loop"
    GENERATED = "generated"
    # These exist only while one op runs.
    MATH_SCRATCH = "math scratch"
    TRIGONOMETRY_SCRATCH = "trigonometry scratch"
    BRANCHING_SCRATCH = "branching math scratch"
    SCAN_SCRATCH = "scan scratch"
    SHARED_ADDRESSES = "shared-memory addresses"


# Fitted by passes/calibrate.py: the fraction that is likely to be held, and its lower bound.
_WEIGHTS = {
    Kind.HELD: (1.0, 1.0),
    Kind.PASSING: (1.0, 0.05),
    Kind.AWAITING_STORE: (0.0, 0.9),
    Kind.CARRIED_POINTER: (0.65, 0.6),
    Kind.DPAS_OPERAND: (0.75, 0.5),
    Kind.DPAS_RESULT: (1.1, 1.1),
    Kind.DPAS_SLICE: (0.75, 0.25),
    Kind.BLOCK_ADDRESS: (0.0, 0.0),
    Kind.FMA_OPERAND: (0.75, 0.5),
    Kind.STREAMED_OPERAND: (0.0, 0.0),
    Kind.INTERMEDIATE: (0.5, 0.05),
    Kind.WIDENED: (0.45, 0.2),
    Kind.DEFERRABLE: (0.2, 0.1),
    Kind.INDEX: (0.05, 0.05),
    Kind.LOOP_INDEX: (0.3, 0.2),
    Kind.GENERATED: (0.75, 0.55),
    Kind.MATH_SCRATCH: (0.9, 0.7),
    Kind.TRIGONOMETRY_SCRATCH: (3.35, 1.0),
    Kind.BRANCHING_SCRATCH: (1.5, 0.7),
    Kind.SCAN_SCRATCH: (2.3, 0.5),
    Kind.SHARED_ADDRESSES: (0.35, 0.3),
}
LIKELY = {kind: likely for kind, (likely, _) in _WEIGHTS.items()}
AT_LEAST = {kind: least for kind, (_, least) in _WEIGHTS.items()}
