"""Language models' perplexity before and after `smooth_and_quantize`. Needs `transformers`.

The text is the language reference that ships with Python. Its first windows calibrate, and the
next ones are scored.
"""

import argparse
import copy
import math
from pydoc_data.topics import topics

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from triton_grf_kernels import backend, default_device
from triton_grf_kernels.nn import smooth_and_quantize

MODELS = ("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M")
WINDOW_TOKENS, CALIBRATION_WINDOWS, SCORED_WINDOWS = 256, 4, 16
FEW_TOKENS = 16


@torch.no_grad()
def perplexity(model: torch.nn.Module, windows: torch.Tensor) -> float:
    return torch.stack([model(ids, labels=ids).loss for ids in windows]).mean().exp().item()


def measure(name: str) -> None:
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(default_device())
    text = " ".join(" ".join(topics.values()).split())
    tokens = WINDOW_TOKENS * (CALIBRATION_WINDOWS + SCORED_WINDOWS)
    ids = AutoTokenizer.from_pretrained(name)(text, truncation=True, max_length=tokens).input_ids
    windows = torch.tensor(ids, device=default_device()).view(-1, 1, WINDOW_TOKENS)
    calibration, scored = windows.split([CALIBRATION_WINDOWS, SCORED_WINDOWS])
    before = perplexity(model, scored)
    print(f"{name} on the {backend()} backend, unquantised: {before:.2f}")
    for label, batches, options in (
        ("the defaults", list(calibration), {}),
        (f"calibrated on {FEW_TOKENS} tokens", [calibration[0, :, :FEW_TOKENS]], {}),
        ("no smoothing, no limit", list(calibration), {"alpha": None, "max_error": math.inf}),
    ):
        converted = smooth_and_quantize(copy.deepcopy(model), batches, **options)
        after = perplexity(converted, scored)
        print(f"W8A8, {label}: {after:.2f} ({after / before - 1:+.1%})\n{converted.w8a8_report}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    for name in parser.parse_args().models:
        measure(name)


if __name__ == "__main__":
    main()
