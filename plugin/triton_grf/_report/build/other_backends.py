"""Compiles with Triton's NVIDIA and AMD back ends, and reads what their compilers report."""

from __future__ import annotations

import contextlib
import io
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from ..._compat.offline.compiling import compile_file
from ..._core.errors import BuildError
from ..._core.vendors import OtherGpu
from .side_compiles import throwaway_cache

_AMD_INSTRUCTION = re.compile(r"^\t[a-z]\w*_\w+", re.MULTILINE)
_NVIDIA_INSTRUCTION_BYTES = 16


@dataclass(frozen=True)
class Usage:
    registers_per_lane: int
    spill_bytes_per_lane: int
    instructions: int
    shared_bytes: int
    num_warps: int


@contextlib.contextmanager
def _ptxas_logs() -> Iterator[list[str]]:
    """Triton runs `ptxas -v` and deletes its output, which alone tells spills from local arrays."""
    logs: list[str] = []
    run = subprocess.run

    def run_and_read(*arguments: Any, **named: Any) -> Any:
        result = run(*arguments, **named)
        if isinstance(log := getattr(named.get("stderr"), "name", None), str):
            logs.append(Path(log).read_text(errors="replace"))
        return result

    with mock.patch.object(subprocess, "run", run_and_read):
        yield logs


def _count(pattern: str, text: str) -> int:
    found = re.findall(pattern, text)
    if not found:
        raise BuildError(f"the compiler's output has nothing like {pattern!r}: upgrade triton-grf")
    return max(map(int, found))


def _nvidia_counts(cubin: bytes, log: str) -> tuple[int, int, int]:
    from elftools.elf.elffile import ELFFile

    spills = _count(r"(\d+) bytes spill stores", log)
    sections = ELFFile(io.BytesIO(cubin)).iter_sections()
    code_bytes = sum(part.data_size for part in sections if part.name.startswith(".text."))
    return (
        _count(r"Used (\d+) registers", log),
        _count(r"(\d+) bytes stack frame", log) if spills else 0,
        code_bytes // _NVIDIA_INSTRUCTION_BYTES,
    )


def _amd_counts(assembly: str) -> tuple[int, int, int]:
    # Spills into accumulator registers are counted too, but take no scratch memory.
    spills = _count(r"\.[sv]gpr_spill_count:\s*(\d+)", assembly)
    return (
        _count(r"\.vgpr_count:\s*(\d+)", assembly),
        _count(r"\.private_segment_fixed_size:\s*(\d+)", assembly) if spills else 0,
        len(_AMD_INSTRUCTION.findall(assembly)),
    )


def measure(path: str, gpu: OtherGpu, options: dict[str, Any]) -> Usage:
    """Compiles an IR file and reads its resource usage. Triton's exceptions pass through."""
    with throwaway_cache(), _ptxas_logs() as logs:
        made = compile_file(path, gpu, options)
    if gpu.backend == "cuda":
        counts = _nvidia_counts(made.binary, "".join(logs))
    else:
        counts = _amd_counts(made.assembly)
    return Usage(*counts, made.shared_bytes, made.num_warps)
