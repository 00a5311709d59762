"""A mixture of experts in int8, from the router's choices to the combined output.

Nothing in `moe` waits for the device, so it can be captured in a graph.
"""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from triton_grf_kernels import default_device, grouped_matmul, moe_smoothquant, smoothquant


class Experts(NamedTuple):
    codes: Tensor  # [experts, in, out], int8
    scale: Tensor  # [experts, out]
    smooth_scale: Tensor  # [experts, in]


def quantise(weights: Tensor, smoothing: Tensor) -> Experts:
    """`weights` is [experts, out, in]. Each expert has its own `smoothing[in]`."""
    codes, scales = zip(*map(smoothquant, weights, smoothing), strict=True)
    return Experts(torch.stack(codes).mT, torch.stack(scales), 1 / smoothing)


def moe(x: Tensor, ids: Tensor, gates: Tensor, up: Experts, down: Experts) -> Tensor:
    """`x` is [tokens, hidden]; `ids` and `gates` are the router's [tokens, k]."""
    # Slot j of token t is row j * tokens + t. Sorting brings each expert's rows together.
    experts, order = ids.T.flatten().sort()
    sizes = experts.new_zeros(len(up.codes)).scatter_add_(0, experts, torch.ones_like(experts))

    q, scale = moe_smoothquant(x, up.smooth_scale, ids)
    hidden = grouped_matmul(
        q[order], up.codes, sizes, a_scale=scale[order], b_scale=up.scale, activation="silu"
    )
    q, scale = moe_smoothquant(hidden, down.smooth_scale, experts[:, None])
    y = grouped_matmul(q, down.codes, sizes, a_scale=scale, b_scale=down.scale)

    by_slot = torch.empty_like(y).index_copy_(0, order, y).unflatten(0, ids.T.shape)
    return (by_slot * gates.T[..., None]).sum(0).to(x.dtype)


if __name__ == "__main__":
    random = partial(torch.randn, device=default_device())
    x, up, down = random(24, 64), random(4, 96, 64) / 8, random(4, 64, 96) / 8
    gates, ids = random(24, 4).softmax(-1).topk(2)
    layers = [quantise(w, random(len(w), w.shape[-1]).sigmoid() + 0.5) for w in (up, down)]
    found = moe(x, ids, gates, *layers)

    hidden = torch.nn.functional.silu(torch.einsum("ti,tkoi->tko", x, up[ids]))
    exact = torch.einsum("tki,tkoi,tk->to", hidden, down[ids], gates)
    error = ((found - exact).norm() / exact.norm()).item()
    print(f"relative error against float32: {error:.3f}")
    assert error < 0.03
