"""The GDN split beside four copies, eager and compiled, alone and after two GEMMs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from harness import Case, Row, copies_to_defeat_cache, copy_bytes_per_us, device_us

from triton_grf_kernels import gdn_split

# One of four tensor-parallel ranks of a model with 48 value heads.
HIDDEN, QKV, Z, GATES = 2560, 2560, 1536, 12
DECODE_ROWS = (2, 16, 64)
_WEIGHT_COPIES = 16

split = partial(
    gdn_split, num_k_heads=4, num_v_heads=GATES, head_k_dim=128, head_v_dim=128, layout="contiguous"
)


def four_copies(qkvz: torch.Tensor, ba: torch.Tensor) -> list[torch.Tensor]:
    return [part.contiguous() for part in (*qkvz.split([QKV, Z], 1), *ba.chunk(2, 1))]


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """With `combo_kernels`, Inductor makes the four copies in one launch too."""
    return torch.compile(function, dynamic=False, fullgraph=True, options={"combo_kernels": True})


def projections(m: int, device: torch.device) -> list[torch.Tensor]:
    return [torch.randn(m, n, dtype=torch.float16, device=device) for n in (QKV + Z, 2 * GATES)]


def _split_row(m: int, device: torch.device) -> Row:
    first = projections(m, device)
    for ours, theirs in zip(split(*first), four_copies(*first), strict=True):
        torch.testing.assert_close(ours.flatten(1), theirs, rtol=0, atol=0)
    moved_bytes = 2 * sum(tensor.nbytes for tensor in first)
    inputs = [projections(m, device) for _ in range(copies_to_defeat_cache(moved_bytes))]
    torch.compiler.reset()
    compiled = _compiled(four_copies)
    contenders = {"ours": split, "four copies": four_copies, "torch.compile": compiled}
    calls = {name: [partial(f, *each) for each in inputs] for name, f in contenders.items()}
    us = device_us(device, calls)
    share = moved_bytes / copy_bytes_per_us(device) / us["ours"]
    notes = {"bytes": moved_bytes, "share_of_copy_bandwidth": round(share, 3)}
    return Row("GDN split", f"M={m}", us, notes)


def _projection_row(m: int, weights: list[list[torch.Tensor]], device: torch.device) -> Row:
    hidden = torch.randn(m, HIDDEN, dtype=torch.float16, device=device)

    def project(finish: Callable[..., Any], pair: list[torch.Tensor]) -> Any:
        return finish(*(torch.nn.functional.linear(hidden, weight) for weight in pair))

    torch.compiler.reset()
    contenders = {
        "ours": split,
        "four copies": four_copies,
        "torch.compile": _compiled(four_copies),
    }
    calls = {
        name: [partial(project, f, pair) for pair in weights] for name, f in contenders.items()
    }
    return Row("GDN projection", f"M={m}", device_us(device, calls))


def cases(device: torch.device) -> Iterator[Case]:
    for m in (*DECODE_ROWS, 4096):
        yield partial(_split_row, m, device)
    weights = [
        [weight.t().contiguous() for weight in projections(HIDDEN, device)]
        for _ in range(_WEIGHT_COPIES)
    ]
    for m in DECODE_ROWS:
        yield partial(_projection_row, m, weights, device)
