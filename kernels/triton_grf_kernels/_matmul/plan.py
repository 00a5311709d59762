"""A plan: one problem on one device, the algorithms that can run it, and their launches."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable
from typing import Any

import torch

from .._backend import Backend
from .._choices import VENDOR, is_recording, record
from .._layouts import allocator
from .._overlap import check_apart
from .._tuning import file as tuning_file
from .._tuning import timing
from .algorithms import MatmulAlgorithm, ranked_algorithms
from .config import FP8, Epilogue, GemmConfig, GroupedGemmConfig
from .launches import AlgorithmRunner
from .problem import Operands, Problem
from .reference import run_reference
from .tiles import fp8_dtypes
from .vendor import is_plain_mm, rejects_call, run_vendor

DEFAULT_COUNT = 128
DEFAULT_WORKSPACE_BYTES = 32 * 2**20
_WRITTEN = ("d", "aux", "d_amax")
_log = logging.getLogger("triton_grf_kernels")


def _tuning_name(problem: Problem) -> str:
    # In the file's schema 1, a config names these fields only if they are set.
    config = repr(problem.config).replace(", a_scale=None, b_scale=None)", ")")
    return f"{config.replace(', fast_accum=False', '')}, {problem.epilogue.name}"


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
        self._tuning_key = timing.key_of(backend, _tuning_name(problem))
        self._timings = tuning_file.load(self._tuning_key)
        self._default = self._best(self._ranked, DEFAULT_WORKSPACE_BYTES)
        self._triton = self._best_triton(self._ranked, DEFAULT_WORKSPACE_BYTES)
        self._listed: tuple[tuple[int, int], tuple[MatmulAlgorithm, ...]] | None = None
        self._runners: dict[str, Callable[[Operands, Any], None]] = {}
        self._checked_layouts: list[Any] = []
        self._new_result = allocator(config.d.shape, config.d.dtype, backend.device)
        self._is_empty = 0 in config.d.shape
        self._is_plain_mm = is_plain_mm(problem)
        self._library_failed = False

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
        self._check_apart(operands, workspace)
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
        if self._library_rejects(operands):
            untimed = [one for one in untimed if one.name != VENDOR]
        if untimed and len(self._ranked) > 1 and not self._is_empty:
            for one in untimed:
                call = functools.partial(self._run, operands, one, None)
                timings[one.name] = timing.time_us(self._backend.device, call)
            tuning_file.save(self._tuning_key, timings)
        self._timings = timings
        self._triton = self._best_triton(candidates, max_workspace_bytes)
        best = self._default = self._best(candidates, max_workspace_bytes)
        if timings:
            timing.report(self._problem.op, _tuning_name(self._problem), best.name, timings)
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
        return operands

    def _check_apart(self, operands: Operands, workspace: torch.Tensor | None) -> None:
        """Raise if what is written overlaps another tensor. Only `c` may be the same as `d`."""
        others = {**operands._asdict(), "workspace": workspace}
        c, config = operands.c, self.config
        if c is not None and (
            not config.beta or (config.c == config.d and c.data_ptr() == operands.d.data_ptr())
        ):
            del others["c"]
        for name in (*_WRITTEN, "workspace"):
            if (written := others.pop(name)) is not None:
                check_apart(self._problem.op, name, written, others)

    def _library_rejects(self, operands: Operands) -> bool:
        return self._library_failed or rejects_call(self._problem, self._backend, operands)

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

    def _is_pytorchs_own(self, triton_only: bool) -> bool:
        """True if `torch.mm` or `torch.addmm` is what would run, also for the gradients."""
        untuned_default = not (triton_only or self._timings) and self._default.name == VENDOR
        return untuned_default and self._is_plain_mm and not is_recording()

    def _run_eager(self, tensors: tuple[Any, ...], triton_only: bool) -> torch.Tensor:
        """`matmul`'s fast path: `_run` into a new tensor. Only PyTorch's call has a gradient."""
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
        if algorithm.name == VENDOR and self._library_rejects(operands):
            fits = workspace is None or workspace.nbytes >= self._triton.workspace_bytes
            algorithm = self._triton if fits else self._best_triton(self._ranked, 0)
        partials = self._partials(algorithm, workspace) if algorithm.workspace_bytes else None
        if operands.d_amax is not None:
            operands.d_amax.zero_()
        if self._is_empty:
            return record(self._problem.op, algorithm.name)
        runner = self._runners.get(algorithm.name)
        if runner is None:
            if algorithm._tile is None:
                run = run_vendor if algorithm.name == VENDOR else run_reference
                runner = functools.partial(run, self._problem)
            else:
                shape = algorithm._tile, algorithm._splits, algorithm._tail
                runner = AlgorithmRunner(self._problem, self._backend, *shape)
            self._runners[algorithm.name] = runner
        try:
            runner(operands, partials)
        except RuntimeError as error:
            # Which 8-bit products a library has depends on the card and on PyTorch's build.
            is_8_bit = algorithm.name == VENDOR and operands.a.dtype.itemsize == 1
            if not is_8_bit or isinstance(error, torch.OutOfMemoryError):
                raise
            _log.info("the vendor's library refused %s: %s", self.config, error)
            self._library_failed = True
            return self._run(operands, algorithm, workspace)
        return record(self._problem.op, algorithm.name)
