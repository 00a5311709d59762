"""The real ocloc behind a shell script, to count its builds or to provoke a fault in one."""

import shlex

from triton_grf._native import toolchain
from triton_grf._native.locate import require_ocloc

# As IGC 2.40 words it; test_builder.py has the real compiler say it.
OVERFLOW = (
    "echo 'error: total scratch space exceeds HW supported limit: {} bytes "
    "(max permitted PTSS 262144 bytes)'; exit 245"
)


def wrapped_ocloc(folder, *, small=":", large=":", query=":"):
    """Each argument is shell code that runs before that kind of call. Builds go to `builds`."""
    script = folder / "ocloc"
    script.write_text(f"""#!/bin/sh
case "$*" in
compile*256-GRF*) echo large >> {shlex.quote(str(folder / "builds"))}; {large} ;;
compile*) echo small >> {shlex.quote(str(folder / "builds"))}; {small} ;;
*) {query} ;;
esac
exec {shlex.join(require_ocloc("bmg").command)} "$@"
""")
    script.chmod(0o755)
    return script


def builds_made(folder):
    path = folder / "builds"
    return path.read_text().split() if path.exists() else []


def fetched_ocloc():
    """Debian's current one, whatever else this machine has."""
    toolchain.install(print)
    return toolchain.installed_ocloc()
