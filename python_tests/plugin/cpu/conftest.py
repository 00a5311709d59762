import pytest
import torch

from support.cpu_device import cpu_device, executing
from triton_grf._cpu.check import findings

__all__ = ["cpu_device"]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def found(monkeypatch):
    """Launches are checked meanwhile, and this list takes the findings."""
    seen = []
    monkeypatch.setattr(findings.found, "listeners", [seen.append])
    with executing(check=True):
        yield seen
