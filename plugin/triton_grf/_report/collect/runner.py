"""Runs the user's program as `python` would, and ends it if the command that started it dies."""

import runpy
import sys
import types
from pathlib import Path

from ..._core.workers import watch_parent

if __name__ == "__main__":
    watch_parent()
    # `runpy.run_path` and `run_module` take this module away before the program's threads and exit
    # handlers have finished, and those could then not pickle the program's own classes.
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    if sys.argv[1] == "-m":
        del sys.argv[:2]
        runpy._run_module_as_main(sys.argv[0])  # type: ignore[attr-defined]
    else:
        del sys.argv[0]
        script = Path(sys.argv[0]).absolute()
        main.__file__, sys.path[0] = str(script), str(script.resolve().parent)
        exec(compile(script.read_bytes(), script, "exec"), vars(main))
