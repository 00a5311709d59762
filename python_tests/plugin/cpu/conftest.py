import pytest
import torch

from support.cpu_device import cpu_device

__all__ = ["cpu_device"]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
