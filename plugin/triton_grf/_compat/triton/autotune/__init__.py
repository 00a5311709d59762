"""An autotuner's configs: compiled side by side, pruned, or cut to the first that builds."""
