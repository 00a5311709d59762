"""One of Triton's compiled kernels, as the CPU device needs it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..._core.errors import BuildError
from ..triton import release
from ..triton.metadata import DECISION_KEY
from ..triton.modules import parse_module
from ..triton.targets import SPIRV_ONLY_KEY

_GPU_FEATURES = (
    "has_subgroup_matrix_multiply_accumulate",
    "has_subgroup_2d_block_io",
    "has_2d_block_io",
)


class Argument(NamedTuple):
    """A value that a launch passes at run time. A tuple or a descriptor is passed as several."""

    name: str
    # Triton's, such as `*fp32` or `i64`.
    type_name: str
    value: Any


class Shape(NamedTuple):
    """The size of a work-group."""

    num_warps: int
    lanes: int
    shared_bytes: int

    @classmethod
    def of(cls, metadata: dict[str, Any]) -> Shape:
        return cls(metadata["num_warps"], metadata["threads_per_warp"], metadata["shared"])


def to_spirv(llir: str) -> bytes:
    from triton._C.libtriton import intel

    return bytes(intel.translate_to_spirv(llir)[0])


def read_cached(key: str, file_name: str) -> bytes | None:
    """Read a file from Triton's cache, so that `TRITON_CACHE_DIR` governs it too."""
    from triton.runtime.cache import get_cache_manager

    path = get_cache_manager(key).get_file(file_name)
    return Path(path).read_bytes() if path else None


def write_cached(key: str, file_name: str, content: bytes) -> None:
    from triton.runtime.cache import get_cache_manager

    get_cache_manager(key).put(content, file_name)


def _descriptor_parts(descriptor: Any) -> list[tuple[str, Any]]:
    """The types and values that a descriptor made on the host is passed as."""
    sizes = [("i64", size) for size in (*descriptor.shape, *descriptor.strides)]
    flags = []
    if hasattr(descriptor, "padding"):
        flags.append(("i1", descriptor.padding == "nan"))
    if hasattr(descriptor, "round_f32_to_tf32"):
        flags.append(("i1", descriptor.round_f32_to_tf32))
    return [("*i8", descriptor.base), *sizes, *flags, *sizes]


class Stages:
    """Triton's later stages, set up to compile a kernel's IR again."""

    def __init__(self, metadata: dict[str, Any], features: dict[str, bool]) -> None:
        from triton.backends import compiler
        from triton.compiler import make_backend

        arch = {**metadata["target"].arch, **features, SPIRV_ONLY_KEY: True}
        self._metadata, self._backend = (
            metadata,
            make_backend(replace(metadata["target"], arch=arch)),
        )
        # Up to 3.4 an ocloc on PATH overrides what the target says.
        self._backend.properties.update(features)
        # A register mode means nothing here, and the large ones limit the number of warps.
        options = self._backend.parse_options(
            {**metadata, "grf_mode": "default", "large_grf": None}
        )
        self._stages: dict[str, Any] = {}
        language = [compiler.Language.TRITON] if hasattr(compiler, "Language") else []
        self._backend.add_stages(self._stages, options, *language)

    def run(self, stage: str, ir: str) -> str:
        return str(self._stages[stage](parse_module(self._backend, ir), self._metadata))

    @property
    def shape(self) -> Shape:
        """The work-group's size after the stages that have run."""
        return Shape.of(self._metadata)


class Kernel:
    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled
        self.name: str = compiled.name
        self.shape = Shape.of(compiled.metadata._asdict())
        self.triton_version: str = compiled.metadata.triton_version

    @property
    def source_file(self) -> str | None:
        """The Python file of the kernel, or None if it was compiled from IR."""
        function = getattr(getattr(self._compiled.src, "fn", None), "fn", None)
        return None if function is None else str(function.__code__.co_filename)

    def add_to_decision(self, **entries: object) -> None:
        (getattr(self._compiled.metadata, DECISION_KEY, None) or {}).update(entries)

    def ir_after(self, stage: str) -> str | None:
        """The IR that a stage gave, or the source file of that kind. None if it was not kept."""
        if stage in self._compiled.asm:
            return str(self._compiled.asm[stage])
        source = self._compiled.src
        return getattr(source, "src", None) if source.ext == stage else None

    def stages(self) -> Stages:
        return Stages(self._compiled.metadata._asdict(), {})

    def stages_without_dpas(self, num_warps: int, lanes: int) -> Stages:
        """The stages for a GPU with neither DPAS nor 2D block IO."""
        changes = {"num_warps": num_warps, "num_stages": 1}
        changes |= {"threads_per_warp": lanes, "warp_size": lanes}
        metadata = self._compiled.metadata._asdict() | changes
        return Stages(metadata, dict.fromkeys(_GPU_FEATURES, False))

    def _flattened(
        self, types: Sequence[Any], values: Sequence[Any], path: tuple[int, ...] = ()
    ) -> Iterator[tuple[int, str, Any]]:
        if len(types) != len(values):
            raise TypeError(f"kernel {self.name} takes {len(types)} values, not {len(values)}")
        constants = getattr(self._compiled.src, "constants", {})
        for index, (type_name, value) in enumerate(zip(types, values, strict=True)):
            here = (*path, index)
            if type_name == "constexpr" or here in constants:
                continue
            if isinstance(type_name, tuple):
                yield from self._flattened(type_name, value, here)
            elif type_name.startswith("tensordesc"):
                yield from ((here[0], *part) for part in _descriptor_parts(value))
            elif type_name == "nvTmaDesc":
                raise BuildError("it takes an NVIDIA TMA descriptor; use a tensor descriptor")
            else:
                yield here[0], type_name, value

    def arguments(self, values: Sequence[Any]) -> list[Argument]:
        """The launch's values that are passed at run time, and were not compiled in."""
        signature = self._compiled.src.signature
        names, types = list(signature), list(signature.values())
        if {*types[len(values) :]} == {"constexpr"} and release.launcher_ignores_constants():
            types = types[: len(values)]
        parts = self._flattened(types, values)
        return [Argument(str(names[position]), *rest) for position, *rest in parts]
