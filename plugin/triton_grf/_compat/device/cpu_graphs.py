"""Has `torch.compile` give a graph of CPU tensors the GPU's kernels, under `--any-device`."""

from __future__ import annotations

import copy
from typing import Any

import torch
from torch.utils._pytree import tree_map


class _SameMemory(torch.autograd.Function):
    """A CPU tensor as the GPU's, or the reverse. What is written to one shows in the other."""

    @staticmethod
    def forward(context: Any, tensor: Any) -> Any:
        operators = torch.ops.triton_grf_device
        return (operators.on_gpu if tensor.is_cpu else operators.on_host)(tensor)

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return _SameMemory.apply(gradient)


def _is_on_cpu(value: Any) -> bool:
    """Dynamo passes a Python float as a CPU scalar, as it does beside a real GPU."""
    return isinstance(value, torch.Tensor) and value.is_cpu and value.dim() > 0


def _example(node: Any) -> Any:
    return node.meta.get("example_value") if isinstance(node, torch.fx.Node) else None


def _moved(module: Any, gpu: str) -> Any:
    """The same graph, making on the GPU all that it makes."""

    def renamed(value: Any) -> Any:
        is_cpu = isinstance(value, str | torch.device) and str(value) == "cpu"
        return torch.device(gpu, 0) if is_cpu else value

    moved = torch.fx.GraphModule(module, copy.deepcopy(module.graph))
    for node in moved.graph.nodes:
        node.args, node.kwargs = torch.fx.node.map_aggregate((node.args, node.kwargs), renamed)
        if node.op == "call_method" and node.target == "cpu":
            node.target = gpu
    moved.recompile()

    def run(*inputs: Any) -> Any:
        with torch.device(gpu):
            return moved(*inputs)

    return run


def compile_for_gpu(
    gpu: str, compile_graph: Any, backend: Any, module: Any, inputs: Any, *args: Any, **kwargs: Any
) -> Any:
    """Such a graph is traced again at its first call, on views of its inputs that are the GPU's."""
    if not any(_is_on_cpu(_example(node)) for node in module.graph.nodes):
        return compile_graph(backend, module, inputs, *args, **kwargs)
    (outputs,) = module.graph.output_node().args
    on_cpu = [getattr(_example(node), "is_cpu", False) for node in outputs]

    def inductor(graph: Any, examples: Any) -> Any:
        return compile_graph(backend, graph, examples, *args, **kwargs)

    compiled = torch.compile(_moved(module, gpu), backend=inductor, dynamic=backend.dynamic)

    def run(*given: Any) -> list[Any]:
        views = tree_map(lambda each: _SameMemory.apply(each) if _is_on_cpu(each) else each, given)
        return [
            _SameMemory.apply(result) if wanted and not result.is_cpu else result
            for result, wanted in zip(compiled(*views), on_cpu, strict=True)
        ]

    return run
