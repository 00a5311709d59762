"""Programs for `advice.py` to report on. Run one as `python -m tuned.programs NAME`."""

from __future__ import annotations

import json
import sys
from collections import Counter

import torch
import triton
import triton.language as tl

from . import families
from .library import folder_of, load

_WINNERS_PER_FAMILY = 2


def _random(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, device="xpu").to(dtype)


def _integers(*values):
    return torch.tensor(values, dtype=torch.int32, device="xpu")


def _unified_attention(kernel, head: int, rows: int, descriptors: bool) -> None:
    """As vLLM launches it for one prefill of 40 tokens, with four query heads to a KV head."""
    query, (keys, values) = _random(40, 4, head), _random(2, 2, 32, 1, head)
    given = {name: False if name.startswith(("USE_", "IS_")) else None for name in kernel.arg_names}
    given = {p.name: given[p.name] for p in kernel.params if not p.has_default}
    for cache, letter in ((keys, "k"), (values, "v")):
        given |= {f"stride_{letter}_cache_{axis}": cache.stride(axis) for axis in range(4)}
    for name in ("query", "output"):
        given |= {f"{name}_stride_{axis}": query.stride(axis) for axis in range(2)}
    given |= {"query_ptr": query, "key_cache_ptr": keys, "value_cache_ptr": values}
    given |= {"output_ptr": torch.zeros_like(query), "block_tables_ptr": _integers(1, 0)}
    given |= {"seq_lens_ptr": _integers(40), "query_start_len_ptr": _integers(0, 40)}
    given |= {"scale": head**-0.5, "out_scale": 1.0, "softcap": 0.0, "num_seqs": 1}
    given |= {"num_query_heads": 4, "num_queries_per_kv": 4, "block_table_stride": 2}
    given |= dict.fromkeys(("qq_bias_stride_0", "SLIDING_WINDOW", "MAX_MM_RANGES"), 0)
    given |= {"BLOCK_SIZE": 32, "TILE_SIZE": 32, "HEAD_SIZE": head, "HEAD_SIZE_PADDED": head}
    given |= {"BLOCK_M": rows, "BLOCK_Q": rows // 4, "NUM_SEGMENTS_PER_SEQ": 1, "R_SWA_WINDOW": 0}
    given |= {"USE_CAUSAL": True, "USE_TD": descriptors, "USE_TD_QO": descriptors}
    kernel[40 // (rows // 4) + 1, 1](**given)


def vllm() -> None:
    names = ("triton_attention_helpers", "triton_unified_attention")
    files = (f"v1/attention/ops/{name}.py" for name in names)
    kernels = load("vllm", *files, float8_info=torch.finfo(torch.float8_e4m3fn))
    for shape in ((128, 16, False), (256, 32, False), (256, 32, True), (512, 16, True)):
        _unified_attention(kernels["kernel_unified_attention"], *shape)


def flex_attention() -> None:
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    mask = create_block_mask(lambda b, h, q, kv: q >= kv, None, None, 256, 256, device="xpu")
    for head in (128, 256):
        inputs = [_random(1, 2, 256, head).requires_grad_() for _ in range(3)]
        torch.compile(flex_attention, dynamic=False)(*inputs, block_mask=mask).sum().backward()


def liger() -> None:
    from liger_kernel.ops import LigerGELUMulFunction, LigerLayerNormFunction, LigerRopeFunction

    def rows(*shape):
        return _random(*shape).requires_grad_()

    LigerGELUMulFunction.apply(rows(2, 28672), rows(2, 28672)).sum().backward()
    LigerLayerNormFunction.apply(rows(2, 12288), rows(12288), rows(12288), 1e-6).sum().backward()
    angles = _random(1, 2, 128)
    LigerRopeFunction.apply(rows(1, 128, 2, 128), rows(1, 128, 2, 128), angles, angles)


def _commonest(winners) -> list[dict]:
    counts = Counter(tuple(winner.items()) for winner in winners)
    return [dict(items) for items, _ in counts.most_common(_WINNERS_PER_FAMILY)]


def _on_xpu(value):
    return torch.empty_like(value, device="xpu") if isinstance(value, torch.Tensor) else value


def _sglang_winners() -> None:
    from triton.tools.tensor_descriptor import TensorDescriptor

    kernel = load("sglang", "kernels/ops/moe/fused_moe_triton_kernels.py")["fused_moe_kernel"]
    a, b, indices = _random(64, 2048), _random(2, 1792, 2048), _integers(0)
    for path in sorted(folder_of("sglang").rglob("*Intel*.json")):
        for winner in _commonest(json.loads(path.read_bytes()).values())[:1]:
            given = {
                p.name: 0 if p.is_constexpr else None for p in kernel.params if not p.has_default
            }
            given |= dict.fromkeys([name for name in given if name.startswith("stride_")], 0)
            if winner.pop("USE_TMA", False):
                rows, columns, depth = (winner[f"BLOCK_SIZE_{axis}"] for axis in "MNK")
                given["a_desc"] = TensorDescriptor.from_tensor(a, [rows, depth])
                given["b_desc"] = TensorDescriptor.from_tensor(b, [1, columns, depth])
            given |= {"a_ptr": a, "b_ptr": b, "c_ptr": a, "N": 1792, "K": 2048, "EM": 64}
            given |= dict.fromkeys(("sorted_token_ids_ptr", "expert_ids_ptr"), indices)
            given |= {"num_tokens_post_padded_ptr": indices, "num_valid_tokens": 64, "top_k": 8}
            given |= {"stride_am": 2048, "stride_be": b.stride(0), "stride_bn": 2048}
            given |= {"stride_ak": 1, "stride_bk": 1, "stride_cm": 1792, "stride_cn": 1}
            kernel[(1,)](**given | winner | {"compute_type": tl.bfloat16, "even_Ks": True})


def winners() -> None:
    """The commonest winners of each tuned kernel that has a dot. This is not for executing."""
    for family in (families.batched_moe(), families.fused_moe(), families.fp8_matmul()):
        for winner in _commonest(problem.winner for problem in family.problems):
            problem = next(each for each in family.problems if each.winner == winner)
            keywords = problem.kwargs | family.config(winner).all_kwargs()
            family.kernel[problem.grid](*map(_on_xpu, problem.args), **keywords)
    _sglang_winners()


if __name__ == "__main__":
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="xpu"))
    globals()[sys.argv[1]]()
