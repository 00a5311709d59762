"""Times a small public model's eager steps on the simulated XPU, beside plain CPU torch.

    pip install transformers
    python benchmarks/eager_step.py [--model NAME]

Each side has a process of its own, and they take turns. The CPU's is without the plugin.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

# Name, batch, tokens, and whether it trains.
STEPS = (("training", 2, 128, True), ("inference", 2, 128, False), ("one token", 1, 1, False))


def least_seconds(model_name: str, device: str, repeats: int) -> dict[str, float]:
    # Both sides must run the same operators, and not kernels from the hub.
    os.environ["USE_HUB_KERNELS"] = "0"
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(model_name, dtype=torch.float32).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-6)
    seconds = {}
    for name, batch, length, trains in STEPS:
        tokens = torch.randint(1000, (batch, length)).to(device)
        model.train(trains)
        times = []
        for _ in range(repeats + 1):
            start = time.perf_counter()
            with torch.set_grad_enabled(trains):
                loss = model(tokens, labels=tokens if trains else None).loss
            if trains:
                loss.backward()
                optimizer.step()
                optimizer.zero_grad()
            times.append(time.perf_counter() - start)
        seconds[name] = min(times[1:])
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=4)
    parser.add_argument("--on", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.on:
        print(json.dumps(least_seconds(args.model, args.on, args.repeats)))
        return
    starters = {
        "cpu": [sys.executable],
        "xpu": [Path(sys.executable).with_name("triton-grf"), "run"],
    }
    runs = {device: [] for device in starters}
    for _ in range(args.rounds):
        for device, starter in starters.items():
            command = [*starter, __file__, *sys.argv[1:], "--on", device]
            runs[device].append(json.loads(subprocess.check_output(command)))
    for name, *_ in STEPS:
        cpu, xpu = (min(run[name] for run in runs[device]) for device in starters)
        print(f"{name:10} CPU {cpu * 1e3:8.1f} ms   XPU {xpu * 1e3:8.1f} ms   {xpu / cpu:.2f}x")


if __name__ == "__main__":
    main()
