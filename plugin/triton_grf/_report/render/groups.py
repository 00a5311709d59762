"""Groups the rows of each kernel, and summarises its configs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..formatting import config_of, items_of, printable, short_config
from ..gate.kernels import grouped
from ..model.row import Row
from . import summary


@dataclass(frozen=True)
class Group:
    """All the rows that have one kernel name."""

    rows: list[Row]

    @property
    def name(self) -> str:
        return printable(self.rows[0].name)

    @property
    def has_configs(self) -> bool:
        return len({row.device for row in self.rows}) < len(self.rows)

    def configs(self) -> list[str]:
        """For each row, the settings that distinguish it, plus argument types if those do not."""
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
        """A summary such as "21 of 27 clean", for each device if there are several."""
        parts, devices = [], grouped(self.rows, lambda row: row.device)
        for device, rows in devices.items():
            clean = sum(not (row.error or row.spill_bytes) for row in rows)
            text = f"{clean:,} of {len(rows):,} clean" if clean else "no clean config"
            parts.append(f"{device}: {text}" if len(devices) > 1 else text)
        return printable("; ".join(parts))

    def table_rows(self, shown: list[Row], emphasis: type[str] = str) -> Iterator[list[str]]:
        """The cells of the `shown` rows, under a summary row if the kernel has several configs."""
        configs, name = dict(zip(map(id, self.rows), self.configs(), strict=True)), self.name
        if shown and self.has_configs:
            yield [name, *[""] * (len(summary.HEADERS) - 2), emphasis(self.outcome())]
            name = ""
        yield from ([name, configs[id(row)], *summary.cells_of(row)[2:]] for row in shown)


def groups_of(rows: list[Row]) -> list[Group]:
    return list(map(Group, grouped(rows, lambda row: row.name).values()))
