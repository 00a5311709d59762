"""The model of Triton's IR: how it is read, edited, printed and verified, and what each op does."""
