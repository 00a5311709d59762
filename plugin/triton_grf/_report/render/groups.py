"""Puts a kernel's configs together, and sums them up."""

from __future__ import annotations

from dataclasses import dataclass

from ..model.row import Row
from ..words import config_of, items_of, printable, short_config


@dataclass(frozen=True)
class Group:
    """All the rows of one kernel's name."""

    rows: list[Row]

    @property
    def name(self) -> str:
        return printable(self.rows[0].name)

    @property
    def has_configs(self) -> bool:
        return len({row.device for row in self.rows}) < len(self.rows)

    def configs(self) -> list[str]:
        """For each row, the settings that set it apart; or the arguments' types, where none do."""
        settings = [items_of(config_of(row)) for row in self.rows]
        if self.has_configs:
            arguments = [items_of(row.specialization) for row in self.rows]
            common, fixed = (set.intersection(*map(set, lists)) for lists in (settings, arguments))
            keys = [(row.device, *own) for row, own in zip(self.rows, settings, strict=True)]
            is_ambiguous = len(set(keys)) < len(keys)
            settings = [
                [text for text in own if text not in common]
                + [
                    text for text in given if is_ambiguous and text not in fixed and text not in own
                ][:2]
                for own, given in zip(settings, arguments, strict=True)
            ]
        return [printable(short_config(", ".join(own))) for own in settings]

    def outcome(self) -> str:
        """Such as "21 of 27 clean", for each device if there are several."""
        parts = []
        for device in (devices := dict.fromkeys(row.device for row in self.rows)):
            rows = [row for row in self.rows if row.device == device]
            clean = sum(not (row.error or row.spill_bytes) for row in rows)
            text = f"{clean:,} of {len(rows):,} clean" if clean else "no clean config"
            parts.append(f"{device}: {text}" if len(devices) > 1 else text)
        return printable("; ".join(parts))


def groups_of(rows: list[Row]) -> list[Group]:
    named: dict[str, list[Row]] = {}
    for row in rows:
        named.setdefault(row.name, []).append(row)
    return list(map(Group, named.values()))
