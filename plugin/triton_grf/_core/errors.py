"""The plugin's exceptions. Each message names the cause and what to do about it."""


class InputError(ValueError):
    """Something the user typed or supplied cannot be used. Commands exit 2."""


class PolicyError(InputError):
    """A policy, in the variable or in a compile option, cannot be understood."""


class ToolError(RuntimeError):
    """A tool that the work needs is missing, too old or broken. Commands exit 1."""


class BuildError(RuntimeError):
    """Intel's compiler produced no binary for a kernel."""
