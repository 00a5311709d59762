"""A plan: one problem on one device, the algorithms that can run it, and their launches."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch
import triton

from .._backend import Backend
from .._choices import VENDOR, record
from .._layouts import allocator
from . import tuning_file
from .algorithms import MatmulAlgorithm, ranked_algorithms
from .config import FP8, Epilogue, GemmConfig, GroupedGemmConfig
from .launches import AlgorithmRunner
from .problem import Operands, Problem
from .reference import run_reference
from .tiles import fp8_dtypes
from .vendor import is_plain_mm, rejects_call, run_vendor

DEFAULT_COUNT = 128
DEFAULT_WORKSPACE_BYTES = 32 * 2**20
# Enough to average over launches, and short enough to try dozens of algorithms.
_WARMUP_MS, _TIMING_MS = 5, 20


@functools.cache
def _machine(backend: Backend) -> str:
    """The device and Triton's version, as the start of a key in the tuning file."""
    name = backend.device.type
    if name in ("xpu", "cuda"):
        name = getattr(torch, name).get_device_name(backend.device)
    return f"{name}, {backend.name} {backend.arch} x{backend.cores}, Triton {triton.__version__}"


def _tuning_key(problem: Problem, backend: Backend) -> str:
    # In the file's schema 1, a grouped config names its scales only if it has one.
    config = repr(problem.config).replace(", a_scale=None, b_scale=None)", ")")
    return f"{_machine(backend)}: {config}, {problem.epilogue.name}"


def _time_us(device: torch.device, call: Callable[[], None]) -> float:
    bench = triton.runtime.driver.active.get_benchmarker()
    on_device = device.index is not None
    with getattr(torch, device.type).device(device) if on_device else contextlib.nullcontext():
        median_ms, _ = bench(call, warmup=_WARMUP_MS, rep=_TIMING_MS, quantiles=(0.5, 0.2))
    return 1000 * float(median_ms)


