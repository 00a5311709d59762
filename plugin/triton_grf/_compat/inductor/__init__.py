"""The policy under `torch.compile`. Nothing here imports torch before the program has."""
