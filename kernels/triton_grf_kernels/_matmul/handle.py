"""One handle per device, and its cache of plans."""

from __future__ import annotations

import threading
from collections import OrderedDict

import torch

from .._backend import Backend, backend_of, resolve_device
from .config import Epilogue, GemmConfig, GroupedGemmConfig
from .plan import MatmulPlan
from .problem import Problem

_DEFAULT_CACHE_LIMIT = 1024
_HANDLES: dict[Backend, BlasLt] = {}


class BlasLt:
    """Makes plans for one device and keeps the most recently used. Get it with `BlasLt.get`."""

    def __init__(self, backend: Backend) -> None:
        if not isinstance(backend, Backend):
            raise TypeError("a device has one handle: call BlasLt.get(device)")
        self._backend = backend
        self._lock = threading.Lock()
        self._plans: OrderedDict[Problem, MatmulPlan] = OrderedDict()
        self._limit = _DEFAULT_CACHE_LIMIT

    @staticmethod
    def get(device: torch.device | str | torch.Tensor | None = None) -> BlasLt:
        """The handle of this device, or of `default_device()`."""
        return handle_of(backend_of(resolve_device(device)))

    @property
    def device(self) -> torch.device:
        return self._backend.device

    def plan(
        self, config: GemmConfig | GroupedGemmConfig, epilogue: Epilogue = Epilogue.DEFAULT
    ) -> MatmulPlan:
        """The one plan for this problem. It stays usable after it leaves the cache."""
        return self._plan(Problem(config, epilogue))

    def _plan(self, problem: Problem) -> MatmulPlan:
        # Making a plan compiles nothing, so it is quick enough to do under the lock.
        with self._lock:
            plan = self._plans.get(problem)
            if plan is None:
                plan = self._plans[problem] = MatmulPlan(problem, self._backend)
                self._evict()
            else:
                self._plans.move_to_end(problem)
            return plan

    def _evict(self) -> None:
        while len(self._plans) > self._limit:
            self._plans.popitem(last=False)

    @property
    def cache_size(self) -> int:
        """How many plans are cached."""
        with self._lock:
            return len(self._plans)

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
            self._evict()

    def clear_cache(self) -> None:
        """Forget every plan. Saved tuning results are kept."""
        with self._lock:
            self._plans.clear()


def handle_of(backend: Backend) -> BlasLt:
    return _HANDLES.get(backend) or _HANDLES.setdefault(backend, BlasLt(backend))
