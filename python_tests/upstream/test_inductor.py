"""`torch.compile` for other vendors' GPUs, compiled here and never launched."""

import pytest

from support.other_vendors import assert_plugin_changes_nothing


@pytest.mark.parametrize("backend", ["cuda", "hip"])
def test_options_change_no_binary_and_no_generated_source(backend, tmp_path):
    assert_plugin_changes_nothing(backend, tmp_path)
