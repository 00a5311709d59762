"""The facts about a GPU that the analyses need."""

from __future__ import annotations

from dataclasses import dataclass

# For the thread's payload, its scalars and the message in flight, none of which the IR shows.
_RESERVED_BYTES = 768


@dataclass(frozen=True)
class Machine:
    """`register_bytes` is the width of one general register: 32 on Xe-HPG, 64 from Xe-HPC on."""

    register_bytes: int

    @property
    def streams_fma_operands(self) -> bool:
        """True if the compiler loads an FMA dot's operands as it needs them, not all at first."""
        return self.register_bytes > 32

    def budget_bytes(self, grf: int) -> int:
        """The bytes that a hardware thread with `grf` registers has for tensors."""
        return grf * self.register_bytes - _RESERVED_BYTES
