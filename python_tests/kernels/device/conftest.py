import dataclasses
import functools

import pytest
import torch

import triton_grf_kernels
from support.kernel_runs import ON_HARDWARE
from triton_grf_kernels import _backend

# These tests are of the kernels, so a GPU's library is hidden unless they ask for `with_vendor`.
_real_backend = _backend._other_backend.__wrapped__
_backend._other_backend = functools.cache(
    lambda device: dataclasses.replace(_real_backend(device), has_vendor_library=False)
)


@pytest.fixture
def with_vendor(device, monkeypatch):
    """The device with its library, which under `run` is PyTorch's CPU operators."""
    backend = _real_backend(device)
    monkeypatch.setattr(_backend, "_other_backend", lambda device: backend)
    return device


@pytest.fixture(scope="session")
def device():
    """A real GPU if there is one, else the one that `run` simulates."""
    if triton_grf_kernels.backend() == "reference":
        pytest.fail("no GPU: run this folder with `triton-grf run -m pytest`", pytrace=False)
    return triton_grf_kernels.default_device()


@pytest.fixture(scope="session")
def gpu(device):
    """For what only hardware has: graphs, concurrent streams and gigabytes of work."""
    if not ON_HARDWARE:
        pytest.skip("needs a real GPU")
    return device


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def tuning_file(tmp_path, monkeypatch):
    path = tmp_path / "tuning.json"
    monkeypatch.setenv("TRITON_GRF_TUNING_FILE", str(path))
    return path


@pytest.fixture(params=["kernel", "reference"])
def either(request, device):
    """The device, and then a plain CPU: the kernel and its reference keep one contract."""
    return device if request.param == "kernel" else torch.device("cpu")
