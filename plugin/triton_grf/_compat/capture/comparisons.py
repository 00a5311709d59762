"""Switches off a program's checks of its results, for a report in which no kernel runs."""

from __future__ import annotations

from ..._patching.patches import Layer, Patch, replaced_by

_COMPARISONS = (
    "torch.testing:assert_close",
    "torch.testing:assert_allclose",
    "triton.testing:assert_close",
    "numpy.testing:assert_allclose",
    "numpy.testing:assert_array_equal",
    "numpy.testing:assert_array_almost_equal",
)
LAYER = Layer(
    "Comparisons of results, in a program under `report`",
    tuple(
        Patch(
            target,
            replaced_by(lambda *args, **kwargs: None),
            "no kernel runs, so a check of its output must not stop the program",
            optional=True,
        )
        for target in _COMPARISONS
    ),
)
