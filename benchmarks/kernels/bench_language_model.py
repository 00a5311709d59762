"""Mistral-Nemo with random weights, after `smooth_and_quantize` and in bf16. Needs `transformers`.

Compiling 40 layers takes minutes, so the compiled cases have a quarter of the layers and of the
vocabulary.
"""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import harness
import torch
from harness import Call, Case, Row, recorded_graph, wall_us
from transformers import AutoModelForCausalLM, MistralConfig, StaticCache

from triton_grf_kernels.nn import smooth_and_quantize

LAYERS, VOCABULARY = 40, 131072
BATCHES = (1, 32)
CACHE_TOKENS, PROMPT_TOKENS, NEW_TOKENS, PREFILL_TOKENS = 128, 32, 16, 2048


@functools.lru_cache(maxsize=1)
def _models(device: torch.device, divisor: int) -> dict[str, Any]:
    config = MistralConfig(
        vocab_size=VOCABULARY // divisor,
        hidden_size=5120,
        intermediate_size=14336,
        num_hidden_layers=LAYERS // divisor,
        num_attention_heads=32,
        num_key_value_heads=8,
        head_dim=128,
        sliding_window=None,
    )
    torch.manual_seed(0)
    with device:
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    batches = [_tokens(model, 1, 256)]
    # Random weights enlarge every error, so the default limit would leave the first blocks in bf16.
    ours = smooth_and_quantize(copy.deepcopy(model), batches, max_error=math.inf)
    getattr(torch, device.type).empty_cache()
    return {"ours": ours, "bf16": model}


def _tokens(model: Any, *shape: int) -> torch.Tensor:
    return torch.randint(3, model.config.vocab_size, shape, device=model.device)


def _decoding_step(model: Any, batch: int, compiled: bool) -> tuple[Call, Call]:
    """A step with a static cache, and the call that empties the cache."""
    cache = StaticCache(config=model.config, max_cache_len=CACHE_TOKENS)
    arguments = {
        "input_ids": _tokens(model, batch, 1),
        "position_ids": torch.zeros(batch, 1, dtype=torch.long, device=model.device),
        "attention_mask": torch.ones(batch, 1, 1, CACHE_TOKENS, device=model.device).bool(),
        "past_key_values": cache,
    }
    model(**arguments)
    forward = torch.compile(model, fullgraph=True, dynamic=False) if compiled else model
    return lambda: forward(**arguments).logits, cache.reset


def _prefill(model: Any, compiled: bool) -> Call:
    forward = torch.compile(model, fullgraph=True, dynamic=False) if compiled else model
    ids = _tokens(model, 1, PREFILL_TOKENS)
    return functools.partial(forward, ids, use_cache=False, logits_to_keep=1)


def _generation(model: Any, batch: int) -> Call:
    ids = _tokens(model, batch, PROMPT_TOKENS)
    lengths = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS}
    mask = torch.ones_like(ids)
    return functools.partial(model.generate, ids, attention_mask=mask, pad_token_id=0, **lengths)


def _notes(models: dict[str, Any]) -> dict[str, Any]:
    report = models["ours"].w8a8_report
    return {"converted": len(report.converted), "error": round(report.error, 3)}


@torch.no_grad()
def _whole_calls(
    device: torch.device, work: str, case: str, make: Callable[[Any], Call], divisor: int
) -> Row:
    models = _models(device, divisor)
    us = wall_us(device, {name: make(model) for name, model in models.items()}, 1, samples=5)
    return Row(f"W8A8 model, {work}", case, us, _notes(models))


@torch.no_grad()
def _decoding(device: torch.device, batch: int, compiled: bool, divisor: int) -> list[Row]:
    models = _models(device, divisor)
    made = {name: _decoding_step(model, batch, compiled) for name, model in models.items()}
    steps = {name: step for name, (step, _) in made.items()}
    work, rows = f"W8A8 model, decoding, {'compiled' if compiled else 'eager'}", []

    def reset() -> None:
        for _, empty_cache in made.values():
            empty_cache()

    for graph in (False, True):
        if graph:
            reset()
            steps = {name: recorded_graph(device, step) for name, step in steps.items()}
        repeats = 8 if compiled or graph else 2
        us = wall_us(device, steps, repeats, samples=31 if compiled else 15, reset=reset)
        rows.append(Row(work + ", in a graph" * graph, f"batch {batch}", us, _notes(models)))
    return rows


def cases(device: torch.device) -> Iterator[Case]:
    whole = functools.partial(functools.partial, _whole_calls, device)
    # A process that only compiles shares the card with others, and needs no more than the shapes.
    eager_divisor = LAYERS if harness.only_builds else 1
    for compiled, divisor in ((False, eager_divisor), (True, 4)):
        for batch in BATCHES:
            yield functools.partial(_decoding, device, batch, compiled, divisor)
            if not compiled:
                make = functools.partial(_generation, batch=batch)
                yield whole("generate", f"batch {batch}", make, divisor)
        make = functools.partial(_prefill, compiled=compiled)
        work = f"prefill, {'compiled' if compiled else 'eager'}"
        yield whole(work, f"{PREFILL_TOKENS} tokens", make, divisor)
