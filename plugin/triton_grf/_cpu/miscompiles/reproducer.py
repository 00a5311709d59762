"""Writes a script that shows a miscompile with only torch and Triton, for a bug report."""

from __future__ import annotations

import base64
import hashlib
import re
import textwrap
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..._compat.offline import tensors
from ..._compat.offline.kernel import Kernel
from ..._compat.offline.python_source import NotReproducible, PythonSource
from ..._core.log import warn_once
from ..check.findings import Finding
from .source import WrongOutput, bytes_at

_SCRIPT = """\
{heading}
import base64
import zlib

import torch
import triton

{definitions}


def _storage(text):
    content = bytearray(zlib.decompress(base64.b64decode(text)))
    return torch.frombuffer(content, dtype=torch.uint8).to("xpu")


def _tensor(storage, dtype, shape, strides, offset):
    tensor = torch.empty(0, dtype=dtype, device="xpu")
    return tensor.set_(storage.untyped_storage(), offset, shape, strides)


def _element(storage, offset_bytes, dtype):
    return storage[offset_bytes : offset_bytes + dtype.itemsize].cpu().view(dtype).item()


{storages}
triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="xpu"))
{before}{kernel}[{grid}](
{arguments}
)
torch.xpu.synchronize()
{checks}
"""


class _Data:
    """The launch's tensors, as expressions over the script's storages."""

    def __init__(self) -> None:
        self.storages: dict[int, tuple[str, tensors.Extent]] = {}
        self._dtypes: dict[str | None, str] = {}

    def tensor(self, value: Any, name: str) -> str:
        extent, layout = tensors.extent_of(value, name), tensors.layout_of(value)
        if not (extent and layout):
            raise NotReproducible(f"`{name}` is not a tensor in memory")
        if not extent.size_bytes:
            return f'torch.empty({layout[0]}, dtype={value.dtype}, device="xpu")'
        storage, _ = self.storages.setdefault(extent.start, (f"_s{len(self.storages)}", extent))
        self._dtypes[name] = str(value.dtype)
        offset = (extent.first_element - extent.start) // extent.element_bytes
        return f"_tensor({storage}, {value.dtype}, {layout[0]}, {layout[1]}, {offset})"

    def element(self, output: WrongOutput) -> str:
        for storage, extent in self.storages.values():
            if not extent.distance_bytes(output.address) and output.argument in self._dtypes:
                offset = (
                    (output.address - extent.start) // extent.element_bytes * extent.element_bytes
                )
                return f"_element({storage}, {offset}, {self._dtypes[output.argument]})"
        raise NotReproducible("the kernel reaches memory through addresses that it loads")

    def definitions(self) -> str:
        packed = {name: zlib.compress(bytes_at(each)) for name, each in self.storages.values()}
        return "\n".join(
            f'{x} = _storage("{base64.b64encode(y).decode()}")' for x, y in packed.items()
        )


def _check(output: WrongOutput, element: str) -> tuple[str, str]:
    """The lines before the launch, and those after it."""
    label = f"element {output.element} of {output.argument}"
    if output.allowed is None:
        test = f'assert repr(_got) == repr(_old), f"{label} changed from {{_old}} to {{_got}}"'
        return f"_old = {element}\n", f"_got = {element}\n{test}"
    low, high = (f'float("{x}")' if isinstance(x, float) else int(x) for x in output.allowed)
    holds = "_got != _got" if output.expected == "nan" else f"{low} <= _got <= {high}"
    return "", f'_got = {element}\nassert {holds}, f"{label} is {{_got}}, not {output.expected}"'


def _script(
    kernel: Kernel,
    grid: Sequence[int],
    values: Sequence[Any],
    outputs: Sequence[WrongOutput],
    finding: Finding,
) -> str:
    data = _Data()
    source = PythonSource(data.tensor)
    name = source.define(kernel.function)
    named = kernel.named_values(values) | kernel.launch_options()
    arguments = [f"    {key}={source.expression(value, key)}," for key, value in named.items()]
    before, checks = _check(outputs[0], data.element(outputs[0])) if outputs else ("", "")
    about = f"{kernel.name}, triton-xpu {kernel.triton_version}, {kernel.gpu_name}: {finding.text}"
    if not outputs:
        about += ". The results are right, but a GPU may fault on that access"
    return _SCRIPT.format(
        heading=textwrap.indent(textwrap.fill(about, 98), "# "),
        definitions=source.text(),
        storages=data.definitions(),
        before=before,
        kernel=name,
        grid=tuple(grid),
        arguments="\n".join(arguments),
        checks=checks,
    )


def write(
    folder: str,
    kernel: Kernel,
    grid: Sequence[int],
    values: Sequence[Any],
    outputs: Sequence[WrongOutput],
    finding: Finding,
) -> None:
    """Memory must be as it was before the launch. A finding that has a script keeps it."""
    digest = hashlib.sha256(ascii(finding.identity).encode()).hexdigest()[:8]
    stem = re.sub(r"\W", "_", kernel.name[:100], flags=re.ASCII)
    try:
        script = _script(kernel, grid, values, outputs, finding)
        Path(folder, f"{stem}_{digest}.py").write_text(script, encoding="utf-8")
    except (NotReproducible, OSError) as error:
        warn_once(f"no reproducer was written for {kernel.name}: {error}")
