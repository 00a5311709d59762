"""For each of vLLM's tuned kernels: the candidate configs, and every problem with its winner.

The files name the winner but not the search space, so the candidates are all combinations of the
values that any winner has. `num_stages` and `GROUP_SIZE_M`, whose winners look random, are fixed.
Nor do the files give a model's hidden size or routing: 2,048 and an even spread are assumed.
"""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
import triton
import triton.language as tl

from .library import folder_of, load

_LAYERS = "model_executor/layers"
_OPTIONS = ("num_warps", "num_stages")
_HIDDEN, _TOP_K = 2048, 8


@dataclass(frozen=True)
class Problem:
    name: str
    device: str
    winner: dict
    # The launch that a config leads to: its grid, positional arguments and keywords.
    grid: Callable
    args: tuple
    kwargs: dict


@dataclass(frozen=True)
class Family:
    name: str
    kernel: object
    problems: list[Problem]
    fixed: dict

    def config(self, settings: dict) -> triton.Config:
        settings = {**self.fixed, **settings}
        options = {name: settings.pop(name) for name in _OPTIONS if name in settings}
        return triton.Config(settings, **options)

    def candidates(self) -> list[dict]:
        names = list(self.problems[0].winner)
        values = [sorted({problem.winner[name] for problem in self.problems}) for name in names]
        return [dict(zip(names, each, strict=True)) for each in itertools.product(*values)]


def _winners(folder: str) -> Iterator[tuple[dict, int, dict]]:
    """The fields of a file's name, a batch size and its winner."""
    for path in sorted((folder_of("vllm") / _LAYERS / folder).glob("*Intel*.json")):
        fields = {k: int(v) if v.isdigit() else v for k, v in re.findall(r"(\w+)=(\w+)", path.name)}
        fields["device"] = re.search(r"_(B\d+)_", path.name)[1]
        for size, winner in json.loads(path.read_bytes()).items():
            if size.isdigit():
                yield fields, int(size), winner


def _name(fields: dict, size: int) -> str:
    shape = (f"{key}={value}" for key, value in fields.items() if not key.startswith("device"))
    return " ".join([*shape, f"batch={size}"])


def _empty(dtype):
    """Only the type and the alignment of a tensor matter, unless the kernel branches on it."""
    return torch.empty(1, dtype=dtype, device="meta")


def _unspecialized(kernel, *names):
    """Sizes of 1 and multiples of 16 would each need all the candidates built again."""
    return triton.jit(kernel.fn, do_not_specialize=names)


def _tiles(winner: dict, prefix: str = "BLOCK_SIZE") -> dict:
    tiles = {f"{prefix}_{axis}": winner[f"BLOCK_SIZE_{axis}"] for axis in "MNK"}
    return {**tiles, "num_warps": winner["num_warps"]}


