"""What `smooth_and_quantize` did to a model."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

_MOST_NAMES_SHOWN = 4


@dataclass(frozen=True)
class ConversionReport:
    """Errors are relative to the original model's values, on the calibration batches."""

    # The error of each converted layer on its own, by name.
    converted: dict[str, float]
    # The converted layers for which smoothing lowered the error, and so was used.
    smoothed: tuple[str, ...]
    # Why each other linear layer stays as it was, by name.
    left: dict[str, str]
    # The error of the model's output or, if that cannot be compared, of its last linear layer's.
    error: float | None

    def __str__(self) -> str:
        total = len(self.converted) + len(self.left)
        error = "not measurable" if self.error is None else f"{self.error:.1%}"
        lines = [
            f"Converted {len(self.converted)} of {total} linear layers, {len(self.smoothed)} with "
            f"smoothing. The output's error is {error}."
        ]
        by_reason = defaultdict(list)
        for name, reason in self.left.items():
            by_reason[reason].append(name or "the model")
        for reason, names in by_reason.items():
            more = len(names) - _MOST_NAMES_SHOWN
            shown = ", ".join(names[:_MOST_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
            lines.append(f"Left {shown}: {reason}.")
        return "\n".join(lines)
