"""Watches a model run: what each linear layer is given, and who else reads its weight."""

from __future__ import annotations

import contextlib
import weakref
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from .._compat import map_tensors
from ._candidates import is_transposed

_SAMPLE_ROWS = 256
# These are the same for the int8 codes as for the weight. A `Conv1D`'s sizes are not.
_PLACE_READS = frozenset("device is_cpu is_cuda is_xpu is_meta ndim dim numel".split())
_SIZE_READS = frozenset({"shape", "size"})


class Inputs:
    """A summary of all that one layer was given."""

    def __init__(self) -> None:
        # The largest magnitude in each channel.
        self.peak: Any = None
        self.calls = 0
        # For each call, the first layer of the same parent that was given the very same tensor.
        self.leaders: set[nn.Module] = set()
        self._samples: list[Tensor] = []

    def add(self, x: Tensor) -> None:
        rows = x.reshape(-1, x.shape[-1])
        peak = rows.abs().amax(0).float()
        self.peak = peak if self.peak is None else peak.maximum(self.peak)
        self._samples.append(_thinned(rows))
        # Merge as a binary counter carries, so that early and late calls keep similar shares.
        self.calls += 1
        for _ in range((self.calls & -self.calls).bit_length() - 1):
            self._samples[-2:] = [_thinned(torch.cat(self._samples[-2:]))]

    def sample(self) -> Tensor:
        return _thinned(torch.cat(self._samples))


def _thinned(rows: Tensor) -> Tensor:
    """A copy of evenly spaced rows. An odd step seldom divides the length of a sequence."""
    return rows[:: -(-len(rows) // _SAMPLE_ROWS) | 1].clone()


class Calibration(TorchFunctionMode):
    """`parents` names the parent of each layer that is to be watched."""

    def __init__(self, parents: Mapping[nn.Module, str]) -> None:
        super().__init__()
        self.inputs: dict[nn.Module, Inputs] = defaultdict(Inputs)
        self.read_elsewhere: set[nn.Module] = set()
        self.last_to_run: nn.Module | None = None
        self._parents = parents
        self._owners = {id(layer.weight): layer for layer in parents}
        self._running: nn.Module | None = None
        self._first_given: dict[tuple[str, int, int, float], tuple[Any, nn.Module]] = {}

    @contextlib.contextmanager
    def watching(self, others: list[nn.Module]) -> Iterator[None]:
        """`others` are the linear layers that count only for `last_to_run`."""
        with contextlib.ExitStack() as stack:
            for layer in self._parents:
                stack.enter_context(layer.register_forward_pre_hook(self._enter, with_kwargs=True))
            for layer in (*self._parents, *others):
                stack.enter_context(layer.register_forward_hook(self._leave))
            with self:
                yield

    def _enter(self, layer: nn.Module, args: tuple[Tensor, ...], kwargs: dict[str, Tensor]) -> None:
        self._running = layer
        (x,) = (*args, *kwargs.values())
        if not x.numel():
            return
        leader = layer
        if not x.is_inference():
            # A kernel, or a write through `.data`, leaves the version as it was.
            values = x.detach().flatten().float()
            ramp = torch.linspace(1, 2, len(values), dtype=values.dtype, device=x.device)
            checksum = (values * ramp).sum().item()
            key = self._parents[layer], id(x), x._version, checksum
            if key not in self._first_given or self._first_given[key][0]() is not x:
                self._first_given[key] = weakref.ref(x), layer
            leader = self._first_given[key][1]
        self.inputs[layer].add(x)
        self.inputs[layer].leaders.add(leader)

    def _leave(self, layer: nn.Module, *_: Any) -> None:
        self._running, self.last_to_run = None, layer

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def note(tensor: Tensor) -> None:
            layer = self._owners.get(id(tensor))
            if layer is None or layer is self._running:
                return
            name = getattr(func, "__name__", "")
            name = func.__self__.__name__ if name == "__get__" else name
            if name not in _PLACE_READS and (name not in _SIZE_READS or is_transposed(layer)):
                self.read_elsewhere.add(layer)

        map_tensors(note, (args, kwargs))
        return func(*args, **kwargs or {})

    def groups(self, layers: list[nn.Module]) -> list[list[nn.Module]]:
        """The layers in the order of their calls, together where they always had one input."""
        found: dict[nn.Module, list[nn.Module]] = defaultdict(list)
        for layer, inputs in self.inputs.items():
            if layer in layers:
                leader, *others = inputs.leaders
                theirs = self.inputs[leader]
                always = not others and theirs.leaders == {leader} and theirs.calls == inputs.calls
                found[leader if always else layer].append(layer)
        return list(found.values())
