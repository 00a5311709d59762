"""What the installed Triton would do with a kernel by its own rule, with no plugin."""

from __future__ import annotations

from ..._compat.triton import release
from ..._core.policy import parse_policy
from ..build.trials import Trials
from ..model.details import StockBuild
from ..model.row import Row


def stock_build(row: Row, as_written: Trials, *, may_build: bool) -> StockBuild | None:
    """None if the answer needs a build that may not be made, or Triton's rule is not recognised."""

    def built(mode: int | None) -> tuple[int, int] | None:
        for build in row.builds:
            is_plain = build.num_warps == row.requested_warps and not (
                build.spread or build.shortened
            )
            if is_plain and build.mode == (mode or "default"):
                return (build.grf, build.spill_bytes or 0) if build.grf else None
        trial = as_written.build(mode, row.requested_warps) if may_build else None
        if trial and trial.grf and not trial.error:
            return trial.grf, trial.spill_bytes or 0
        return None

    option = as_written.job.options.get("large_grf")
    if option and parse_policy(option).kind in ("always", "never", "auto"):
        # Triton's own `grf_mode` does the same.
        return StockBuild(row.grf or 0, row.spill_bytes or 0, builds=1)
    if not (rule := release.stock_rule()) or not (first := built(None)):
        return None
    # Inductor's builds are native.
    most_warps = rule.most_native_warps if row.inductor else None
    if first[1] <= rule.threshold_bytes or (most_warps and (row.requested_warps or 1) > most_warps):
        return StockBuild(*first, builds=1)
    kept = built(rule.rebuild_grf(row.device)) if rule.keeps_rebuild else first
    return StockBuild(*kept, builds=2) if kept else None
