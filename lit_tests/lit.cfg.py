# ruff: noqa: F821 (lit defines `config`)
import os
import sys
from pathlib import Path

import lit.formats

here = Path(__file__).parent

config.name = "triton-grf"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(here)
config.test_exec_root = str(here.parent / "build" / "lit")
config.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
for name in ("HOME", "XDG_CACHE_HOME", "TRITON_CACHE_DIR", "TRITON_INTEL_GRF_OCLOC"):
    if name in os.environ:
        config.environment[name] = os.environ[name]
