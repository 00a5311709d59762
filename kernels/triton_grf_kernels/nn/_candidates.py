"""Finds a model's linear layers, and the reasons in its structure to leave one as it is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase

from torch import Tensor, nn

from .._compat import has_hooks
from .._matmul.config import FLOATS

OP = "smooth_and_quantize"
_HEAD_NAMES = frozenset("lm_head head heads classifier score embed_out output_layer".split())


def is_linear(module: nn.Module) -> bool:
    return isinstance(module, nn.Linear) or is_transposed(module)


def is_transposed(module: nn.Module) -> bool:
    """True for Transformers' `Conv1D`, a linear layer whose weight is [in, out]."""
    return type(module).__name__ == "Conv1D" and hasattr(module, "nf")


def weight_of(layer: nn.Module) -> Tensor:
    """A linear layer's weight as [out, in]."""
    return layer.weight.T if is_transposed(layer) else layer.weight


def excluded_modules(model: nn.Module, exclude: Iterable[str | nn.Module]) -> set[nn.Module]:
    """The modules that `exclude` names, with all that they contain."""
    named = dict(model.named_modules(remove_duplicate=False))
    found: set[nn.Module] = set()
    for each in [exclude] if isinstance(exclude, str | nn.Module) else exclude:
        if isinstance(each, nn.Module):
            matches = [module for module in named.values() if module is each]
        elif not isinstance(each, str):
            raise TypeError(f"{OP}: exclude must hold names or modules, not {each!r}")
        elif each in named:
            matches = [named[each]]
        else:
            matches = [m for name, m in named.items() if fnmatchcase(f".{name}", f"*.{each}")]
        if not matches:
            raise ValueError(
                f"{OP}: exclude has {each!r}, which is none of the model's modules; see "
                "model.named_modules()"
            )
        found.update(inner for module in matches for inner in module.modules())
    return found


def reasons_to_leave(model: nn.Module, excluded: set[nn.Module]) -> dict[nn.Module, str]:
    """A reason for each linear layer whose meaning a replacement would not keep."""
    modules = list(model.modules())
    users = Counter(id(each) for module in modules for each in module.parameters(recurse=False))

    def reason(layer: nn.Module) -> str | None:
        tensors = {name for name, _ in (*layer.named_parameters(), *layer.named_buffers())}
        if layer in excluded:
            return "it is excluded"
        if type(layer) is not nn.Linear and not is_transposed(layer):
            return "it is a subclass of Linear"
        if has_hooks(layer) or "forward" in vars(layer):
            return "it has hooks"
        if tensors - {"weight", "bias"} or any(True for _ in layer.children()):
            return "it holds more than a weight and a bias"
        if users[id(layer.weight)] > 1:
            return "its weight is tied to another module's"
        if type(layer.weight) is not nn.Parameter or layer.weight.dtype not in FLOATS:
            return "its weight is not a plain parameter in float32, float16 or bfloat16"
        return None

    return {layer: why for layer in filter(is_linear, modules) if (why := reason(layer))}


def output_heads(model: nn.Module, last_to_run: nn.Module | None) -> set[nn.Module]:
    """The layers that the model declares as its head, or the last one if it looks like a head."""
    heads: set[nn.Module] = set()
    for module in model.modules():
        # These are the names that Transformers and timm use.
        for getter in ("get_output_embeddings", "get_classifier"):
            head = getattr(module, getter, lambda: None)()
            heads.update(head.modules() if isinstance(head, nn.Module) else ())
    vocabularies = {m.num_embeddings for m in model.modules() if isinstance(m, nn.Embedding)}
    for name, layer in model.named_modules():
        if layer is last_to_run:
            outputs, inputs = weight_of(layer).shape
            scores_tokens = outputs != inputs and outputs in vocabularies
            if scores_tokens or _HEAD_NAMES.intersection(name.split(".")):
                heads.add(layer)
    return heads
