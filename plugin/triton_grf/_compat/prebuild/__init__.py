"""What `triton-grf prebuild` needs of Triton: a program's compiles, and their builds."""
