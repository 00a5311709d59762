"""`triton-grf report`. A report goes one way: collect, build, explain, then store, gate, render."""
