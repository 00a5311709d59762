"""Ranks the configs of one launch with the cost model. It calls its heuristics and grid."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...._core import context, settings
from ...._core.devices import Device
from ...._native.ranking import Cost, cost_of, order
from ..binding import Binder, Binding, bind, own_descriptor, set_block_shapes
from ..options import POLICY_OPTIONS
from ..workload import LaunchCounter
from .ahead import AheadCompile
from .profiles import Profile, failure, profiles_of


@dataclass(frozen=True)
class RankedConfig:
    config: Any
    # 1 is the best. A config that does not build has none, and an `error`.
    rank: int | None
    grf: int | None = None
    spill_bytes: int | None = None
    error: str | None = None


@dataclass(frozen=True)
class Ranking:
    # Best first.
    ranked: list[RankedConfig]
    # Why they are in order of their spills alone, if they are.
    doubt: str | None

    def best(self, count: int | None) -> list[RankedConfig]:
        """In doubt, also all those that spill least, however many they are."""
        built = [each for each in self.ranked if each.rank]
        least = sum(each.spill_bytes == built[0].spill_bytes for each in built)
        return built[: max(count, least) if count and self.doubt else count]


def settings_of(config: Any) -> dict[str, Any]:
    """A config may also be a plain mapping, as libraries store them."""
    return dict(config if isinstance(config, Mapping) else config.all_kwargs())


def unwrapped(kernel: Any) -> tuple[Any, list[Any]]:
    """The JIT function under autotuners and heuristics, and those heuristics, outermost first."""
    from triton.runtime import Autotuner, Heuristics

    rules: list[Any] = []
    while isinstance(kernel, Autotuner | Heuristics):
        rules += kernel.values.items() if isinstance(kernel, Heuristics) else ()
        kernel = kernel.fn
    return kernel, rules


def _binding(binder: Binder, rules: list[Any], given: Mapping[str, Any], config: Any) -> Binding:
    named = {name: own_descriptor(value) for name, value in given.items()} | settings_of(config)
    if not isinstance(config, Mapping):
        set_block_shapes(config, named)
    for name, rule in rules:
        named[name] = rule(dict(named))
    return bind(binder, named)


def _native_compile(binding: Binding, target: Any) -> AheadCompile:
    options = {**binding.options, "generate_native_code": True}
    is_stock = settings.policy_table().for_kernel(binding.source.name).kind == "stock"
    if is_stock and options.keys().isdisjoint(POLICY_OPTIONS):
        # The nearest to Triton's own rule, whose builds the plugin does not see.
        options["large_grf"] = "spill"
    return AheadCompile(binding.source, target, options)


def _entry(config: Any, rank: int | None, profile: Profile) -> RankedConfig:
    if profile.build is None:
        return RankedConfig(config, None, error=profile.error)
    return RankedConfig(config, rank, profile.build.grf, profile.build.spill_bytes)


def rank_configs(
    kernel: Any,
    configs: Sequence[Any],
    grid: Any,
    arguments: Mapping[str, Any],
    target: Any,
    device: Device,
    xe_cores: int,
) -> Ranking:
    """Raises `TypeError` if the launch's `arguments`, by name, do not fit the kernel."""
    function, rules = unwrapped(kernel)
    binder, counter = Binder(function, target), LaunchCounter()
    bindings: dict[int, Binding] = {}
    profiles: dict[int, Profile] = {}
    with context.scope(search_cache={}):
        for index, config in enumerate(configs):
            try:
                bindings[index] = _binding(binder, rules, arguments, config)
            except AssertionError as error:  # how Triton refuses the value of an option
                profiles[index] = failure(error)
        compiles = [_native_compile(each, target) for each in bindings.values()]
    profiles.update(zip(bindings, profiles_of(compiles, device), strict=True))
    costs: dict[int, Cost] = {}
    for index, binding in bindings.items():
        if (profile := profiles[index]).build:
            workload = counter.count(profile.ttir, binding.source, binding.values, grid)
            costs[index] = cost_of(profile.regions, profile.build, workload, device, xe_cores)
    shapes = [repr(settings_of(configs[index]) | {"num_stages": 0}) for index in costs]
    places, doubt = order(list(costs.values()), shapes)
    ranks = {list(costs)[place]: rank for rank, place in enumerate(places, 1)}
    indices = [*ranks, *(index for index in range(len(configs)) if index not in ranks)]
    return Ranking([_entry(configs[at], ranks.get(at), profiles[at]) for at in indices], doubt)
