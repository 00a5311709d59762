"""Works out what a launch's arguments ask Triton for, with no driver and no hooks."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..._core.errors import BuildError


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


class Binder:
    """For one JIT function and one target."""

    def __init__(self, function: Any, target: Any) -> None:
        from triton.compiler import make_backend
        from triton.runtime.jit import create_function_from_signature

        self.function, self.backend = function, make_backend(target)
        self.specialize = create_function_from_signature(
            function.signature, function.params, self.backend
        )


def bind(binder: Binder, kwargs: Mapping[str, Any]) -> Binding:
    """Raises `TypeError`, as the launch would, for arguments that the kernel does not take."""
    from triton.compiler import ASTSource

    function, backend = binder.function, binder.backend
    values, specialization, options = binder.specialize(**kwargs)
    known = vars(backend.parse_options(dict(options)))
    if unknown := [name for name in options if name not in known]:
        raise TypeError(f"it takes no {', '.join(unknown)}")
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


def own_descriptor(value: Any) -> Any:
    return copy.copy(value) if hasattr(value, "block_shape") else value


def set_block_shapes(config: Any, named: dict[str, Any]) -> None:
    """A config's hook sets them. It may also write to tensors, so it gets some with no data."""
    if config.pre_hook and any(hasattr(value, "block_shape") for value in named.values()):
        config.pre_hook({k: v.to("meta") if hasattr(v, "is_meta") else v for k, v in named.items()})


def grid_of(grid: Any, values: Mapping[str, Any]) -> tuple[int, ...]:
    """The three extents of a launch's grid, which may be a function of its values."""
    extents = tuple(map(int, grid(dict(values)) if callable(grid) else grid))
    if not 0 < len(extents) <= 3 or min(extents) < 0:
        raise ValueError(f"{extents} is no grid")
    return (*extents, 1, 1)[:3]


def _descriptor_parts(descriptor: Any) -> list[tuple[str, Any]]:
    """The types and values that a descriptor made on the host is passed as."""
    sizes = [("i64", size) for size in (*descriptor.shape, *descriptor.strides)]
    flags = []
    if hasattr(descriptor, "padding"):
        flags.append(("i1", descriptor.padding == "nan"))
    if hasattr(descriptor, "round_f32_to_tf32"):
        flags.append(("i1", descriptor.round_f32_to_tf32))
    return [("*i8", descriptor.base), *sizes, *flags, *sizes]


def runtime_parts(
    source: Any, types: Sequence[Any], values: Sequence[Any], path: tuple[int, ...] = ()
) -> Iterator[tuple[int, str, Any]]:
    """What is passed at run time: its argument's position, its type and its value."""
    if len(types) != len(values):
        raise TypeError(f"kernel {source.name} takes {len(types)} values, not {len(values)}")
    constants = getattr(source, "constants", {})
    for index, (type_name, value) in enumerate(zip(types, values, strict=True)):
        here = (*path, index)
        if type_name == "constexpr" or here in constants:
            continue
        if isinstance(type_name, tuple):
            yield from runtime_parts(source, type_name, value, here)
        elif type_name.startswith("tensordesc"):
            yield from ((here[0], *part) for part in _descriptor_parts(value))
        elif type_name == "nvTmaDesc":
            raise BuildError("it takes an NVIDIA TMA descriptor; use a tensor descriptor")
        else:
            yield here[0], type_name, value
