"""Runs the layer norm, matmul and attention examples. `make demo` reports on this script."""

import sys

import attention
import layer_norm
import matmul

if __name__ == "__main__":
    for example in (layer_norm, matmul, attention):
        example.main(checks="--no-check" not in sys.argv)
