"""One of Triton's compiled kernels, as the CPU device needs it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..._core import settings
from ..._core.optional_passes import in_order, parse_skips
from ..._core.stderr import captured_stderr
from ..triton import release
from ..triton.binding import runtime_parts
from ..triton.metadata import DECISION_KEY, SKIPPED_KEY, SOURCE_KEY, WORKAROUNDS_KEY, workarounds_in
from ..triton.options import SKIP_OPTION
from .stages import Shape, Stages, silenced

_LAUNCH_OPTIONS = """num_warps num_stages enable_fp_fusion debug warp_size threads_per_warp
    use_barrier reduce_variable_liveness loop_distribute code_sinking
    launch_cooperative_grid""".split()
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


def read_cached(key: str, file_name: str) -> bytes | None:
    """Read a file from Triton's cache, so that `TRITON_CACHE_DIR` governs it too."""
    from triton.runtime.cache import get_cache_manager

    path = get_cache_manager(key).get_file(file_name)
    return Path(path).read_bytes() if path else None


def write_cached(key: str, file_name: str, content: bytes) -> None:
    from triton.runtime.cache import get_cache_manager

    get_cache_manager(key).put(content, file_name)


class Kernel:
    """With `metadata` and `ir`, it is another build of the compiled kernel's source."""

    def __init__(
        self,
        compiled: Any,
        metadata: dict[str, Any] | None = None,
        ir: Mapping[str, Any] | None = None,
    ) -> None:
        self._compiled, self._ir = compiled, ir or compiled.asm
        self._metadata: dict[str, Any] = metadata or compiled.metadata._asdict()
        self.name: str = compiled.name
        self.shape = Shape.of(self._metadata)
        self.triton_version: str = compiled.metadata.triton_version
        self.workarounds = workarounds_in(self._metadata)

    @property
    def function(self) -> Any:
        """The JIT function, or None if the kernel was compiled from IR."""
        return getattr(self._compiled.src, "fn", None)

    @property
    def gpu_name(self) -> str:
        return str(self._metadata["target"].arch.get("name"))

    @property
    def _policy(self) -> str:
        return self._metadata.get("large_grf") or str(settings.policy_table().for_kernel(self.name))

    @property
    def is_stock(self) -> bool:
        return self._policy == "stock"

    @property
    def skipped_on_request(self) -> list[str]:
        tables = settings.skip_table(), parse_skips(self._metadata.get(SKIP_OPTION))
        return in_order(name for table in tables for name in table.for_kernel(self.name))

    @property
    def source_file(self) -> str | None:
        """The Python file of the kernel, or None if it was compiled from IR."""
        function = getattr(self.function, "fn", None)
        return None if function is None else str(function.__code__.co_filename)

    def add_to_decision(self, **entries: object) -> None:
        (self._metadata.get(DECISION_KEY) or {}).update(entries)

    def ir_after(self, stage: str) -> str | None:
        """The IR that a stage gave, or the source file of that kind. None if it was not kept."""
        if stage in self._ir:
            return str(self._ir[stage])
        source = self._compiled.src
        return getattr(source, "src", None) if source.ext == stage else None

    def _settings(self, **changes: Any) -> dict[str, Any]:
        """Metadata with which to compile the kernel again, from its start."""
        outcomes = (DECISION_KEY, SKIPPED_KEY, WORKAROUNDS_KEY)
        kept = {key: value for key, value in self._metadata.items() if key not in outcomes}
        return kept | {"large_grf": "stock" if self.is_stock else "spill"} | changes

    def source_ir(self) -> str | None:
        """TTIR that no pass but the inliner has changed. None for a kernel that began later."""
        if SOURCE_KEY not in self._metadata:
            return self.ir_after("ttir")
        stages = Stages(self._settings(), {})
        return stages.run_only(("inliner", "symbol_dce"), self._metadata[SOURCE_KEY])

    def with_ttgir(self, ttgir: str) -> Kernel:
        llir = Stages(metadata := self._settings(), {}).run("llir", ttgir)
        ir = {"ttir": self.ir_after("ttir"), "ttgir": ttgir, "llir": llir}
        return Kernel(self._compiled, metadata, ir)

    def rebuilt(self, skipped: Collection[str] = (), policy: str | None = None) -> Kernel:
        """Silenced, and without these passes or under this policy. Raises what Triton does."""
        metadata = self._settings(skip_passes=[*self.skipped_on_request, *skipped])
        metadata["large_grf"] = policy or metadata["large_grf"]
        stages, source = Stages(metadata, {}), metadata.get(SOURCE_KEY)
        first = silenced(source or self.ir_after("ttir") or "")
        # What Triton prints of a failure here would only confuse.
        with captured_stderr():
            ir = {"ttir": stages.run("ttir", first) if source else first}
            ir["ttgir"] = stages.run("ttgir", ir["ttir"])
            ir["llir"] = stages.run("llir", ir["ttgir"])
        return Kernel(self._compiled, metadata, ir)

    def launch_options(self) -> dict[str, Any]:
        """Those of Triton's own options that a launch must pass to get this build."""
        defaults = vars(Stages({"target": self._metadata["target"]}, {}).options)
        given = {key: self._metadata[key] for key in _LAUNCH_OPTIONS if key in defaults}
        return {key: value for key, value in given.items() if value != defaults[key]}

    def named_values(self, values: Sequence[Any]) -> dict[str, Any]:
        """A launch's arguments by name, with the constants that it has left out."""
        source = self._compiled.src
        names, given = self.function.arg_names, dict(zip(source.signature, values, strict=False))
        constants = {
            names[path[0]]: value for path, value in source.constants.items() if not path[1:]
        }
        return {name: (given | constants)[name] for name in names}

    def stages_without_dpas(self, num_warps: int, lanes: int) -> Stages:
        """The stages for a GPU with neither DPAS nor 2D block IO."""
        changes = {"num_warps": num_warps, "num_stages": 1}
        changes |= {"threads_per_warp": lanes, "warp_size": lanes}
        return Stages(self._settings(**changes), dict.fromkeys(_GPU_FEATURES, False))

    def arguments(self, values: Sequence[Any]) -> list[Argument]:
        """The launch's values that are passed at run time, and were not compiled in."""
        signature = self._compiled.src.signature
        names, types = list(signature), list(signature.values())
        if {*types[len(values) :]} == {"constexpr"} and release.launcher_ignores_constants():
            types = types[: len(values)]
        parts = runtime_parts(self._compiled.src, types, values)
        return [Argument(str(names[position]), *rest) for position, *rest in parts]
