"""Copies of the memory that a launch can reach, so that each repeat starts as the first did."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch

# Memory is compared and restored in pieces: a kernel often writes a corner of a large cache.
_PIECE_BYTES = 32 * 1024 * 1024


def _pieces(tensors: Iterable[Any]) -> list[Any]:
    """The tensors' whole storages in pieces, as a kernel may leave its view. Autograd sees none."""
    storages = (tensor.untyped_storage() for tensor in tensors)
    distinct = {(storage.device, storage.data_ptr()): storage for storage in storages}
    return [
        piece
        for storage in distinct.values()
        for piece in torch.empty(0, dtype=torch.uint8, device=storage.device)
        .set_(storage)
        .split(_PIECE_BYTES)
    ]


class Snapshot:
    def __init__(self, tensors: Iterable[Any]) -> None:
        pieces = _pieces(tensors)
        try:
            copies = [piece.clone() for piece in pieces]
        except torch.OutOfMemoryError:
            copies = [piece.to("cpu", copy=True) for piece in pieces]
        self._pairs = list(zip(pieces, copies, strict=True))
        self._written: list[tuple[Any, Any]] = []

    def find_writes(self) -> None:
        self._written = [
            (piece, copy)
            for piece, copy in self._pairs
            if not torch.equal(piece, copy.to(piece.device))
        ]

    def undo_writes(self) -> None:
        """Restore the pieces that `find_writes` last found."""
        for piece, copy in self._written:
            piece.copy_(copy)

    def restore(self) -> None:
        """Restore everything. This allocates no memory, so it works after any failure."""
        self._written = self._pairs
        self.undo_writes()
