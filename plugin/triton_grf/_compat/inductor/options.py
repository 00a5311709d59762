"""Carries the plugin's compile options of a user's kernel through `torch.compile`.

Inductor drops a launch's unknown keywords and takes a config's for constants of the kernel. So a
launch's options are moved into its configs while tracing, and taken out again to compile. On other
vendors' GPUs they are removed while tracing, and Inductor never sees them.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any

from ..triton.options import NEEDS_BINARY_OPTION, OPTION_NAMES


def _options_in(keywords: dict[str, Any], parameters: Iterable[str]) -> dict[str, Any]:
    """The options among `keywords`. A kernel's own parameter of such a name is not one."""
    return {
        name: keywords[name] for name in OPTION_NAMES if name in keywords and name not in parameters
    }


def _with_keywords(config: Any, keywords: dict[str, Any]) -> Any:
    changed = copy.copy(config)
    changed.kwargs = keywords
    return changed


def _without(keywords: dict[str, Any], parameters: Iterable[str]) -> dict[str, Any]:
    options = _options_in(keywords, parameters)
    return {name: value for name, value in keywords.items() if name not in options}


def _without_options(config: Any, parameters: Iterable[str]) -> Any:
    if not _options_in(config.kwargs, parameters):
        return config
    return _with_keywords(config, _without(config.kwargs, parameters))


def _with_options(kernel: Any, launch_options: dict[str, Any]) -> Any:
    """`kernel`, or a copy of it, with the options where the active backend needs them."""
    import triton

    configs = getattr(kernel, "configs", [])
    if not launch_options and not any(_options_in(c.kwargs, kernel.arg_names) for c in configs):
        return kernel
    if triton.runtime.driver.active.get_current_target().backend != "xpu":
        restated = [_without_options(config, kernel.arg_names) for config in configs]
    elif not launch_options:
        return kernel
    elif not configs:
        return triton.autotune([triton.Config(launch_options)], key=[])(kernel)
    else:
        restated = [_with_keywords(c, {**c.kwargs, **launch_options}) for c in configs]
    if restated:
        # A copy keeps `reset_to_zero`, `restore_value` and the pruning hooks.
        kernel = copy.copy(kernel)
        kernel.configs = restated
    return kernel


def trace_launch(
    call: Any, tracer: Any, variable: Any, args: Any, kwargs: Any, *rest: Any, **named: Any
) -> Any:
    """Move a traced launch's options into its configs, for Dynamo and for `triton_op`."""
    given = _options_in(kwargs, variable.kernel.arg_names)
    values = {
        name: value.as_python_constant() if hasattr(value, "as_python_constant") else value
        for name, value in given.items()
    }
    kernel = _with_options(variable.kernel, values)
    if kernel is not variable.kernel:
        source = getattr(variable, "kernel_source", None)
        variable = type(variable)(kernel, None, variable.grid)
        if source is not None:
            variable.kernel_source = source
    return call(tracer, variable, args, _without(kwargs, kernel.arg_names), *rest, **named)


def ttir_to_find_writes(
    generate: Any, kernel: Any, keywords: dict[str, Any], *rest: Any, **named: Any
) -> Any:
    if configs := getattr(kernel, "configs", None):
        keywords, kernel = keywords | configs[0].kwargs, kernel.fn
    return generate(kernel, _without(keywords, kernel.arg_names), *rest, **named)


def grid_code(generate: Any, name: str, configs: Any, *args: Any, **kwargs: Any) -> Any:
    return generate(name, [_without_options(config, ()) for config in configs], *args, **kwargs)


def compile_meta(create: Any, autotuner: Any, config: Any, *args: Any, **kwargs: Any) -> Any:
    return create(autotuner, _without_options(config, autotuner.fn.arg_names), *args, **kwargs)


def compile_options(create: Any, autotuner: Any, config: Any, *args: Any, **kwargs: Any) -> Any:
    options = create(autotuner, config, *args, **kwargs)
    if autotuner.device_props.type == "xpu":
        options.update(_options_in(config.kwargs, autotuner.fn.arg_names))
        if autotuner.inductor_meta.get("store_cubin"):
            options[NEEDS_BINARY_OPTION] = True
    return options
