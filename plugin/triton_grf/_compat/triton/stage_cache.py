"""Serves Triton's stages from the cache of an autotuning search, keyed by all that they read.

That is how a real compile gets what was compiled ahead. Configs with the same IR are also lowered
only once: `num_stages` changes nothing in a kernel with no loop, and many are tuned over it.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ..._core import context, search_cache, settings
from .modules import exact_text, parse_module

_GIVING_MODULES = ("make_ttir", "make_ttgir")
_GIVING_TEXT_OR_BYTES = ("make_llir", "make_spv")
_SPENT_BY_TTGIR = "num_stages"
_OF_TRITONS_CACHE_ENTRY = ("hash", "cache_dir")


def with_cached_stages(backend: Any) -> Any:
    """A copy of the backend whose stages use the cache. Outside a search, the backend itself."""
    if context.current().search_cache is None:
        return backend
    cached = object.__new__(type(backend))
    vars(cached).update(vars(backend))
    for name in (*_GIVING_MODULES, *_GIVING_TEXT_OR_BYTES):
        setattr(cached, name, functools.partial(_run_stage, backend, name))
    return cached


def _reads_spent_option(stage: Callable[..., Any]) -> bool:
    code = getattr(inspect.unwrap(stage), "__code__", None)
    return code is None or _SPENT_BY_TTGIR in (*code.co_names, *code.co_consts)


def _knobs() -> list[dict[str, Any]]:
    """The Triton knobs that the program has assigned, which need not show in the environment."""
    import triton

    knobs = getattr(triton, "knobs", None)
    return [vars(getattr(knobs, name)) for name in ("compilation", "language", "intel") if knobs]


def _text_of(value: Any, unread: tuple[str, ...]) -> str:
    """A value as text for a key. Options have attributes that their `repr` leaves out."""
    items = value if isinstance(value, dict) else getattr(value, "__dict__", None)
    if items is None:
        return repr(value)
    return repr([(name, items[name]) for name in sorted(items) if name not in unread])


def _changes(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in after.items() if k not in before or before[k] != v}


def _run_stage(
    backend: Any, name: str, source: Any, metadata: dict[str, Any], *rest: Any, **named: Any
) -> Any:
    stage, on_miss = getattr(backend, name), context.current().on_cache_miss
    if named or not rest:
        return stage(source, metadata, *rest, **named)
    gives_module, options = name in _GIVING_MODULES, vars(rest[0])
    is_spent = not (gives_module or _reads_spent_option(stage))
    unread = (*_OF_TRITONS_CACHE_ENTRY, *([_SPENT_BY_TTGIR] if is_spent else []))
    inputs = (metadata, *rest, getattr(backend, "properties", None), *_knobs())
    variables = settings.policy_table(), settings.skip_table()
    key = (
        getattr(stage, "__func__", stage),
        str(source),
        variables,
        *(_text_of(each, unread) for each in inputs),
    )
    if on_miss and not search_cache.has(key):
        on_miss()

    def run() -> tuple[Any, dict[str, Any], dict[str, Any]]:
        before = dict(metadata), dict(options)
        result = stage(source, metadata, *rest)
        # The next stage changes a module in place, so its text is kept.
        kept = exact_text(result) if gives_module else result
        return kept, _changes(before[0], metadata), _changes(before[1], options)

    (kept, metadata_changes, option_changes), _ = search_cache.get_or_compute(key, run)
    metadata.update(metadata_changes)
    options.update(option_changes)
    # Parsing renames values, so only modules that were both parsed give the next stage equal keys.
    return parse_module(backend, kept) if gives_module else kept
