"""Unpacks Debian packages, with all they depend on, into a folder of their own.

The machine's apt does the download, with its own mirror, proxy and signature checks, but with
private lists and an empty package database: no root is needed and no system file changes.
"""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from .._core.errors import ToolError

Progress = Callable[[str], object]

_KEYRING_PACKAGE = "debian-archive-keyring"
_KEYRING_FOLDER = "usr/share/keyrings"
_KEYRING_NAMES = ("debian-archive-keyring.gpg", "debian-archive-keyring.pgp")
_DEBIAN_SUITES = re.compile(r"bullseye|bookworm|trixie|forky|duke|sid|(old|un)?stable|testing")
# The machine's hooks act on the system's own lists and caches, and its pins on its own suites.
_PRIVATE_SETTINGS = """
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Default-Release;
#clear APT::Architectures;
#clear AptCli::Hooks;
APT::Architectures { "amd64"; };
Acquire::Languages "none";
Acquire::Retries "3";
"""
_INSTEAD = "or install Intel's ocloc (package intel-ocloc) and put it on the PATH"


def _run(command: Sequence[str], folder: Path, progress: Progress | None = None) -> list[str]:
    lines = []
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, "LC_ALL": "C.UTF-8"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or ():
                lines.append(line.rstrip())
                if progress and line.startswith(("Get:", "Fetched")):
                    progress("  " + lines[-1])
        except BaseException:
            process.terminate()
            raise
    if process.returncode:
        causes = [line for line in lines if line.startswith("E:")] or lines[-3:]
        raise ToolError(
            f"{command[0]} failed: {' '.join(causes)} Check the network and the free space and "
            f"try again, name another Debian mirror with --mirror, {_INSTEAD}"
        )
    return lines


def _configured_mirror(work: Path) -> str:
    query = ["indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]
    sources = [line.rpartition(" ") for line in _run(["apt-get", *query], work)]
    mirrors = [uri for uri, _, suite in sources if _DEBIAN_SUITES.fullmatch(suite)]
    # Other publishers name their suites after Debian's too.
    mirrors.sort(key=lambda uri: not re.search(r"^\w+://[^/]*/debian/?$|debian\.org", uri))
    if not mirrors:
        raise ToolError(
            "apt has no Debian mirror configured on this machine: choose one from Debian's mirror "
            f"list and run `triton-grf setup --mirror URL`, {_INSTEAD}"
        )
    return mirrors[0]


def _keyring(work: Path) -> Path:
    """Debian's signing keys: the system's copy, else the package from its signed sources."""
    for root in (Path("/"), work / "keys"):
        if root != Path("/"):
            _run(["apt-get", "download", _KEYRING_PACKAGE], work)
            package = next(work.glob(f"{_KEYRING_PACKAGE}*.deb"))
            _run(["dpkg-deb", "-x", str(package), str(root)], work)
        for name in _KEYRING_NAMES:
            if (root / _KEYRING_FOLDER / name).is_file():
                return root / _KEYRING_FOLDER / name
    raise ToolError(f"Debian's signing keys were not found: install {_KEYRING_PACKAGE}, {_INSTEAD}")


def unpack(
    suite: str, packages: Sequence[str], work: Path, progress: Progress, mirror: str | None = None
) -> Path:
    """Download into the empty folder `work`, and return the unpacked tree inside it."""
    if platform.machine() != "x86_64" or not all(map(shutil.which, ("apt-get", "dpkg-deb"))):
        raise ToolError(f"fetching needs x86-64 Linux with apt-get; use such a machine, {_INSTEAD}")
    for folder in ("lists/partial", "cache/archives/partial", "nothing"):
        (work / folder).mkdir(parents=True)
    (work / "empty").touch()
    (work / "apt.conf").write_text(_PRIVATE_SETTINGS)
    (work / "debian.sources").write_text(
        f"Types: deb\nURIs: {mirror or _configured_mirror(work)}\nSuites: {suite}\n"
        f"Components: main\nSigned-By: {_keyring(work)}\n"
    )
    places = {
        "Etc::SourceList": "debian.sources",
        "Etc::SourceParts": "nothing",
        "Etc::Preferences": "empty",
        "Etc::PreferencesParts": "nothing",
        "State": "",
        "State::Lists": "lists",
        "State::status": "empty",
        "Cache": "cache",
        "Cache::Archives": "cache/archives",
        "Log": "",
    }
    apt = ["apt-get", "-q", "-c", str(work / "apt.conf")]
    apt += [f"-oDir::{key}={work / place}" for key, place in places.items()]
    progress(f"Reading the package list of Debian {suite}")
    _run([*apt, "-oAPT::Update::Error-Mode=any", "update"], work, progress)
    progress(f"Downloading {', '.join(packages)}")
    _run([*apt, "install", "-y", "-d", "--no-install-recommends", *packages], work, progress)
    archives = sorted((work / "cache/archives").glob("*.deb"))
    for number, archive in enumerate(archives, 1):
        progress(f"  Unpacking {number}/{len(archives)}: {archive.name.partition('_')[0]}")
        _run(["dpkg-deb", "-x", str(archive), str(work / "tree")], work)
    return work / "tree"
