"""The real ocloc behind a shell script, to count its builds or to provoke a fault in one."""

import shlex
from pathlib import Path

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


def path_with(folder):
    """The tools that `setup` needs, and whichever ocloc is in `folder`: not the machine's own."""
    folder.mkdir(exist_ok=True)
    for system in ("/usr/bin", "/bin"):
        for tool in Path(system).iterdir():
            if not tool.name.startswith("ocloc") and not (folder / tool.name).is_symlink():
                (folder / tool.name).symlink_to(tool)
    return folder


def put_on_path(ocloc, folder):
    script = path_with(folder) / "ocloc"
    script.write_text(f'#!/bin/sh\nexec {shlex.join(ocloc.command)} "$@"\n')
    script.chmod(0o755)
    return script
