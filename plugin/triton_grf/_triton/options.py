"""The `large_grf=` and `grf_mode=` compile options, on Intel's backend and on the others."""

from __future__ import annotations

import copy
import functools
from typing import Any

from .. import _settings
from .._policy import Policy, parse_policy, policy_from_options
from . import release
from .offline import is_offline

OPTION_NAMES = ("large_grf", "grf_mode")
# A target with this key is left to Triton, which gives plain SPIR-V for it.
SPIRV_ONLY_KEY = "triton_grf_spirv_only"


def accept_and_ignore(backend: Any) -> None:
    """Let another vendor's backend take the options: a launch rejects what they do not hold."""
    parse_options = backend.parse_options

    @functools.wraps(parse_options)
    def parse(self: Any, given: dict[str, Any]) -> Any:
        options = parse_options(self, given)
        for name in OPTION_NAMES:
            if name in given:
                vars(options).setdefault(name, None)
        return options

    backend.parse_options = parse


def _grf_mode_for(policy: Policy | None) -> str | None:
    """The release's own word for a fixed mode. From 3.7.2 its passes plan for that budget."""
    installed = release.installed()
    numeric = installed.numeric_grf_modes
    if policy is None or policy.kind not in ("always", "never", "auto"):
        return None
    if policy.kind == "always":
        return (str(policy.grf) if installed.has_512_mode else "256") if numeric else "large"
    return "auto" if policy.kind == "auto" else "128" if numeric else "small"


def understand(backend: Any) -> None:
    """Make Intel's backend take both options, and keep the policy they give in `large_grf`."""
    parse_options = backend.parse_options

    @functools.wraps(parse_options)
    def parse(self: Any, given: dict[str, Any]) -> Any:
        # A launch parses its options, and `compile` then parses the result again.
        reparsed = "large_grf_key" in given and given.get("large_grf") is not None
        policy = policy_from_options(
            given.get("large_grf"), None if reparsed else given.get("grf_mode")
        )
        rest = {name: value for name, value in given.items() if name not in OPTION_NAMES}
        if grf_mode := _grf_mode_for(policy):
            rest["grf_mode"] = grf_mode
        options = parse_options(self, rest)
        if policy is not None or "large_grf" in given:
            options.large_grf = policy and str(policy)
            # Under `stock` the backend's hash is untouched, so this kernel carries its own key.
            options.large_grf_key = _settings.cache_identity()
        if is_offline(self.target):
            options.generate_native_code = SPIRV_ONLY_KEY not in self.target.arch
        return options

    backend.parse_options = parse


def explicit_policy(options: Any) -> Policy | None:
    text = getattr(options, "large_grf", None)
    return parse_policy(text) if text else None


def spirv_only(options: Any) -> Any:
    """A copy with which Triton neither picks a register mode nor builds."""
    plain = copy.copy(options)
    plain.grf_mode = "default"
    plain.generate_native_code = False
    return plain
