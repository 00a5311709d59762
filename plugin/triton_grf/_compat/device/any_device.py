"""`--any-device`: the other vendor's name leads to the GPU, and CPU tensors count as its own.

The C++ half lets devices mix, and has the other vendor's factories make the GPU's tensors. These
patches are for what is decided in Python.
"""

from __future__ import annotations

import functools
from types import SimpleNamespace
from typing import Any

import torch

from ..._core.products import Product
from ..._core.simulation import Simulation
from ..._patching.patches import Patch, PatchTable, around, replaced_by
from ..inductor.patching import patch_on_import
from . import cpu_graphs, properties

_TYPICAL = Simulation("bmg")


class _Renaming:
    def __init__(self, gpu: str, other: str) -> None:
        self.gpu, self.other = gpu, other

    def renamed(self, value: Any) -> Any:
        if isinstance(value, torch.device) and value.type == self.other:
            return torch.device(self.gpu, value.index)
        if isinstance(value, str) and value.partition(":")[0] == self.other:
            return self.gpu + value.removeprefix(self.other)
        return value

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return function(*map(self.renamed, args), **{k: self.renamed(v) for k, v in kwargs.items()})

    def move(self, to_other: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        return self.call(getattr(tensor, self.gpu), *args, **kwargs)

    def device_index(self, index_of: Any, device: Any, *args: Any, **kwargs: Any) -> Any:
        is_named = isinstance(device, str | torch.device)
        return (torch.device(device).index or 0) if is_named else index_of(device, *args, **kwargs)

    def register(
        self, impl: Any, library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **options: Any
    ) -> Any:
        """A kernel for the other vendor serves the GPU too, unless that has one from Python."""
        result = impl(library, op_name, fn, dispatch_key, **options)
        name = op_name if isinstance(op_name, str) else op_name.name()
        key = dispatch_key or library.dispatch_key
        ours = key.replace(self.other.upper(), self.gpu.upper())
        if (
            key != ours
            and f"{library.ns}/{name.split('::')[-1]}/{ours}" not in torch.library._impls
        ):
            torch_library = torch._C._dispatch_library("IMPL", library.ns, ours, __file__, 0)
            torch_library.impl(name, ours, fn, options.get("with_keyset", False))
            library._registration_handles.append(SimpleNamespace(destroy=torch_library.reset))
        return result

    def enter_autocast(self, enter: Any, region: Any) -> Any:
        """Libraries ask whether the other vendor's autocast is on, and cast their inputs if so."""
        region.other_state = (
            torch.is_autocast_enabled(self.other),
            torch.get_autocast_dtype(self.other),
        )
        if region.device == self.gpu:
            torch.set_autocast_enabled(self.other, region._enabled)
            torch.set_autocast_dtype(self.other, region.fast_dtype)
        return enter(region)

    def leave_autocast(self, leave: Any, region: Any, *error: Any) -> Any:
        torch.set_autocast_enabled(self.other, region.other_state[0])
        torch.set_autocast_dtype(self.other, region.other_state[1])
        return leave(region, *error)

    def trace(
        self,
        create: Any,
        tracer: Any,
        kind: str,
        target: Any,
        args: Any,
        kwargs: Any,
        *rest: Any,
        **named: Any,
    ) -> Any:
        if "device" in kwargs:
            kwargs = {**kwargs, "device": self.renamed(kwargs["device"])}
        if kind == "call_method" and target in ("to", self.other):
            target, args = self.renamed(target), tuple(map(self.renamed, args))
        return create(tracer, kind, target, args, kwargs, *rest, **named)

    def traced_is_on_gpu(self, stock: Any, tensor: Any, translator: Any) -> Any:
        from torch._dynamo.variables import ConstantVariable

        return tensor.device and ConstantVariable.create(tensor.device.type == self.gpu)


def _bench_without_graph(bench: Any, fn: Any, rep: float = 20, *args: Any, **kwargs: Any) -> Any:
    from triton.testing import do_bench

    return do_bench(fn, 0, rep, *args, **kwargs)


def _answers(product: Product) -> dict[str, dict[str, Any]]:
    """By vendor, the functions of its module that the other's lacks or answers differently."""
    fields = properties.of_any(product)
    common = {"get_device_properties": lambda device=None: SimpleNamespace(**fields)}
    return {
        "cuda": {
            **common,
            "get_device_capability": lambda device=None: (fields["major"], fields["minor"]),
            "default_stream": torch.xpu.current_stream,
        },
        "xpu": {**common, "get_device_capability": lambda device=None: dict(fields)},
    }


def _forwarder(names: _Renaming, name: str, value: Any) -> Any:
    """A function with a name of its own, as Dynamo looks each module's functions up by name."""
    if isinstance(value, type):
        return value

    def forward(*args: Any, **kwargs: Any) -> Any:
        return names.call(value, *args, **kwargs)

    forward.__module__, forward.__name__, forward.__qualname__ = f"torch.{names.other}", name, name
    return forward


def _forwarding(names: _Renaming, answers: dict[str, Any], module_class: Any) -> type:
    """A module class that forwards public names to the GPU's module, except for memory pools."""
    ours = getattr(torch, names.gpu)
    public = {name: getattr(ours, name, None) for name in ("_lazy_init", *ours.__all__)} | answers
    forwarded = {
        name: _forwarder(names, name, value)
        for name, value in public.items()
        if callable(value) and "pool" not in name.lower()
    }

    def look_up(module: Any, name: str) -> Any:
        if name == "default_generators":
            ours.init()
            return ours.default_generators
        return forwarded[name] if name in forwarded else module_class.__getattribute__(module, name)

    return type("Forwarding", (module_class,), {"__getattribute__": look_up})


def table(simulation: Simulation = _TYPICAL) -> PatchTable:
    gpu, other, product = simulation.device_type, simulation.absent_device_type, simulation.product
    names = _Renaming(gpu, other)
    is_on_gpu = getattr(torch._C.TensorBase, f"is_{gpu}")
    renames = (
        "Tensor.to",
        "autocast.__init__",
        "amp.custom_fwd",
        "amp.custom_bwd",
    )
    patches = (
        *(
            Patch(f"torch:{name}", around(names.call), f"takes `{other}` for `{gpu}`")
            for name in renames
        ),
        Patch(
            "torch.library:Library.impl",
            around(names.register),
            f"an operator's kernel for `{other}` is called for the GPU's tensors",
            takes="self op_name fn dispatch_key",
        ),
        Patch(f"torch:Tensor.{other}", around(names.move), "moves to the GPU"),
        Patch(
            f"torch:Tensor.is_{other}",
            replaced_by(property(is_on_gpu.__get__)),
            "holds for the GPU's tensors",
        ),
        Patch(
            "torch:autocast.__enter__",
            around(names.enter_autocast),
            f"shows as `{other}`'s too",
            takes="self",
        ),
        Patch("torch:autocast.__exit__", around(names.leave_autocast), "undoes that", takes="self"),
        Patch(
            f"torch.{other}:__class__",
            functools.partial(_forwarding, names, _answers(product)[other]),
            f"its public names are those of `torch.{gpu}`",
        ),
        Patch(
            f"torch.{gpu}:_get_device_index",
            around(names.device_index),
            "takes any device for the GPU",
            takes="device",
        ),
        Patch(
            "torch._dynamo.output_graph:SubgraphTracer.create_proxy",
            around(names.trace),
            f"puts `{gpu}` in place of `{other}` in a graph",
            takes="self kind target args kwargs",
        ),
        Patch(
            f"torch._dynamo.variables.tensor:TensorVariable.method_attr_is_{other}",
            around(names.traced_is_on_gpu),
            "holds for the GPU's tensors in a graph",
            adds=True,
        ),
        Patch(
            "torch:_TorchCompileInductorWrapper.__call__",
            around(functools.partial(cpu_graphs.compile_for_gpu, gpu)),
            "compiles a graph of CPU tensors for the GPU",
            takes="self model_ inputs_",
        ),
        Patch(
            "torch._inductor.utils:get_gpu_type",
            replaced_by(functools.cache(lambda: gpu)),
            "it would find two kinds of GPU",
        ),
        Patch(
            "torch._inductor.runtime.triton_helpers:set_driver_to_gpu",
            replaced_by(lambda: None),
            "it would start the other vendor's driver",
        ),
        Patch(
            "triton.testing:do_bench_cudagraph",
            around(_bench_without_graph),
            "there are no graphs",
            takes="fn rep",
        ),
    )
    return PatchTable("`--any-device`", patches)


def install(simulation: Simulation) -> None:
    gpu, other = simulation.device_type, simulation.absent_device_type
    patch_on_import(table(simulation))

    def restore(storage: Any, place: str) -> Any:
        return storage.to(device=torch.device(gpu, 0)) if place.startswith(other) else None

    # Ahead of torch's own entries, for `map_location` and for checkpoints of the other vendor.
    torch.serialization.register_package(0, lambda storage: None, restore)
