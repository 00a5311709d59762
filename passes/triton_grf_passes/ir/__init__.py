"""The model of Triton's IR: how it is read, printed and verified, and what each op does."""
