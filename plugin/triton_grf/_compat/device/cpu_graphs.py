"""Has `torch.compile` give a graph of CPU tensors the GPU's kernels, under `--any-device`."""

from __future__ import annotations

import copy
from typing import Any

import torch
from torch.utils._pytree import tree_map_only


class _SameMemory(torch.autograd.Function):
    """Views a CPU tensor as the GPU's, or the reverse, with no copy."""

    @staticmethod
    def forward(context: Any, tensor: Any) -> Any:
        operators = torch.ops.triton_grf_device
        return (operators.on_gpu if tensor.is_cpu else operators.on_host)(tensor)

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return _SameMemory.apply(gradient)


def _is_on_cpu(value: Any) -> bool:
    """Scalars do not count: Dynamo passes a Python float as one, also beside a real GPU."""
    return isinstance(value, torch.Tensor) and value.is_cpu and value.dim() > 0


def _on_cpu(tensor: Any) -> Any:
    return tensor if tensor.is_cpu else _SameMemory.apply(tensor)


def _example(node: Any) -> Any:
    return node.meta.get("example_value") if isinstance(node, torch.fx.Node) else None


def _moved(module: Any, gpu: str) -> Any:
    """A copy of the graph that makes its new tensors on the GPU."""

    def renamed(value: Any) -> Any:
        is_cpu = isinstance(value, str | torch.device) and str(value) == "cpu"
        return torch.device(gpu, 0) if is_cpu else value

    moved = torch.fx.GraphModule(module, copy.deepcopy(module.graph))
    for node in moved.graph.nodes:
        node.args, node.kwargs = torch.fx.node.map_aggregate((node.args, node.kwargs), renamed)
        if node.op == "call_method" and node.target == "cpu":
            node.target = gpu
        is_factory = node.op == "call_function" and not any(
            isinstance(_example(each), torch.Tensor | tuple | list) for each in node.all_input_nodes
        )
        if is_factory and isinstance(_example(node), torch.Tensor):
            node.update_kwarg("device", torch.device(gpu, 0))
    moved.recompile()
    return lambda *inputs: moved(*inputs)


def compile_for_gpu(
    gpu: str, compile_graph: Any, backend: Any, module: Any, inputs: Any, *args: Any, **kwargs: Any
) -> Any:
    """Compile a graph of CPU tensors by tracing it again, on views of them that are the GPU's."""
    examples = [
        each for each in map(_example, module.graph.nodes) if isinstance(each, torch.Tensor)
    ]
    if not any(map(_is_on_cpu, examples)) or not all(each.is_cpu for each in examples):
        return compile_graph(backend, module, inputs, *args, **kwargs)

    def inductor(graph: Any, its_inputs: Any) -> Any:
        return compile_graph(backend, graph, its_inputs, *args, **kwargs)

    compiled = torch.compile(
        _moved(module, gpu), backend=inductor, fullgraph=True, dynamic=backend.dynamic
    )

    def run(*given: Any) -> Any:
        views = [_SameMemory.apply(each) if _is_on_cpu(each) else each for each in given]
        return tree_map_only(torch.Tensor, _on_cpu, compiled(*views))

    return run
