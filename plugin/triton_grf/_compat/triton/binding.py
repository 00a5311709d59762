"""Works out the compile that a launch's arguments would ask for, with no driver and no hooks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple


class Binding(NamedTuple):
    """The arguments of `triton.compile` other than the target, and the launch's values by name."""

    source: Any
    options: dict[str, Any]
    values: dict[str, Any]


def _leaves(kind: Any, *parallel: Any, path: tuple[int, ...] = ()) -> Iterator[tuple[Any, ...]]:
    """The path, type and parallel values of each argument, and of each item of a tuple."""
    if isinstance(kind, str):
        yield (path, kind, *parallel)
        return
    for index, items in enumerate(zip(kind, *parallel, strict=True)):
        yield from _leaves(*items, path=(*path, index))


def bind(function: Any, target: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Binding:
    """Raises `TypeError`, as the launch would, for arguments that the kernel does not take."""
    from triton.compiler import ASTSource, make_backend
    from triton.runtime.jit import create_function_from_signature

    backend = make_backend(target)
    binder = create_function_from_signature(function.signature, function.params, backend)
    values, specialization, options = binder(*args, **kwargs)
    known = vars(backend.parse_options(dict(options)))
    if unknown := [name for name in options if name not in known]:
        raise TypeError(f"{function.__name__} takes no {', '.join(unknown)}")
    kinds, hints = ([each[part] for each in specialization] for part in (0, 1))
    constants, attributes = {}, {}
    for path, kind, hint, value in _leaves(kinds, hints, list(values.values())):
        if kind == "constexpr":
            constants[path] = value
        elif isinstance(hint, str):
            attributes[path] = backend.parse_attr(hint)
    source = ASTSource(function, dict(zip(values, kinds, strict=True)), constants, attributes)
    # A kernel may take an option, such as `num_warps`, as a constant too.
    options = {name: value for name, value in kwargs.items() if name in known}
    return Binding(source, options, dict(values))


def grid_of(grid: Any, values: Mapping[str, Any]) -> tuple[int, ...]:
    """The three extents of a launch's grid, which may be a function of its values."""
    extents = tuple(map(int, grid(dict(values)) if callable(grid) else grid))
    return (*extents, 1, 1, 1)[:3]