class MatmulPlan:
    """A product on one device, from `BlasLt.plan`. Threads may share a plan."""

    def __init__(self, problem: Problem, backend: Backend) -> None:
        config = problem.config
        formats = fp8_dtypes(backend)
        for layout in (config.a, config.b, config.d, config.c):
            if layout is not None and layout.dtype in FP8 and layout.dtype not in formats:
                remedy = " or ".join(map(str, formats)) or "a wider dtype"
                raise TypeError(f"{problem.op}: {backend.arch} has no {layout.dtype}; use {remedy}")
        self._problem = problem
        self._backend = backend
        self._ranked = ranked_algorithms(problem, backend)
        self._tuning_key = _tuning_key(problem, backend)
        self._timings = tuning_file.load(self._tuning_key)
        self._default = self._best(self._ranked, DEFAULT_WORKSPACE_BYTES)
        self._triton = self._best_triton(self._ranked, DEFAULT_WORKSPACE_BYTES)
        self._listed: tuple[tuple[int, int], tuple[MatmulAlgorithm, ...]] | None = None
        self._runners: dict[str, Callable[[Operands, Any], None]] = {}
        self._checked_layouts: list[Any] = []
        self._new_result = allocator(config.d.shape, config.d.dtype, backend.device)
        self._is_empty = 0 in config.d.shape
        self._is_plain_mm = is_plain_mm(problem)

    @property
    def config(self) -> GemmConfig | GroupedGemmConfig:
        return self._problem.config

    @property
    def epilogue(self) -> Epilogue:
        return self._problem.epilogue

    @property
    def default_algorithm(self) -> MatmulAlgorithm:
        """The fastest algorithm by saved timings or, if the plan was never tuned, by estimate."""
        return self._default

    @property
    def triton_algorithm(self) -> MatmulAlgorithm:
        """As `default_algorithm`, with the vendor's library left out."""
        return self._triton

    def algorithms(
        self, max_count: int = DEFAULT_COUNT, max_workspace_bytes: int = DEFAULT_WORKSPACE_BYTES
    ) -> tuple[MatmulAlgorithm, ...]:
        """The algorithms within these limits, by estimated time. Nothing is compiled or run."""
        limits = (max_count, max_workspace_bytes)
        # One attribute holds the list with its limits, so no thread sees one without the other.
        listed = self._listed
        if listed is None or listed[0] != limits:
            if max_count < 1 or max_workspace_bytes < 0:
                raise ValueError(
                    "max_count must be at least 1 and max_workspace_bytes at least 0, not "
                    f"{max_count} and {max_workspace_bytes}"
                )
            fitting = [one for one in self._ranked if one.workspace_bytes <= max_workspace_bytes]
            listed = self._listed = (limits, tuple(fitting[:max_count]))
        return listed[1]

    def _best(self, among: tuple[MatmulAlgorithm, ...], workspace_bytes: int) -> MatmulAlgorithm:
        fitting = (one for one in among if one.workspace_bytes <= workspace_bytes)
        return min(fitting, key=lambda one: self._timings.get(one.name, float("inf")))

    def _best_triton(
        self, among: tuple[MatmulAlgorithm, ...], workspace_bytes: int
    ) -> MatmulAlgorithm:
        ours = tuple(one for one in among if one.name != VENDOR)
        return self._best(ours or self._ranked[1:], workspace_bytes)

    def execute(
        self,
        a: torch.Tensor,
        b: torch.Tensor,
        d: torch.Tensor,
        *,
        algorithm: MatmulAlgorithm | None = None,
        workspace: torch.Tensor | None = None,
        stream: torch.Stream | None = None,
        **others: torch.Tensor | None,
    ) -> torch.Tensor:
        """Queue the product on `stream`, by default the current one, and return `d`.

        `others` are those of c, bias, aux, group_sizes, a_scale, b_scale, c_scale, d_scale and
        d_amax that the config and epilogue call for. `workspace` is a flat uint8 tensor; without
        one, PyTorch allocates it. No gradient is recorded.
        """
        operands = self._checked(a, b, d, others)
        if algorithm is None:
            algorithm = self._default
            if workspace is not None and workspace.nbytes < algorithm.workspace_bytes:
                algorithm = self._best(self._ranked, workspace.nbytes)
        elif id(algorithm) not in map(id, self._ranked) and algorithm not in self._ranked:
            raise ValueError(f"{algorithm!r} cannot run this plan: take one from its algorithms()")
        device = self._backend.device
        if stream is None:
            self._run(operands, algorithm, workspace)
        elif stream.device != device:
            raise ValueError(f"the stream is on {stream.device}, and the plan on {device}")
        else:
            with getattr(torch, device.type).stream(stream):
                self._run(operands, algorithm, workspace)
        # Autograd learns that a tensor it saved was overwritten from the version alone.
        torch.autograd.graph.increment_version(d if operands.aux is None else (d, operands.aux))
        return d

    def tune(
        self,
        a: torch.Tensor,
        b: torch.Tensor,
        *,
        max_count: int = DEFAULT_COUNT,
        max_workspace_bytes: int = DEFAULT_WORKSPACE_BYTES,
        **others: torch.Tensor | None,
    ) -> MatmulAlgorithm:
        """Time `algorithms(...)` on these inputs; make the fastest the default, and return it.

        Results go to scratch tensors. Timings are saved, and saved ones are not measured again.
        This synchronises with the device.
        """
        layout = self.config.d
        d = torch.empty_strided(layout.shape, layout.strides, dtype=layout.dtype, device=a.device)
        scratch = {"aux": d, "d_amax": d.new_empty((), dtype=torch.float32)}
        outputs = {name: each for name, each in scratch.items() if name in self._problem.operands}
        operands = self._checked(a, b, d, {**others, **outputs})
        candidates = self.algorithms(max_count, max_workspace_bytes)
        timings = {**self._timings, **tuning_file.load(self._tuning_key)}
        untimed = [one for one in candidates if one.name not in timings]
        if rejects_call(self._problem, operands):
            untimed = [one for one in untimed if one.name != VENDOR]
        if untimed and len(self._ranked) > 1 and not self._is_empty:
            for one in untimed:
                call = functools.partial(self._run, operands, one, None)
                timings[one.name] = round(_time_us(self._backend.device, call), 2)
            tuning_file.save(self._tuning_key, timings)
        self._timings = timings
        self._triton = self._best_triton(candidates, max_workspace_bytes)
        best = self._default = self._best(candidates, max_workspace_bytes)
        return best

    def _checked(
        self, a: torch.Tensor, b: torch.Tensor, d: torch.Tensor, others: dict[str, Any]
    ) -> Operands:
        try:
            operands = Operands(a, b, d, **others)
            signature = [
                None
                if each is None
                else (each.shape, each.stride(), each.dtype, each.device, each.is_neg())
                for each in operands
            ]
        except (TypeError, AttributeError) as error:
            names = ", ".join(self._problem.operands)
            raise TypeError(f"{self._problem.op}: this plan takes the tensors {names}") from error
        if signature != self._checked_layouts:
            self._problem.check(operands, self._backend.device)
            if any(each is not None and each.is_neg() for each in operands):
                raise ValueError(f"{self._problem.op}: call resolve_neg() on a negated view first")
            self._checked_layouts = signature
        if (address := d.data_ptr()) and address in (a.data_ptr(), b.data_ptr()):
            raise ValueError(f"{self._problem.op}: d must not share memory with a or b")
        return operands

    def _partials(self, algorithm: MatmulAlgorithm, workspace: torch.Tensor | None) -> torch.Tensor:
        needed, device = algorithm.workspace_bytes, self._backend.device
        dtype = self._problem.sum_dtype
        if workspace is None:
            return torch.empty(needed // dtype.itemsize, dtype=dtype, device=device)
        flat = workspace.dtype == torch.uint8 and workspace.stride() == (1,)
        fits = workspace.nbytes >= needed and workspace.data_ptr() % dtype.itemsize == 0
        if not (flat and fits and workspace.device == device):
            raise ValueError(
                f"{algorithm.name} needs a workspace of {needed} bytes on {device}: give a flat, "
                "aligned uint8 tensor of that size, or none"
            )
        return workspace[:needed].view(dtype)

    def _run_eager(self, tensors: tuple[Any, ...], triton_only: bool) -> torch.Tensor:
        """`matmul`'s fast path: `_run` into a new tensor, for operands that need no gradient."""
        a, b, bias, a_scale, b_scale = tensors
        algorithm = self._triton if triton_only else self._default
        if algorithm.name == VENDOR and self._is_plain_mm:
            record(self._problem.op, VENDOR)
            return torch.mm(a, b) if bias is None else torch.addmm(bias, a, b)
        d = self._new_result()
        fields = a, b, d, bias, None, None, None, a_scale, b_scale, None, None, None
        operands = tuple.__new__(Operands, fields)
        runner = self._runners.get(algorithm.name)
        if runner is None or algorithm._tile is None or algorithm.workspace_bytes:
            self._run(operands, algorithm, None)
        else:
            record(self._problem.op, algorithm.name)
            runner(operands, None)
        return d

    def _run(
        self, operands: Operands, algorithm: MatmulAlgorithm, workspace: torch.Tensor | None
    ) -> None:
        """Run `algorithm` without checking `operands`."""
        if algorithm.name == VENDOR and rejects_call(self._problem, operands):
            fits = workspace is None or workspace.nbytes >= self._triton.workspace_bytes
            algorithm = self._triton if fits else self._best_triton(self._ranked, 0)
        record(self._problem.op, algorithm.name)
        partials = self._partials(algorithm, workspace) if algorithm.workspace_bytes else None
        if operands.d_amax is not None:
            operands.d_amax.zero_()
        if self._is_empty:
            return
        runner = self._runners.get(algorithm.name)
        if runner is None:
            if algorithm._tile is None:
                run = run_vendor if algorithm.name == VENDOR else run_reference
                runner = functools.partial(run, self._problem)
            else:
                shape = algorithm._tile, algorithm._splits, algorithm._tail
                runner = AlgorithmRunner(self._problem, self._backend, *shape)
            self._runners[algorithm.name] = runner
        runner(operands, partials)
