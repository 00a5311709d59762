"""The `triton-grf` command. Each subcommand's module has `add_arguments` and `execute`."""
