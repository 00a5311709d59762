"""A layer norm that keeps a whole row in registers: fine when narrow, spilling when wide."""

import sys

import torch
import triton
import triton.language as tl

DEVICE = "xpu" if torch.xpu.is_available() else "cuda"


@triton.jit
def layer_norm_kernel(x, weight, bias, y, width, epsilon, BLOCK: tl.constexpr):
    row_start = tl.program_id(0) * width
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    values = tl.load(x + row_start + columns, mask=inside, other=0.0)
    centred = tl.where(inside, values - tl.sum(values) / width, 0.0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / width + epsilon)
    scaled = normal * tl.load(weight + columns, mask=inside) + tl.load(bias + columns, mask=inside)
    tl.store(y + row_start + columns, scaled, mask=inside)


def layer_norm(x, weight, bias, epsilon=1e-5):
    rows, width = x.shape
    y = torch.empty_like(x)
    block = triton.next_power_of_2(width)
    layer_norm_kernel[(rows,)](x, weight, bias, y, width, epsilon, BLOCK=block, num_warps=4)
    return y


def main(checks=True):
    torch.manual_seed(0)
    for width in (1024, 4096, 8192):
        x = torch.randn(64, width, device=DEVICE)
        weight, bias = torch.randn(2, width, device=DEVICE)
        y = layer_norm(x, weight, bias)
        if checks:
            expected = torch.nn.functional.layer_norm(x, (width,), weight, bias)
            torch.testing.assert_close(y, expected, atol=1e-4, rtol=1e-4)
            print(f"layer norm of width {width} matches PyTorch")


if __name__ == "__main__":
    main(checks="--no-check" not in sys.argv)
