"""Triton's own stages, run once for each kernel and kept: both sides build the same SPIR-V."""

import base64
import contextlib
import inspect
import json
import time
from unittest import mock

import triton

import triton_grf

_SCHEMA = 1
_KEPT_METADATA = ("name", "shared", "threads_per_warp", "num_warps", "build_flags")
# Triton is told the same of each, and so lowers a kernel alike.
_LOWERED_AS = {"pvc": "bmg", "lnl": "bmg"}


class _Lowered(BaseException):
    """Ends a compile before its native build."""


def _backend():
    return triton.backends.backends["intel"].compiler


def _lower(case, device):
    found = {"schema": _SCHEMA}
    stages = {name: inspect.getattr_static(_backend(), name) for name in ("make_llir", "make_spv")}

    def make_llir(backend, module, *rest):
        found["ttgir"] = str(module)
        return stages["make_llir"].__get__(backend)(module, *rest)

    def make_spv(backend, llir, metadata, *rest):
        spirv = stages["make_spv"].__get__(backend)(llir, metadata, *rest)
        found["spirv"] = base64.b64encode(spirv).decode()
        found["metadata"] = {key: metadata[key] for key in _KEPT_METADATA}
        raise _Lowered

    began = time.process_time()
    with (
        mock.patch.multiple(_backend(), make_llir=make_llir, make_spv=make_spv),
        contextlib.suppress(_Lowered),
    ):
        triton_grf.compile_for(case.source, device, {**case.options, "large_grf": "never"})
    return {**found, "seconds": time.process_time() - began}


class Lowering:
    """One kernel's TTGIR and SPIR-V, from `folder` if they are there. Raises what Triton does."""

    def __init__(self, case, device, folder):
        device = _LOWERED_AS.get(device, device)
        self.path = folder / "lowered" / f"{device}-{case.name}.ttgir"
        record = self.path.with_suffix(".json")
        if not record.exists():
            found = _lower(case, device)
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.write_text(found.pop("ttgir"), "utf-8")
            record.with_suffix(".partial").write_text(json.dumps(found))
            record.with_suffix(".partial").replace(record)
        found = json.loads(record.read_text())
        self.spirv, self.seconds = base64.b64decode(found["spirv"]), found["seconds"]
        self.metadata = found["metadata"]

    def replayed(self):
        """Meanwhile a compile of `path` skips Triton's stages, but none of the plugin's work."""

        def make_llir(backend, module, metadata, *rest):
            metadata.update(self.metadata)
            return f"define spir_kernel void @{metadata['name']}()"

        return mock.patch.multiple(_backend(), make_llir=make_llir, make_spv=lambda *_: self.spirv)
