"""The functions of torch's whose device names are exchanged."""

import functools
import importlib
import inspect
import re

import pytest

from triton_grf._compat.offline.inductor import branches


@pytest.mark.parametrize("module", branches._BRANCHING)
def test_every_listed_branch_is_still_in_torch(module):
    for path in branches._BRANCHING[module]:
        found = functools.reduce(getattr, path.split("."), importlib.import_module(module))
        assert re.search(r'"cpu"|xpu', inspect.getsource(inspect.unwrap(found))), path
