"""Cases that run inside `support.level_zero`: how to start them, and what they share."""

import os
import sys
from pathlib import Path

import pytest

SMALL_FLAG = "-cl-intel-128-GRF-per-thread"
LARGE_FLAG = "-cl-intel-256-GRF-per-thread"
AUTO_FLAG = "-cl-intel-enable-auto-large-GRF-mode"


def run_cases(device, folder, *arguments, script=__file__, env=None):
    """Run pytest with `arguments` on the real driver."""
    from support import level_zero

    env = {
        "TRITON_CACHE_DIR": str(folder / "cache"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": "",
        **(env or {}),
    }
    return level_zero.run(
        device, script, "--noconftest", *arguments, env=env, capture_output=True, text=True
    )


def memory_files():
    return sorted(Path(os.environ["TRITON_CACHE_DIR"]).rglob("driver-builds.grf"))


@pytest.fixture(name="driver")
def fresh_driver(monkeypatch):
    """The driver with nothing noted, no builds remembered and prediction off."""
    import triton

    driver = triton.runtime.driver.active
    for path in memory_files():
        path.unlink()
    driver.loads.clear()
    driver.launched.clear()
    monkeypatch.setattr(driver, "tamper", str)
    monkeypatch.setenv("TRITON_INTEL_GRF_PREDICT", "0")
    return driver


def without_ocloc(folder):
    """The variables under which no ocloc can be found."""
    return {"XDG_CACHE_HOME": str(folder), "PATH": str(folder), "TRITON_INTEL_GRF_OCLOC": ""}


def launch_row(*, block, warmup=False, **options):
    """Launch `samples.hold_row` as if for the first time in a process."""
    import triton

    from support import samples
    from support.null_driver import Pointer

    head = 1 << ((block - 1).bit_length() - 1)
    arguments = (Pointer(), head, block - head)
    return triton.jit(samples.hold_row.fn).run(*arguments, grid=(1,), warmup=warmup, **options)


def relaunch(kernel):
    """As the JIT launches a kernel that it has cached."""
    kernel.run(1, 1, 1, 0, kernel.function, kernel.packed_metadata, None, None, None)


if __name__ == "__main__":
    sys.exit(pytest.main(sys.argv[1:]))
