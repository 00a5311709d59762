"""The plugin's entries in a kernel's metadata, which Triton stores in its cache with the binary."""

from __future__ import annotations

from typing import Any

# The decision record, once a build has been kept.
DECISION_KEY = "large_grf_decision"
# For a kernel that the driver will build: what the policy needs to know at that time.
PLAN_KEY = "large_grf_plan"


def builds_in(metadata: dict[str, Any]) -> list[dict[str, Any]]:
    """The builds made at compile time, on either path."""
    decision, plan = metadata.get(DECISION_KEY) or {}, metadata.get(PLAN_KEY) or {}
    return list(decision.get("builds") or plan.get("trials") or [])
