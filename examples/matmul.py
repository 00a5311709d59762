"""An autotuned, tiled fp16 matmul. Its larger tile needs more than 128 registers."""

import sys

import torch
import triton
import triton.language as tl

DEVICE = "xpu" if torch.xpu.is_available() else "cuda"


@triton.autotune(
    configs=[
        triton.Config({"TILE_M": 64, "TILE_N": 64, "TILE_K": 32}, num_warps=16, num_stages=2),
        triton.Config({"TILE_M": 128, "TILE_N": 128, "TILE_K": 32}, num_warps=16, num_stages=2),
    ],
    key=["M", "N", "K"],
)
@triton.jit
def matmul_kernel(
    a, b, c, M, N, K, TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr
):
    # Indices past the edge wrap round, so that only K and the store need masks.
    rows = tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)
    columns = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for start in range(0, K, TILE_K):
        depth = start + tl.arange(0, TILE_K)
        left = tl.load(a + (rows % M)[:, None] * K + depth, mask=depth[None, :] < K, other=0.0)
        right = tl.load(b + depth[:, None] * N + columns % N, mask=depth[:, None] < K, other=0.0)
        total = tl.dot(left, right, total)
    inside = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(c + rows[:, None] * N + columns, total.to(tl.float16), mask=inside)


def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)

    def grid(config):
        return triton.cdiv(m, config["TILE_M"]), triton.cdiv(n, config["TILE_N"])

    matmul_kernel[grid](a, b, c, m, n, k)
    return c


def main(checks=True):
    torch.manual_seed(0)
    a = torch.randn(256, 192, device=DEVICE, dtype=torch.float16)
    b = torch.randn(192, 320, device=DEVICE, dtype=torch.float16)
    c = matmul(a, b)
    if checks:
        torch.testing.assert_close(c, (a.float() @ b.float()).half(), atol=1e-3, rtol=2e-3)
        print("matmul matches PyTorch")


if __name__ == "__main__":
    main(checks="--no-check" not in sys.argv)
