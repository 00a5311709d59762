"""One block each of several architectures, at the widths of well-known models."""

import torch
from torch import nn
from torch.nn import functional as F


class Decoder(nn.Module):
    """RMS norm, rotary attention written out, SwiGLU, and a language-model loss."""

    def __init__(self, width, heads, vocabulary):
        super().__init__()
        self.heads = heads
        self.embed = nn.Embedding(vocabulary, width)
        self.norms = nn.ModuleList(nn.RMSNorm(width) for _ in range(2))
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.up = nn.Linear(width, 4 * width, bias=False)
        self.down = nn.Linear(2 * width, width, bias=False)

    def forward(self, tokens, angles):
        x = self.embed(tokens)
        q, k, v = torch.unflatten(self.qkv(self.norms[0](x)), -1, (3, self.heads, -1)).unbind(2)
        q, k = (self._rotate(part, angles).transpose(1, 2) for part in (q, k))
        step = torch.arange(tokens.shape[1], device=tokens.device)
        scores = (q @ k.mT).float().masked_fill(step[:, None] < step, -torch.inf)
        x = x + (scores.softmax(-1).to(v.dtype) @ v.transpose(1, 2)).transpose(1, 2).flatten(2)
        gate, up = self.up(self.norms[1](x)).chunk(2, -1)
        logits = F.linear(x + self.down(F.silu(gate) * up), self.embed.weight)
        return F.cross_entropy(logits.flatten(0, 1).float(), tokens.flatten())

    @staticmethod
    def _rotate(x, angles):
        real, imaginary = x.chunk(2, -1)
        return x * angles.cos() + torch.cat((-imaginary, real), -1) * angles.sin()


class Encoder(nn.Module):
    """Post-norm attention with biases, GELU and dropout."""

    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.norm = nn.LayerNorm(width)
        self.feed = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width), nn.Dropout(0.1)
        )
        self.last_norm = nn.LayerNorm(width)

    def forward(self, x):
        q, k, v = torch.unflatten(self.qkv(x), -1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        weights = F.dropout((q @ k.mT / 8).softmax(-1), 0.1, self.training)
        x = self.norm(x + (weights @ v).transpose(1, 2).flatten(2))
        return self.last_norm(x + self.feed(x)).float().square().mean()


class Vision(nn.Module):
    """A batch-normed stem, pooling, then a group-normed residual branch."""

    def __init__(self, channels):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            nn.MaxPool2d(2),
        )
        self.branch = nn.Sequential(
            nn.GroupNorm(8, channels), nn.SiLU(), nn.Conv2d(channels, channels, 1)
        )

    def forward(self, x):
        x = self.stem(x)
        return (x + self.branch(x)).mean((2, 3)).float().logsumexp(-1).mean()


class Recurrent(nn.Module):
    """A gated cumulative mixer, routed over experts and quantised per token."""

    def __init__(self, width, experts):
        super().__init__()
        self.project = nn.Linear(width, 2 * width)
        self.route = nn.Linear(width, experts)

    def forward(self, x):
        gate, value = self.project(x).float().chunk(2, -1)
        y = F.normalize((gate.sigmoid() * value).cumsum(-1), dim=-1)
        scale = y.detach().abs().amax(-1, keepdim=True) / 127
        y = y + ((y / scale).round() * scale - y).detach()
        return self.route(y.to(x.dtype)).float().log_softmax(-1).var(0).sum()


def workloads(small=False):
    """Name, a maker of the model, its inputs, and whether it trains."""

    def half(*shape):
        return torch.empty(shape, dtype=torch.bfloat16, device="xpu")

    def text(batch, length, head):
        return torch.zeros(batch, length, dtype=torch.int64, device="xpu"), half(length, 1, head)

    if small:
        yield "decoder-train", lambda: Decoder(256, 4, 1001), text(2, 61, 64), True
        yield "encoder-train", lambda: Encoder(192, 3), (half(2, 50, 192),), True
        yield "vision-train", lambda: Vision(64), (half(2, 64, 14, 14),), True
        yield "recurrent-train", lambda: Recurrent(128, 8), (half(96, 128),), True
        return
    yield "decoder-train", lambda: Decoder(4096, 32, 32000), text(2, 1024, 128), True
    yield "decoder-infer", lambda: Decoder(2048, 32, 50257), text(1, 509, 64), False
    yield "encoder-train", lambda: Encoder(768, 12), (half(16, 512, 768),), True
    yield "encoder-infer", lambda: Encoder(1024, 16), (half(32, 197, 1024),), False
    yield "vision-train", lambda: Vision(64), (half(32, 64, 56, 56),), True
    yield "vision-infer", lambda: Vision(320), (half(2, 320, 64, 64),), False
    yield "recurrent-train", lambda: Recurrent(1024, 64), (half(4096, 1024),), True
