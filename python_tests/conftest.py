import os

import pytest
from hypothesis import HealthCheck, settings

from support.slow import SLOW_TESTS

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The developer's own settings must not reach the tests. `triton-grf run` sets a policy on purpose.
for _name in ("LOG", "PREDICT", "TIMEOUT", "AUTOTUNE"):
    os.environ.pop(f"TRITON_INTEL_GRF_{_name}", None)
if "_TRITON_GRF_EXECUTE" not in os.environ:
    os.environ.pop("TRITON_INTEL_LARGE_GRF", None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_TESTS.search(item.nodeid):
            item.add_marker("slow")


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    """An empty Triton cache, for this process and its children."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton-cache"))
    return tmp_path / "triton-cache"
