"""Ranks the configs that an autotuner would time in one launch: the row's `rank`."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace

from ..._core.devices import find_device
from ..._native import builder
from ..._native.costs import COST_FLAGS, read_regions
from ..._native.ranking import Build, Cost, cost_of, order
from ..build.side_compiles import Lowered
from ..formatting import config_of
from ..model.details import Rank
from ..model.job import Contest
from ..model.row import Row


def with_cost(row: Row, contest: Contest, kept: Lowered) -> Row:
    """This takes one more build, as IGC gives its estimate only when it is asked."""
    if (device := find_device(row.device)) is None:
        return row
    record, binary = builder.build(kept.spirv, device, kept.flags + COST_FLAGS)
    if record.error:
        return row
    build = Build(row.grf or 1, row.num_warps or 1, row.spill_bytes or 0, kept.shared_bytes or 0)
    xe_cores = contest.xe_cores or device.xe_cores
    cost = cost_of(read_regions(binary, device), build, contest.workload, device, xe_cores)
    return replace(row, _cost=(contest.launch, cost))


def ranked(rows: list[Row]) -> list[Row]:
    contests: dict[tuple[str, str], dict[int, Cost]] = defaultdict(dict)
    for index, row in enumerate(rows):
        if row._cost:
            contests[row._cost[0], row.device][index] = row._cost[1]
    ranks: dict[int, Rank] = {}
    for costs in (each for each in contests.values() if len(each) > 1):
        indices = list(costs)
        shapes = [re.sub(r"num_stages=\d+", "", config_of(rows[index])) for index in indices]
        places, doubt = order(list(costs.values()), shapes)
        ranks |= {indices[at]: Rank(n, len(costs), not doubt) for n, at in enumerate(places, 1)}
    return [replace(row, rank=ranks.get(index), _cost=None) for index, row in enumerate(rows)]
