"""Runs the layer norm, the matmul and the attention example. `make demo` reports on this."""

import sys

import attention
import layer_norm
import matmul

if __name__ == "__main__":
    for example in (layer_norm, matmul, attention):
        example.main(checks="--no-check" not in sys.argv)
