"""One training step under `torch.compile`, checked against eager. Nothing here knows the plugin.

TRITON_INTEL_GRF_LOG=stderr triton-grf run examples/inductor_training.py transformer
triton-grf report examples/inductor_training.py -- convnet
"""

import argparse
import copy

import torch
import torch.nn.functional as F
from torch import nn

DEVICE = "xpu"


class Transformer(nn.Module):
    """One pre-norm block with causal attention, and a head that predicts tokens."""

    def __init__(self, width: int = 128, heads: int = 2, vocabulary: int = 64) -> None:
        super().__init__()
        self.heads = heads
        self.embedding = nn.Embedding(vocabulary, width)
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.up = nn.Linear(width, 2 * width, bias=False)
        self.down = nn.Linear(2 * width, width, bias=False)
        self.head = nn.Linear(width, vocabulary, bias=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.embedding(tokens)
        qkv = self.qkv(self.attention_norm(x)).unflatten(-1, (3, self.heads, -1))
        q, k, v = qkv.permute(2, 0, 3, 1, 4)
        x = x + F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        x = x + self.down(F.gelu(self.up(self.mlp_norm(x))))
        return self.head(x).flatten(0, 1)


def transformer() -> tuple[nn.Module, torch.Tensor, torch.Tensor]:
    tokens = torch.randint(64, (4, 33), device=DEVICE)
    return Transformer(), tokens[:, :-1].contiguous(), tokens[:, 1:].flatten()


def convnet() -> tuple[nn.Module, torch.Tensor, torch.Tensor]:
    model = nn.Sequential(
        nn.Conv2d(1, 64, 3, padding=1, bias=False),
        nn.GroupNorm(8, 64),
        nn.SiLU(),
        nn.Flatten(),
        nn.Linear(64 * 8 * 8, 10, bias=False),
    )
    return model, torch.randn(4, 1, 8, 8, device=DEVICE), torch.randint(10, (4,), device=DEVICE)


def step(model: nn.Module, inputs: torch.Tensor, labels: torch.Tensor) -> list[torch.Tensor]:
    """The logits, the loss and every gradient."""
    logits = model(inputs)
    loss = F.cross_entropy(logits, labels)
    loss.backward()
    return [logits, loss, *(parameter.grad for parameter in model.parameters())]


def main() -> None:
    models = {"transformer": transformer, "convnet": convnet}
    parser = argparse.ArgumentParser(description="Compare a compiled training step with eager.")
    parser.add_argument("model", nargs="?", choices=models, help="default: both")
    parser.add_argument("--no-check", action="store_true", help="for `report --no-execute`")
    args = parser.parse_args()
    for name in [args.model] if args.model else models:
        torch.manual_seed(0)
        model, inputs, labels = models[name]()
        eager = step(copy.deepcopy(model).to(DEVICE), inputs, labels)
        compiled = step(torch.compile(model.to(DEVICE)), inputs, labels)
        if args.no_check:
            continue
        torch.testing.assert_close(compiled, eager, rtol=1e-4, atol=1e-5)
        error = max((a - b).abs().max().item() for a, b in zip(compiled, eager, strict=True))
        print(f"{name}: outputs and {len(eager) - 2} gradients are within {error:.1e} of eager")


if __name__ == "__main__":
    main()
