"""The GDN split and its inverse in plain PyTorch."""

from __future__ import annotations

from typing import NamedTuple

import torch


class Heads(NamedTuple):
    """The layout of a projection's row. The fields are `gdn_split`'s keyword arguments."""

    num_k_heads: int
    num_v_heads: int
    head_k_dim: int
    head_v_dim: int
    layout: str

    @property
    def groups(self) -> int:
        """The number of times that `[q | k | v | z]` repeats in a row."""
        return self.num_k_heads if self.layout == "interleaved" else 1

    @property
    def widths(self) -> tuple[int, int, int, int]:
        """The widths of q, k, v and z in a row."""
        key, value = self.num_k_heads * self.head_k_dim, self.num_v_heads * self.head_v_dim
        return key, key, value, value


def _ungroup(packed: torch.Tensor, widths: tuple[int, ...], groups: int) -> list[torch.Tensor]:
    parts = packed.unflatten(-1, (groups, -1)).split([width // groups for width in widths], -1)
    return [part.flatten(-2) for part in parts]


def _group(parts: tuple[torch.Tensor, ...], groups: int) -> torch.Tensor:
    grouped = [part.unflatten(-1, (groups, -1)) for part in parts]
    return torch.cat(grouped, -1).flatten(-2).contiguous()


def split(qkvz: torch.Tensor, ba: torch.Tensor, heads: Heads) -> tuple[torch.Tensor, ...]:
    q, k, v, z = _ungroup(qkvz, heads.widths, heads.groups)
    b, a = _ungroup(ba, (heads.num_v_heads, heads.num_v_heads), heads.groups)
    parts = torch.cat((q, k, v), -1), z.unflatten(-1, (heads.num_v_heads, -1)), b, a
    return tuple(part.clone(memory_format=torch.contiguous_format) for part in parts)


def merge(
    qkv: torch.Tensor, z: torch.Tensor, b: torch.Tensor, a: torch.Tensor, heads: Heads
) -> tuple[torch.Tensor, torch.Tensor]:
    q, k, v = qkv.split(heads.widths[:3], -1)
    return _group((q, k, v, z.flatten(-2)), heads.groups), _group((b, a), heads.groups)