def batched_moe() -> Family:
    kernels = load("vllm", f"{_LAYERS}/fused_moe/experts/fused_batched_moe.py")
    data, problems = _empty(torch.bfloat16), []
    for fields, size, winner in _winners("fused_moe/configs"):
        if "GROUP_SIZE_M" in winner:
            continue
        experts, n, k = fields["E"], 2 * fields["N"], _HIDDEN
        # Each of the experts that a rank holds gets its share of all ranks' tokens.
        tokens = torch.full((experts,), size // 8, dtype=torch.int32)
        strides = (size * k, k, 1, n * k, 1, k, size * n, n, 1, *[0] * 6)
        args = (data, data, data, tokens, tl.bfloat16, size, k, n, None, None, None, *strides)

        def grid(meta, size=size, n=n, experts=experts):
            return triton.cdiv(size, meta["BLOCK_M"]) * triton.cdiv(n, meta["BLOCK_N"]), experts

        best = {**_tiles(winner, "BLOCK"), "large_grf": winner["grf_mode"] == "256"}
        launch = grid, (*args, 0, 0, False, False, False), {"USE_TD": True}
        problems.append(Problem(_name(fields, size), fields["device"], best, *launch))
    kernel = kernels["batched_triton_kernel_swapped"]
    return Family("batched MoE", kernel, problems, {"num_stages": 3})


def fused_moe() -> Family:
    kernel = load("vllm", f"{_LAYERS}/fused_moe/fused_moe.py")["fused_moe_kernel"]
    data, problems = _empty(torch.bfloat16), []
    flags = dict.fromkeys(name for name in kernel.arg_names if re.match("use_|per_", name))
    flags = dict.fromkeys([*flags, "MUL_ROUTED_WEIGHT", "HAS_BIAS", "SWAP_AB"], False)
    for fields, size, winner in _winners("fused_moe/configs"):
        if "GROUP_SIZE_M" not in winner:
            continue
        n, k, rows = 2 * fields["N"], _HIDDEN, size * _TOP_K
        experts = min(fields["E"], rows)

        def padded(meta, rows=rows, experts=experts):
            # Routing is uneven, so an expert's last block is half empty on average.
            blocks = max(experts, round(rows / meta["BLOCK_SIZE_M"] + experts / 2))
            return blocks * meta["BLOCK_SIZE_M"]

        def grid(meta, n=n, padded=padded):
            return (padded(meta) // meta["BLOCK_SIZE_M"] * triton.cdiv(n, meta["BLOCK_SIZE_N"]),)

        indices = _empty(torch.int32)
        args = (data, data, None, data, *[None] * 4, indices, indices, indices, None, n, k)
        strides = (k, 1, n * k, 1, k, n, 1, *[0] * 7)
        args += (2**20, rows, *strides, 0, 0, False)
        kwargs = {**flags, "top_k": _TOP_K, "compute_type": tl.bfloat16, "USE_TD": True}
        launch = grid, args, kwargs
        problems.append(Problem(_name(fields, size), fields["device"], _tiles(winner), *launch))
    fixed = {"num_stages": 3, "GROUP_SIZE_M": 8, "SPLIT_K": 1, "large_grf": True}
    return Family("fused MoE", _unspecialized(kernel, "num_valid_tokens"), problems, fixed)


def fp8_matmul() -> Family:
    kernels = load("vllm", f"{_LAYERS}/quantization/utils/fp8_utils.py")
    codes, scales, problems = _empty(torch.float8_e4m3fn), _empty(torch.float32), []
    for fields, m, winner in _winners("quantization/utils/configs"):
        n, k = fields["N"], fields["K"]
        tensors = (codes, codes, _empty(torch.bfloat16), scales, scales)
        args = (*tensors, m, n, k, 128, 128, k, 1, 1, k, n, 1, k // 128, 1, 1, k // 128)

        def grid(meta, m=m, n=n):
            return (triton.cdiv(m, meta["BLOCK_SIZE_M"]) * triton.cdiv(n, meta["BLOCK_SIZE_N"]),)

        launch = grid, args, dict.fromkeys(("A_LARGE", "B_LARGE", "C_LARGE"), False)
        problems.append(Problem(_name(fields, m), fields["device"], _tiles(winner), *launch))
    kernel = kernels["_w8a8_triton_block_scaled_mm"]
    kernel = _unspecialized(kernel, "M", "stride_As_m", "stride_Bs_n")
    return Family("fp8 matmul", kernel, problems, {"num_stages": 2, "GROUP_SIZE_M": 32})


def state_update() -> Family:
    files = (f"{_LAYERS}/mamba/ops/{name}.py" for name in ("triton_helpers", "mamba_ssm"))
    kernel = load("vllm", *files)["_selective_scan_update_kernel"]
    data, weights, problems = _empty(torch.bfloat16), _empty(torch.float32), []
    for fields, size, winner in _winners("mamba/ops/configs/selective_state_update"):
        dim, width, heads = fields["headdim"], fields["dstate"], 8
        state = _empty(getattr(torch, fields["cache_dtype"]))
        tensors = (state, None, data, data, weights, weights, data, data, weights, None, data)
        by_head = (heads * dim, dim, 1)
        strides = (heads * dim * width, dim * width, width, 1, *by_head, heads, 1, 0, 1, 0, 1, 0, 0)
        strides += (*(width, width, 1) * 2, 1, 0, 0, 0, 0, *by_head, 0, 0, 0, 0)
        sizes = (size // heads, heads, dim, width, heads)
        args = (*tensors, None, None, 0, None, None, *sizes, *strides, True, True)

        def grid(meta, dim=dim, size=size, heads=heads):
            return triton.cdiv(dim, meta["BLOCK_SIZE_M"]), size // heads, heads

        launch = grid, args, {"USE_RS_ROUNDING": False, "PHILOX_ROUNDS": 0}
        problems.append(Problem(_name(fields, size), fields["device"], winner, *launch))
    return Family("state update", kernel, problems, {})


FAMILIES = (batched_moe, state_update, fused_moe, fp8_matmul)
