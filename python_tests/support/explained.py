"""Report rows with explanations: compiled in this process, or written out by hand."""

import hashlib
import os

import triton

from support import spilling
from support.ir_samples import intel_target
from triton_grf._report.gate import verdict
from triton_grf._report.gate.baseline import Baseline
from triton_grf._report.gate.kernels import kernels_of
from triton_grf._report.model.job import Job
from triton_grf._report.model.row import Labels, Row
from triton_grf._report.pool import evaluate_all


def job_for(kernel, block, num_warps, folder, *, device="bmg", kind="ttir", **options):
    options = {"num_warps": num_warps, "num_stages": 2, **options}
    plain = {"num_warps": num_warps}
    stage = triton.compile(spilling.source(kernel, block), intel_target(), plain).asm[kind]
    path = folder / f"{kernel.__name__}-{block}.{kind}"
    path.write_bytes(stage if kind == "spv" else stage.encode())
    return Job(kernel.__name__, device, kind, str(path), options)


def job_of(kernel, types, folder, *, device="bmg", unaligned=(), **constants):
    """With 4 warps, and every argument a multiple of 16 unless it is named `unaligned`."""
    signature = dict(zip(kernel.arg_names, [*types, *["constexpr"] * len(constants)], strict=True))
    names = kernel.arg_names[: len(types)]
    hints = {
        (n,): [["tt.divisibility", 16]] for n, name in enumerate(names) if name not in unaligned
    }
    source = triton.compiler.ASTSource(kernel, signature, constants, hints)
    path = folder / f"{kernel.__name__}.ttir"
    path.write_text(triton.compile(source, intel_target()).asm["ttir"])
    labels = Labels(specialization=", ".join(f"{name}: {signature[name]}" for name in names))
    options = {"num_warps": 4, "num_stages": 2}
    return Job(kernel.__name__, device, "ttir", str(path), options, labels)


def rows_from_a_worker(jobs, wishes):
    rows = []
    evaluate_all(jobs, wishes, 1, os.environ, lambda number, row: rows.append(row))
    return rows


def gated(earlier_rows, rows, **options):
    return verdict.compare(Baseline(kernels_of(earlier_rows)), rows, **options)


def plain_row(name, spill_bytes=0, grf=128, device="bmg", **more):
    build = {
        "mode": grf or "default",
        "num_warps": 4,
        "grf": grf,
        "spill_bytes": spill_bytes,
        "error": None,
    }
    decision = {"name": name, "device": device, "policy": "spill", "reason": f"why {name}"}
    return Row.from_json({**build, **decision, "simd": 32, "builds": [build], **more})


def explained_row(name, file, spill_bytes=640, **more):
    """A spilling row that points at lines 2 and 3 of `file`, the second in a loop."""
    text = file.read_text()

    def place(line):
        return {"file": str(file), "line": line, "text": text.split("\n")[line - 1].strip()}

    lines = [
        {**place(3), "spills": 10, "fills": 30, "in_loops": 40},
        {**place(2), "spills": 4, "fills": 0, "in_loops": 0},
    ]
    code = {"grf": 256, "spill_bytes": 640, "spills": 14, "fills": 30, "in_loops": 40}
    tensor = {"shape": [64, 8], "dtype": "f32", "bytes": 512, "counted_bytes": 512, "kind": "held"}
    advice = {"grf": 256, "num_warps": 8, "num_stages": None, "spill_bytes": 0}
    measures = {"instructions": 1234, "occupancy_percent": 50, "error": None}
    details = {
        "explanation": {"code": {**code, "lines": lines}, "advice": advice, "notes": []},
        "pressure": {
            "peak_registers": 300,
            "peak_bytes": 19200,
            "peak": place(3),
            "tensors": [{**tensor, **place(2)}],
            "file": str(file),
            "registers": [128, 300, 256, 0] * 16,
            "lines": [2, 3, 3, None] * 16,
        },
        "sweep": [{"grf": 256, "num_warps": 4, "spill_bytes": 640, **measures}],
        "sources": {str(file): hashlib.sha256(text.encode()).hexdigest()[:16]},
    }
    return plain_row(name, spill_bytes, 256, **{**details, **more})
