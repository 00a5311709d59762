"""Attention with a running softmax: queries, scores and the output tile are all live at once."""

import sys

import torch
import triton
import triton.language as tl

DEVICE = "xpu" if torch.xpu.is_available() else "cuda"
QUERY_TILE = 64
KEY_TILE = 32


@triton.jit
def attention_kernel(
    q, k, v, out, length, scale, HEAD: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr
):
    features = tl.program_id(1) * length * HEAD + tl.arange(0, HEAD)
    query_offsets = (tl.program_id(0) * QUERIES + tl.arange(0, QUERIES))[:, None] * HEAD + features
    queries = tl.load(q + query_offsets)
    peak = tl.full((QUERIES,), float("-inf"), tl.float32)
    weight_sum = tl.zeros((QUERIES,), tl.float32)
    total = tl.zeros((QUERIES, HEAD), tl.float32)
    for start in range(0, length, KEYS):
        positions = (start + tl.arange(0, KEYS)) * HEAD
        scores = tl.dot(queries, tl.load(k + features[:, None] + positions)) * scale
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp(scores - new_peak[:, None])
        decay = tl.exp(peak - new_peak)
        weight_sum = weight_sum * decay + tl.sum(weights, 1)
        values = tl.load(v + positions[:, None] + features)
        total = tl.dot(weights.to(tl.float16), values, total * decay[:, None])
        peak = new_peak
    tl.store(out + query_offsets, (total / weight_sum[:, None]).to(tl.float16))


def attention(q, k, v):
    """Contiguous [heads, length, head size] tensors, with a length that the tiles divide."""
    heads, length, head = q.shape
    out = torch.empty_like(q)
    attention_kernel[length // QUERY_TILE, heads](
        q, k, v, out, length, head**-0.5, HEAD=head, QUERIES=QUERY_TILE, KEYS=KEY_TILE, num_warps=8
    )
    return out


def main(checks=True):
    torch.manual_seed(0)
    for head in (32, 128):
        q, k, v = torch.randn(3, 4, 128, head, device=DEVICE, dtype=torch.float16)
        out = attention(q, k, v)
        if checks:
            reference = torch.nn.functional.scaled_dot_product_attention
            expected = reference(q.float(), k.float(), v.float())
            torch.testing.assert_close(out.float(), expected, atol=2e-3, rtol=2e-3)
            print(f"attention with head size {head} matches PyTorch")


if __name__ == "__main__":
    main(checks="--no-check" not in sys.argv)
