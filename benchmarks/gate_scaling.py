"""CPU time of the gate's matching, for a kernel with many specialisations. Nothing is compiled."""

import argparse
import time

from triton_grf import Row
from triton_grf._report.gate.baseline import Baseline
from triton_grf._report.gate.kernels import kernels_of
from triton_grf._report.gate.verdict import compare

EDITS = {
    "unchanged": {},
    "renamed, with a new argument": {"name": "other", "arguments": "x: *fp32:16, eps: fp32"},
    "every constant changed": {"first": 10**6},
}


def rows(count, name="scale", arguments="x: *fp32:16", first=0):
    constants = (f"FACTOR={first + number}, BLOCK={64 << number % 4}" for number in range(count))
    return [
        Row(
            name,
            "bmg",
            "spill",
            "clean",
            grf=128,
            spill_bytes=0,
            specialization=f"{arguments}, {text}",
            constants=text,
            config="num_warps=4",
            body="0",
        )
        for text in constants
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="*", default=[2000, 20000])
    for count in parser.parse_args().counts:
        for title, edit in EDITS.items():
            before, after = rows(count), rows(count, **edit)
            start = time.process_time()
            assert compare(Baseline(kernels_of(before)), after).passes
            print(f"{count:,} specialisations, {title}: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    main()
