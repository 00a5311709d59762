"""What decides a kernel's binary besides the kernel and its options, for use in cache keys."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path

from .._core import signals
from .._core.search_cache import cached_during_search
from .._core.settings import emulates_fp64, policy_table, skip_table, uses_estimate
from .._version import __version__
from .locate import candidates, unusable_reason
from .ocloc import probe

# The driver and ocloc take each of their keys with these prefixes or with none.
_NEO = r"(?:NEO_(?:L0_|OCL_|OCLOC_)?)?"
# Windows gives every name in capitals.
_ALWAYS_READ = re.compile(
    rf"""
      IGC_\w+ | VISA_OPTIONS
    | {_NEO} (?: NEOReadDebugKeys | OverrideDefaultFP64Settings | NEO_FP64_EMULATION
               | ONEAPI_PVC_SEND_WAR_WA | ZET_ENABLE_PROGRAM_(?:DEBUGGING|INSTRUMENTATION) )
    # Triton leaves some of its own out of its keys, TRITON_INTEL_DISABLE_IGC_OPT among them.
    | TRITON_INTEL_(?!GRF_|LARGE_GRF$)\w+
    """,
    re.VERBOSE | re.IGNORECASE,
)
# With NEOReadDebugKeys the driver reads some 700 more, known only by their camel case.
_DEBUG_KEY = re.compile(
    rf"""{_NEO} (?: [A-Z][A-Z0-9]*[a-z]\w*
                  | (?i: Inject\w+BuildOptions | Force\w+CompilationMode | Override(?:Hw|Rev)\w+ ))
    """,
    re.VERBOSE,
)
# `Dump...ToConsole` is not among these: some of them end the build early.
_ONLY_OBSERVES = re.compile(
    rf"""
      (?:IGC_|{_NEO}) (?: ShaderDump\w+ | Dump(?!\w+ToConsole)\w+ | Print\w+ | \w+Dump(?:Enable)? )
    | TRITON_INTEL_(?: ENABLE_IGC_SHADER_DUMP | LAUNCH_DEBUG | HLC_STATS )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DEBUG_KEY_FILES = ("igdrcl.config", "neo.config")
_IGC_OPTION_FILES = (
    "/tmp/IntelIGC/debugFlags/Options.txt",
    "C:/Intel/IGC/debugFlags/Options.txt",
)


def _is_set(key: str) -> bool:
    return any(name.upper().endswith(key.upper()) for name in os.environ)


@cached_during_search
def _variables_read() -> dict[str, str]:
    debugging = _is_set("NEOReadDebugKeys")
    return {
        name: os.environ.get(name, "")
        for name in sorted(os.environ)
        if _ALWAYS_READ.fullmatch(name) or (debugging and _DEBUG_KEY.fullmatch(name))
    }


def compiler_variables() -> dict[str, str]:
    """The variables, set now, by which IGC, ocloc, the driver or Triton change a binary."""
    read = _variables_read()
    return {name: value for name, value in read.items() if not _ONLY_OBSERVES.fullmatch(name)}


def is_debug_key_by_spelling(name: str) -> bool:
    return bool(_DEBUG_KEY.fullmatch(name)) and not _ALWAYS_READ.fullmatch(name)


def is_observed() -> bool:
    """True if a variable asks the compiler for dumps or logs, which leave the binary as it is."""
    return any(map(_ONLY_OBSERVES.fullmatch, _variables_read()))


def option_files(variables: dict[str, str]) -> bytes:
    """The contents of the files of options that these `compiler_variables` switch on."""
    names, contents = " ".join(variables).upper(), b""
    files = _DEBUG_KEY_FILES if "NEOREADDEBUGKEYS" in names else ()
    of_igc = _IGC_OPTION_FILES if "IGC_ENABLEDEBUGGING" in names else ()
    for name in filter(os.path.isfile, (*files, *of_igc)):
        with signals.suppress(OSError):
            contents += Path(name).read_bytes()
    return contents


@cached_during_search
def compiler_settings() -> str:
    """A digest of `compiler_variables` and of the files of options that they switch on."""
    variables = compiler_variables()
    return hashlib.sha256(ascii(variables).encode() + option_files(variables)).hexdigest()[:16]


def _compilers() -> str:
    """The versions of every compiler that a build may go to."""
    usable = [ocloc for ocloc in candidates() if unusable_reason(ocloc, None) is None]
    return "; ".join(str(probe(ocloc)) for ocloc in usable) or "no ocloc"


@cached_during_search
def cache_identity() -> str:
    return (
        f"triton-grf {__version__}; {policy_table()}; skip={skip_table()}; "
        f"estimate={uses_estimate()}; fp64 emulation={emulates_fp64()}; "
        f"{_compilers()}; settings {compiler_settings()}"
    )
