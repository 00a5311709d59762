"""Reads a kernel's registers and spills from a zebin, Intel's ELF format for GPU kernels."""

from __future__ import annotations

import io
from dataclasses import dataclass
from typing import Any

from .._core import signals
from .._core.errors import InputError

MAGIC = b"\x7fELF"
MAX_INFO_BYTES = 4 * 1024 * 1024
MAX_INFO_DEPTH = 64
MAX_SECTIONS = 4096
SYMBOL_TABLE_KERNEL = "Intel_Symbol_Table_Void_Program"
_FIRST_VERSION_WITH_SPILL_SIZE = (1, 39)


class NoKernelError(InputError):
    """The file is well formed and holds no code: some IGC releases report an overflow so."""


@dataclass(frozen=True)
class KernelInfo:
    name: str
    grf: int
    simd: int
    # Both per hardware thread. Scratch is what is reserved: spills and private arrays, rounded up.
    spill_bytes: int
    scratch_bytes: int
    has_dpas: bool


def _sections(binary: bytes, wanted: str) -> tuple[set[str], bytes | None]:
    """The names of the sections that are not empty, and the contents of the wanted one."""
    from elftools.elf.elffile import ELFFile

    if binary[:4] != MAGIC:
        raise InputError("not a zebin: the ELF magic number is missing")
    try:
        elf = ELFFile(io.BytesIO(binary))
        if elf.num_sections() > MAX_SECTIONS:
            raise ValueError(f"over {MAX_SECTIONS} sections")
        headers = {section.name: section.header for section in elf.iter_sections()}
    except Exception as error:  # pyelftools raises many kinds on damaged input
        signals.reraise(error)
        raise InputError(f"damaged zebin: {error}") from None
    if any(
        header.sh_offset + header.sh_size > len(binary) and header.sh_type != "SHT_NOBITS"
        for header in headers.values()
    ):
        raise InputError("truncated zebin: a section ends after the file does")
    names = {name for name, header in headers.items() if header.sh_size}
    found = headers.get(wanted)
    return names, found and binary[found.sh_offset : found.sh_offset + found.sh_size]


def embedded_spirv(binary: bytes) -> bytes | None:
    """The SPIR-V that the binary was built from, which ocloc stores in it."""
    return _sections(binary, ".spv")[1]


def _parse_info(text: bytes) -> Any:
    import yaml

    if len(text) > MAX_INFO_BYTES:
        raise InputError(f"damaged zebin: .ze_info is over {MAX_INFO_BYTES:,} bytes")
    # Every scalar stays text: other loaders make a bool of a kernel named `off`.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    text = text.rstrip(b"\0")
    try:
        # libyaml builds its tree by recursion in C, where too deep a one would end the process.
        depth = 0
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent):
                raise ValueError("it has an alias, which no compiler writes")
            if depth > MAX_INFO_DEPTH:
                raise ValueError(f"nested more than {MAX_INFO_DEPTH} deep")
        return yaml.load(text, loader)
    except (yaml.YAMLError, ValueError) as error:
        signals.reraise(error)
        raise InputError(f"damaged zebin: .ze_info: {' '.join(str(error).split())}") from None


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ValueError(f"{text!r} is not a count")
    return int(text)


def read_kernel_info(binary: bytes, name: str | None = None) -> KernelInfo:
    """Read the `.ze_info` of the kernel called `name`, or else of the first that has code."""
    sections, text = _sections(binary, ".ze_info")
    info: Any = (text and _parse_info(text)) or {}
    try:
        kernels = [
            kernel
            for kernel in info.get("kernels") or []
            if f".text.{kernel['name']}" in sections and kernel["name"] != SYMBOL_TABLE_KERNEL
        ]
        if not kernels:
            raise NoKernelError("the binary holds no kernel")
        kernel = next((kernel for kernel in kernels if kernel["name"] == name), kernels[0])
        version = tuple(int(part) for part in str(info["version"]).split("."))
        return _facts_of(kernel, version)
    except NoKernelError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        signals.reraise(error)
        raise InputError(f"damaged zebin: .ze_info lacks or misstates {error}") from None


def read_costs(binary: bytes) -> list[tuple[int, int]]:
    """IGC's estimate of cycles and bytes loaded: outside all loops, and then in each loop's body.

    It is empty unless the build asked for it.
    """
    info: Any = _parse_info(_sections(binary, ".ze_info")[1] or b"") or {}
    kernels = (
        each for each in info.get("kernels_cost_info") or [] if each["name"] != SYMBOL_TABLE_KERNEL
    )
    costs = next((kernel.get("Kcm_loop_costs") for kernel in kernels), None) or []
    return [(_count(cost["cycle"]), _count(cost["bytes_loaded"])) for cost in costs]


def _facts_of(kernel: dict[str, Any], version: tuple[int, ...]) -> KernelInfo:
    environment = kernel["execution_env"]
    scratch = [
        buffer
        for buffer in kernel.get("per_thread_memory_buffers") or []
        if buffer["type"] == "scratch"
    ]
    spill_bytes = _count(environment.get("spill_size", "0"))
    if version < _FIRST_VERSION_WITH_SPILL_SIZE:
        # Old compilers give only the buffer, whose size bounds the spill from above.
        spill_bytes = sum(
            _count(buffer["size"]) for buffer in scratch if buffer["usage"] != "private_space"
        )
    return KernelInfo(
        name=str(kernel["name"]),
        grf=_count(environment["grf_count"]),
        simd=_count(environment["simd_size"]),
        spill_bytes=spill_bytes,
        scratch_bytes=max((_count(buffer["size"]) for buffer in scratch), default=0),
        has_dpas=environment.get("has_dpas") == "true",
    )
