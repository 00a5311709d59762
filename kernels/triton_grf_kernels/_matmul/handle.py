"""`BlasLt`: a device's handle, which holds the only cache of its matrix products."""

from __future__ import annotations

import heapq
import itertools
import threading
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field

import torch

from .._backend import Backend, backend_of, resolve_device
from .config import Epilogue, GemmConfig, GroupedGemmConfig
from .plan import MatmulPlan
from .problem import Problem

_DEFAULT_CACHE_LIMIT = 1024
# Calls can differ, as in the stride of a dimension of size 1, and still be the same problem.
_MOST_CALL_KEYS_PER_PLAN = 64
_HANDLES: dict[Backend, BlasLt] = {}
_CLOCK = itertools.count()


@dataclass
class _CacheEntry:
    plan: MatmulPlan
    last_used: int = 0
    call_keys: deque[Hashable] = field(default_factory=deque)


class BlasLt:
    """Makes plans for one device and caches the most recently used. Get it with `BlasLt.get`.

    `matmul` and `grouped_matmul` also index an entry by a key of their call, so that repeating
    the call needs no checks. Those keys are evicted with the entry.
    """

    def __init__(self, backend: Backend) -> None:
        if not isinstance(backend, Backend):
            raise TypeError("a device has one handle: call BlasLt.get(device)")
        self._backend = backend
        self._lock = threading.Lock()
        self._entries: dict[Problem, _CacheEntry] = {}
        self._by_call_key: dict[Hashable, _CacheEntry] = {}
        self._limit = _DEFAULT_CACHE_LIMIT

    @staticmethod
    def get(device: torch.device | str | torch.Tensor | None = None) -> BlasLt:
        """The handle of this device, or of `default_device()`."""
        return handle_of(resolve_device(device))

    @property
    def device(self) -> torch.device:
        return self._backend.device

    def plan(
        self, config: GemmConfig | GroupedGemmConfig, epilogue: Epilogue = Epilogue.DEFAULT
    ) -> MatmulPlan:
        """The cached plan for this config and epilogue. A plan stays usable after eviction."""
        return self._plan(Problem(config, epilogue))

    def _plan(self, problem: Problem, call_key: Hashable = None) -> MatmulPlan:
        # Making a plan compiles nothing, so it is quick enough to do under the lock.
        with self._lock:
            entry = self._entries.get(problem)
            if entry is None:
                entry = self._entries[problem] = _CacheEntry(MatmulPlan(problem, self._backend))
            entry.last_used = next(_CLOCK)
            if call_key is not None and call_key not in self._by_call_key:
                self._by_call_key[call_key] = entry
                entry.call_keys.append(call_key)
                if len(entry.call_keys) > _MOST_CALL_KEYS_PER_PLAN:
                    del self._by_call_key[entry.call_keys.popleft()]
            self._evict_down_to(self._limit)
            return entry.plan

    def _plan_of_call(self, call_key: Hashable) -> MatmulPlan | None:
        """The plan that `_plan` indexed by this key, if it is still cached. Takes no lock."""
        entry = self._by_call_key.get(call_key)
        if entry is None:
            return None
        entry.last_used = next(_CLOCK)
        return entry.plan

    def _evict_down_to(self, size: int) -> None:
        excess = len(self._entries) - size
        for entry in heapq.nsmallest(excess, self._entries.values(), lambda one: one.last_used):
            del self._entries[entry.plan._problem]
            for call_key in entry.call_keys:
                del self._by_call_key[call_key]

    @property
    def cache_size(self) -> int:
        """How many plans are cached."""
        with self._lock:
            return len(self._entries)

    @property
    def cache_limit(self) -> int:
        """How many plans may be cached. Lowering it evicts at once; 0 turns the cache off."""
        return self._limit

    @cache_limit.setter
    def cache_limit(self, limit: int) -> None:
        if not isinstance(limit, int) or limit < 0:
            raise ValueError(f"cache_limit must be a whole number, 0 or more, not {limit!r}")
        with self._lock:
            self._limit = limit
            self._evict_down_to(limit)

    def clear_cache(self) -> None:
        """Forget every plan. Saved tuning results are kept."""
        with self._lock:
            self._evict_down_to(0)


def handle_of(device: torch.device) -> BlasLt:
    backend = backend_of(device)
    return _HANDLES.get(backend) or _HANDLES.setdefault(backend, BlasLt(backend))
