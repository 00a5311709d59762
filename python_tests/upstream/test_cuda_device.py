"""The tests that need a real NVIDIA GPU."""

import pytest
import torch

from support.other_vendors import assert_plugin_changes_nothing

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_options_change_no_binary_and_no_result(tmp_path):
    assert assert_plugin_changes_nothing("gpu", tmp_path) == [True, True]
