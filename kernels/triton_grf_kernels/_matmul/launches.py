"""Turns a problem and an algorithm into prepared kernel launches."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

from .._backend import Backend
from .._block_io import BLOCK_IO_BYTES, HAS_DESCRIPTORS
from .._dependent_launch import has_dependent_launch
from .._launch import Launch
from .algorithms import Tail, cdiv, k_per_split
from .config import FP8, MatrixLayout
from .device import epilogue as flag
from .device.access import (
    DEVICE_DESCRIPTORS,
    HOST_DESCRIPTORS,
    POINTERS,
    RAGGED_DESCRIPTORS,
    RAGGED_ROWS,
)
from .device.arguments import Constants, MatrixStrides, Sizes, VectorStrides, encode
from .device.dot import BF16_PARTS, FAST_ACCUM, THROUGH_FP16, THROUGH_FP32
from .device.product import general_matmul_kernel, matmul_kernel
from .problem import (
    DESCRIPTOR_ALIGNMENT_BYTES,
    Operands,
    Problem,
    Strides,
    fits_block_io,
    fits_descriptor,
)
from .tiles import Tile, kind_of, nvidia_capability, tuning_for

_FLAG_OF = {
    "alpha": flag.ALPHA,
    "bias": flag.BIAS,
    "aux": flag.AUX,
    "c": flag.ADD_C,
    "a_scale": flag.A_SCALE,
    "b_scale": flag.B_SCALE,
    "c_scale": flag.C_SCALE,
    "d_scale": flag.D_SCALE,
    "d_amax": flag.D_AMAX,
    "relu": flag.RELU,
    "gelu": flag.GELU,
    "silu": flag.SILU,
    "m": flag.RAGGED_M,
    "k": flag.RAGGED_K,
    "batch": flag.RAGGED_BATCH,
}
_ALIGNMENT_BYTES = {"tma": DESCRIPTOR_ALIGNMENT_BYTES, "descriptor": BLOCK_IO_BYTES}
# The kernel's first parameters, in order.
_POINTERS = (*Operands._fields, "partials")
_SLOTS = (*_POINTERS, "d_descriptor", "aux_descriptor", "b_head", "b_strip", "d_strip")
_FEWEST_GROUPS = 32
_WIDEST_ACCESS_ELEMENTS = 16
# On an H100 more than this delays the loads that follow.
_PREFETCH_BYTES = 2 * 2**20
# A product with at most this many rows, or bytes along K, lets the next kernel start early.
_SHORT_ROWS, _SHORT_K_BYTES = 64, 2048

Describe = Callable[[torch.Tensor], Any]


def _flags(problem: Problem) -> int:
    features = {*problem.operands, problem.epilogue.activation, problem.ragged}
    if problem.config.alpha != 1:
        features.add("alpha")
    if problem.config.beta == 0:
        features.discard("c")
    return sum(bit.value for name, bit in _FLAG_OF.items() if name in features)


@functools.cache
def _null(device: torch.device, dtype: torch.dtype) -> torch.Tensor:
    """A typed pointer for a parameter that is never read. Nothing is allocated."""
    return torch.empty(0, dtype=dtype, device=device)


def _descriptor_maker(layout: MatrixLayout, rows: int, cols: int, ragged: bool) -> Describe:
    from triton.tools.tensor_descriptor import TensorDescriptor

    strides = Strides.of(layout)
    items, *shape = (1, *layout.shape)[-3:]
    leading = max(strides.row, strides.col)
    order = -1 if strides.by_columns else 1
    height, width = shape[::order]
    sizes, steps = [items if strides.batch else 1, height], [strides.batch or leading]
    if ragged:
        reach = RAGGED_ROWS.value
        sizes, steps = [reach + 1, reach + 1, reach], [2**64 // reach - leading, leading]
    block = [*[1] * len(steps), *[rows, cols][::order]]
    null = _null(torch.device("cpu"), layout.dtype)
    fields = vars(TensorDescriptor(null, [*sizes, width], [*steps, leading, 1], block))

    def describe(tensor: torch.Tensor) -> Any:
        # The constructor's checks take microseconds, and all but alignment were made above.
        descriptor = object.__new__(TensorDescriptor)
        descriptor.__dict__ = {**fields, "base": tensor}
        return descriptor

    return describe


def _grid(problem: Problem, tile: Tile, backend: Backend, across: int) -> int:
    down = cdiv(problem.m, tile.m)
    if problem.ragged == "m":
        down = min(problem.m, down + max(problem.groups - 1, 0))
    tiles = problem.batch * down * across
    return min(tiles, backend.cores) if tile.persistent else tiles


def _precision(problem: Problem, backend: Backend) -> str | None:
    dtype = problem.config.a.dtype
    kind = kind_of(problem, backend)
    if kind == "fp32":
        return BF16_PARTS.value if backend.arch == "xe_hpc" else "ieee"
    if backend.widens_for_dot(dtype):
        return THROUGH_FP32.value
    # Of Intel's releases, only 3.3 has no descriptors.
    if kind == "fp8" and backend.name == "xpu" and not HAS_DESCRIPTORS:
        return THROUGH_FP16.value
    return {"tf32": "tf32", "fp8_fast": FAST_ACCUM.value}.get(kind)


def _descriptor_accesses(problem: Problem, tile: Tile, writes_partials: bool) -> dict[str, Any]:
    """The kind of access for each of a, b, c and d that uses a descriptor. Partial sums are d."""
    config = problem.config
    if tile.form == "descriptor":
        names = set(problem.block_operands)
        if writes_partials:
            sums = MatrixLayout(problem.sum_dtype, (2, problem.m, problem.n))
            names = (names - {"d"}) | ({"d"} if fits_block_io(sums) else set())
        return dict.fromkeys(names, DEVICE_DESCRIPTORS)
    if tile.form != "tma":
        return {}
    accesses = dict.fromkeys(
        "ab", RAGGED_DESCRIPTORS if problem.ragged == "k" else HOST_DESCRIPTORS
    )
    by_rows = fits_descriptor(config.d) and not Strides.of(config.d).by_columns
    # A descriptor's store writes whole 16-byte pieces, even past the end of a row.
    whole_pieces = config.d.shape[-1] * config.d.dtype.itemsize % DESCRIPTOR_ALIGNMENT_BYTES == 0
    # Nor can it stop at a group's end. With c, c's tile uses the shared memory that it needs.
    if by_rows and whole_pieces and problem.ragged != "m" and not (config.beta or writes_partials):
        accesses["d"] = HOST_DESCRIPTORS
    return accesses


def _dependent_launch_arguments(
    problem: Problem, tile: Tile, backend: Backend, flags: int
) -> dict[str, Any]:
    """The kernel's arguments for prefetching `b`, and for letting the next kernel start early."""
    arguments = dict.fromkeys(("b_head_rows", "b_head_bytes", "cores", "launch_dependents"))
    if not has_dependent_launch(backend):
        return arguments
    b, element_bytes = problem.config.b, problem.config.b.dtype.itemsize
    is_short = problem.m <= _SHORT_ROWS or problem.k * element_bytes <= _SHORT_K_BYTES
    arguments["launch_dependents"] = int(is_short and not problem.ragged)
    if flags & (flag.WRITE_PARTIALS.value | flag.SUM_PARTIALS.value):
        return arguments | {"launch_dependents": 1}
    # 8-bit products follow a quantiser, during which memory would be idle.
    is_useful = tile.form == "pointer" or (tile.form == "tma" and element_bytes == 1)
    if is_useful and len(b.shape) == 2 and not problem.ragged and fits_descriptor(b):
        depth = min(problem.k, _PREFETCH_BYTES // (problem.n * element_bytes))
        rows, width = (problem.n, depth) if Strides.of(b).by_columns else (depth, problem.n)
        width_bytes = width * element_bytes & -DESCRIPTOR_ALIGNMENT_BYTES
        arguments.update(b_head_rows=rows, b_head_bytes=width_bytes, cores=backend.cores)
    return arguments


def _problem_arguments(
    problem: Problem, tile: Tile, backend: Backend, described: dict[str, Any]
) -> dict[str, Any]:
    """The kernel's sizes, strides and compile-time constants."""
    config, general = problem.config, tile.form == "general"
    strides = MatrixStrides(*map(Strides.of, (config.a, config.b, config.c, config.d)))
    ranks = {name: len(operand.shape) for name, operand in problem.operands.items()}
    tuples = {
        "sizes": Sizes(problem.batch, problem.n, problem.k, problem.groups),
        "strides": strides,
        "vector_strides": VectorStrides(
            bias_group=problem.n if ranks.get("bias") == 2 else 0,
            a_scale_row=ranks.get("a_scale", 0),
            b_scale_col=min(1, ranks.get("b_scale", 0)),
            b_scale_group=problem.n if ranks.get("b_scale") == 2 else 0,
        ),
    }
    longest_step = max(problem.n, *(each.row + each.col for each in strides))
    along_m = not general and any(each.by_columns for each in (strides.a, strides.c, strides.d))
    m_unit = _WIDEST_ACCESS_ELEMENTS if along_m and problem.m % _WIDEST_ACCESS_ELEMENTS == 0 else 1
    fp8_result = config.d.dtype in FP8
    # Intel's cast to fp8 rounds twice, and in triton-xpu 3.3 saturates at 256.
    own_cast = fp8_result and backend.name == "xpu"
    constants = Constants(
        ENCODED=general,
        GROUPS=max(_FEWEST_GROUPS, triton.next_power_of_2(problem.groups)),
        M_UNIT=m_unit,
        **{f"{name.upper()}_ACCESS": described.get(name, POINTERS).value for name in "abcd"},
        A_BY_COLUMNS="a" in described and strides.a.by_columns,
        B_BY_COLUMNS="b" in described and strides.b.by_columns,
        PERSISTENT=tile.persistent,
        # c may be d, and a descriptor's innermost offset must be aligned.
        SHIFTS_LAST_ROWS=tile.form == "tma" and not (problem.ragged or config.beta or along_m),
        # The tile that `_zero_fill` stores is 64 wide.
        WIDE=general or longest_step * max(tile.m, tile.n, tile.k, 64) >= 2**31,
        PRECISION=_precision(problem, backend),
        INTEGER_SUMS=config.a.dtype == torch.int8,
        D_LIMIT=torch.finfo(config.d.dtype).max if fp8_result else None,
        D_FORMAT=str(config.d.dtype).removeprefix("torch.") if own_cast else None,
        # The approximation's error is below a 16-bit result's rounding, and cuBLAS uses it too.
        NVIDIA_TANH=nvidia_capability(backend) >= 75 and config.d.dtype.itemsize <= 2,
        PDL=has_dependent_launch(backend),
    )
    return {
        **{name: encode(values) if general else values for name, values in tuples.items()},
        "m_units": problem.m // m_unit,
        "consts": Constants(*(None if x is None else tl.constexpr(x) for x in constants)),
    }


def _host_descriptors(
    problem: Problem, tile: Tile, described: dict[str, Any]
) -> list[tuple[int, int, Describe]]:
    """For each host descriptor: its argument's index, its tensor's index, and its constructor."""
    if tile.form != "tma":
        return []
    main_n = tile.n - tile.strip_n
    # The descriptors of `a` and `b` take their tensors' places, so they are made last.
    wanted = [("b_strip", "b", tile.k, tile.strip_n)]
    wanted += [("a", "a", tile.m, tile.k), ("b", "b", tile.k, main_n)]
    if "d" in described:
        wanted += [(f"{name}_descriptor", name, tile.m, main_n) for name in ("d", "aux")]
        wanted += [("d_strip", "d", tile.m, tile.strip_n)]
    makers = []
    for slot, name, rows, cols in wanted:
        if cols and isinstance(layout := problem.operands.get(name), MatrixLayout):
            ragged = described.get(name) is RAGGED_DESCRIPTORS
            describe = _descriptor_maker(layout, rows, cols, ragged)
            makers.append((_SLOTS.index(slot), _SLOTS.index(name), describe))
    return makers


def _nulls(problem: Problem, device: torch.device, splits: int) -> list[tuple[int, torch.Tensor]]:
    """The general kernel's pointers for absent operands, with their most likely dtypes."""
    config = problem.config
    dtypes = {
        "bias": config.bias_dtype,
        "c": config.bias_dtype,
        "aux": config.d.dtype,
        "group_sizes": torch.int32,
        "partials": problem.sum_dtype,
    }
    given = {*problem.operands, *["partials"] * (splits > 1)}
    return [
        (slot, _null(device, dtypes.get(name, torch.float32)))
        for slot, name in enumerate(_POINTERS)
        if name not in given
    ]


class _KernelLaunch:
    """A launch of the kernel. An algorithm with split-K or a tail has two."""

    def __init__(
        self,
        problem: Problem,
        tile: Tile,
        backend: Backend,
        flags: int,
        splits: int = 1,
        columns: range | None = None,
    ) -> None:
        columns = columns or range(problem.n)
        tiles_n = cdiv(len(columns), tile.n)
        general = tile.form == "general"
        writes_partials = bool(flags & flag.WRITE_PARTIALS.value)
        sums_partials = bool(flags & flag.SUM_PARTIALS.value)
        described = _descriptor_accesses(problem, tile, writes_partials)
        self._host_descriptors = _host_descriptors(problem, tile, described)
        self._nulls = _nulls(problem, backend.device, splits) if general else []
        dependent_launch = _dependent_launch_arguments(problem, tile, backend, flags)
        self._prefetches = dependent_launch["b_head_rows"] is not None
        steps_per_split = k_per_split(problem.k, tile, splits) // tile.k
        self._launch = Launch(
            general_matmul_kernel if general else matmul_kernel,
            backend,
            (_grid(problem, tile, backend, tiles_n * splits if writes_partials else tiles_n),),
            large_grf=tile.large_grf,
            simd_width=tile.simd_width,
            dependent=has_dependent_launch(backend),
            same_types=True,
            has_descriptors=bool(self._host_descriptors),
            alpha=problem.config.alpha,
            beta=problem.config.beta,
            flags=flags if general else tl.constexpr(flags),
            # With a constant count, the loads of all the parts are issued together.
            splits=tl.constexpr(splits) if sums_partials and not general else splits,
            first_tile_n=columns.start // tile.n,
            tiles_n=tiles_n,
            steps_per_split=steps_per_split if writes_partials else 0,
            **_problem_arguments(problem, tile, backend, described),
            **dependent_launch,
            BLOCK_M=tile.m,
            BLOCK_N=tile.n,
            BLOCK_K=tile.k,
            STRIP_N=tile.strip_n,
            num_warps=tile.num_warps,
            num_stages=tile.num_stages,
        )

    def __call__(self, operands: Operands, partials: torch.Tensor | None) -> None:
        b_head = operands.b if self._prefetches else None
        slots: list[Any] = [*operands, partials, None, None, b_head, None, None]
        for slot, source, describe in self._host_descriptors:
            slots[slot] = describe(slots[source])
        for slot, null in self._nulls:
            slots[slot] = null
        self._launch(*slots)


class AlgorithmRunner:
    """Runs one algorithm of a problem whose result is not empty. No tensor is kept after a call."""

    def __init__(
        self, problem: Problem, backend: Backend, tile: Tile, splits: int, tail: Tail | None = None
    ) -> None:
        self._problem, self._backend, self._tile, self._splits = problem, backend, tile, splits
        self._is_usable = True
        self._alignment_bytes = _ALIGNMENT_BYTES.get(tile.form)
        flags = _flags(problem)
        if tail is not None:
            parts = (tile, range(tail.start)), (tail.tile, range(tail.start, problem.n))
            self._launches = [
                _KernelLaunch(problem, each, backend, flags, 1, part) for each, part in parts
            ]
        elif splits == 1:
            self._launches = [_KernelLaunch(problem, tile, backend, flags)]
        else:
            summing = tuning_for(backend).summing or tuning_for(backend).general
            self._launches = [
                _KernelLaunch(problem, tile, backend, flag.WRITE_PARTIALS.value, splits),
                _KernelLaunch(problem, summing, backend, flags | flag.SUM_PARTIALS.value, splits),
            ]

    @functools.cached_property
    def _fallback(self) -> AlgorithmRunner:
        """The next pointer tile in the vendor's list. Such tiles accept any alignment."""
        tuning = tuning_for(self._backend)
        tiles = tuning.tiles[kind_of(self._problem, self._backend)]
        later = tiles[tiles.index(self._tile) + 1 :]
        tile = next((tile for tile in later if tile.form == "pointer"), tuning.general)
        return AlgorithmRunner(self._problem, self._backend, tile, self._splits)

    def __call__(self, operands: Operands, partials: torch.Tensor | None) -> None:
        # Addresses are no part of a plan, so their alignment is checked on each call.
        alignment = self._alignment_bytes
        if not self._is_usable or (alignment and _address_bits(operands, partials) % alignment):
            return self._fallback(operands, partials)
        try:
            for each in self._launches:
                each(operands, partials)
        except Exception as error:
            # Intel's releases differ in which descriptors they can compile.
            too_big = isinstance(error, triton.OutOfResources) and self._tile.form != "general"
            if not too_big and self._tile.form != "descriptor":
                raise
            if not too_big:
                warnings.warn(f"matmul: descriptors failed; using pointers: {error}", stacklevel=2)
            self._is_usable = False
            self._fallback(operands, partials)
        return None


def _address_bits(operands: Operands, partials: torch.Tensor | None) -> int:
    bits = operands.a.data_ptr() | operands.b.data_ptr() | operands.d.data_ptr()
    for other in (operands.aux, operands.c, partials):
        if other is not None:
            bits |= other.data_ptr()
    return bits
