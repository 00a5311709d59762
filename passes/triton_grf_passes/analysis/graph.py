"""Searches of a directed graph whose nodes may be Triton's values, LLVM's, or blocks of code."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

Node = TypeVar("Node")


def reachable(starts: Iterable[Node], edges: Mapping[Node, Iterable[Node]]) -> set[Node]:
    """The starts, and every node that a path leads to from one of them."""
    reached: set[Node] = set()
    pending = set(starts)
    while pending:
        reached |= pending
        pending = {target for node in pending for target in edges.get(node, ())} - reached
    return reached


def reverse(edges: Mapping[Node, Iterable[Node]]) -> defaultdict[Node, list[Node]]:
    backward: defaultdict[Node, list[Node]] = defaultdict(list)
    for source, targets in edges.items():
        for target in targets:
            backward[target].append(source)
    return backward


def argument_origins(
    values: Iterable[Node],
    sources: Mapping[Node, Iterable[Node]],
    arguments: Sequence[Node],
    is_opaque: Callable[[Node], bool] = lambda _: False,
) -> tuple[int, ...]:
    """The positions of the arguments that `values` are derived from.

    There are none if any is derived from an opaque value, such as a pointer that was loaded.
    """
    reached = reachable(values, sources)
    if any(map(is_opaque, reached)):
        return ()
    return tuple(position for position, argument in enumerate(arguments) if argument in reached)
