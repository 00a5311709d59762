"""The compile options `large_grf=`, `grf_mode=` and `skip_passes=`, on every vendor's backend."""

from __future__ import annotations

import copy
from typing import Any

from ..._core.errors import InputError
from ..._core.optional_passes import parse_skips
from ..._core.policy import Policy, parse_policy, policy_from_options
from . import release
from .targets import SPIRV_ONLY_KEY, is_offline

POLICY_OPTIONS = ("large_grf", "grf_mode")
SKIP_OPTION = "skip_passes"
OPTION_NAMES = (*POLICY_OPTIONS, SKIP_OPTION)
# Given to `triton.compile` by a caller that reads the native binary, and cannot use SPIR-V.
NEEDS_BINARY_OPTION = "large_grf_needs_binary"
_COUNTS = ("128", "256", "512")


class _AcceptingOptions(dict[str, Any]):
    """The `__dict__` of an options object, which also accepts our options' names.

    A launch looks each of its keywords up there. Nothing of ours is stored, so the cache key and
    the metadata stay those of a plain launch.
    """

    def __contains__(self, name: object) -> bool:
        return name in OPTION_NAMES or super().__contains__(name)


def accept_and_ignore(
    parse_options: Any, backend: Any, given: dict[str, Any], *args: Any, **kwargs: Any
) -> Any:
    """`parse_options` for another vendor's backend."""
    options = parse_options(backend, given, *args, **kwargs)
    if any(name in given for name in OPTION_NAMES):
        object.__setattr__(options, "__dict__", _AcceptingOptions(vars(options)))
    return options


def _grf_mode_for(policy: Policy | None) -> str | None:
    """This release's `grf_mode` for a fixed mode. From 3.7.2 its passes use that budget."""
    installed = release.installed()
    numeric = installed.numeric_grf_modes
    if policy is None or policy.kind not in ("always", "never", "auto"):
        return None
    if policy.kind == "always":
        return (str(policy.grf) if installed.has_512_mode else "256") if numeric else "large"
    return "auto" if policy.kind == "auto" else "128" if numeric else "small"


def _is_tritons_own(grf_mode: object) -> bool:
    """True for a register count, such as '192', that has no policy but that Triton may know."""
    other = isinstance(grf_mode, str) and grf_mode.isdigit() and grf_mode not in _COUNTS
    return other and release.installed().has_more_modes


def _skips(value: object) -> str:
    try:
        return str(parse_skips(value))
    except InputError as error:
        raise InputError(f"{SKIP_OPTION}: {error}") from None


def parse_with_policy(
    parse_options: Any, backend: Any, given: dict[str, Any], *args: Any, **kwargs: Any
) -> Any:
    """`parse_options` for Intel's backend. The policy of both options is kept in `large_grf`."""
    from ..._native.identity import cache_identity
    from .gpu_checks import check_against_gpu

    # A launch parses its options, and `compile` then parses the result again.
    reparsed = "large_grf_key" in given and given.get("large_grf") is not None
    large_grf, grf_mode = given.get("large_grf"), given.get("grf_mode")
    rest = {name: value for name, value in given.items() if name not in OPTION_NAMES}
    if (
        _is_tritons_own(grf_mode)
        and large_grf in (None, "stock")
        and not is_offline(backend.target)
    ):
        policy: Policy | None = Policy("stock")
        rest["grf_mode"] = grf_mode
    else:
        policy = policy_from_options(large_grf, None if reparsed else grf_mode)
        if word := _grf_mode_for(policy):
            rest["grf_mode"] = word
    options = parse_options(backend, rest, *args, **kwargs)
    if policy is not None or "large_grf" in given:
        options.large_grf = policy and str(policy)
        # Under `stock` the backend's hash is untouched, so this kernel carries its own key.
        options.large_grf_key = cache_identity()
    if SKIP_OPTION in given:
        options.skip_passes = _skips(given[SKIP_OPTION])
    if is_offline(backend.target):
        options.generate_native_code = SPIRV_ONLY_KEY not in backend.target.arch
    else:
        check_against_gpu(backend, options, needs_binary=NEEDS_BINARY_OPTION in given)
    return options


def explicit_policy(options: Any) -> Policy | None:
    text = getattr(options, "large_grf", None)
    return parse_policy(text) if text else None


def spirv_only(options: Any) -> Any:
    """A copy of the options with which Triton neither picks a register mode nor builds."""
    plain = copy.copy(options)
    plain.grf_mode = "default"
    plain.generate_native_code = False
    return plain
