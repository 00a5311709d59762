"""The load-time path, on which the Level Zero driver makes the policy's builds."""
