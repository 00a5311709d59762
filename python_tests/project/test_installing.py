"""The wheel, and an install from git, each in a new environment outside the checkout."""

import json
import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from support.processes import PROJECT, output, run

SOURCES = ("plugin", "passes", "kernels", "pyproject.toml", "README.md", "LICENSE", ".gitignore")
OUTSIDE = {"PYTHONPATH": None, "PIP_DISABLE_PIP_VERSION_CHECK": 1}
IS_ATTACHED = "import sys, triton; print('triton_grf._compat.triton.attach' in sys.modules)"


@pytest.fixture
def checkout(tmp_path):
    """The work tree as it is now, committed, so that the test does not depend on ours being so."""
    folder = tmp_path / "checkout"
    folder.mkdir()
    for name in SOURCES:
        copy = shutil.copytree if (PROJECT / name).is_dir() else shutil.copy
        copy(PROJECT / name, folder / name)
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        output(run([*git, *arguments], cwd=folder))
    return folder


def wheel_of(checkout):
    output(run([sys.executable, "-m", "build", "--wheel"], cwd=checkout, **OUTSIDE))
    (wheel,) = checkout.glob("dist/*-py3-none-any.whl")
    packaged = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    tracked = output(
        run(["git", "ls-files", *(f"{root}/triton_grf*" for root in SOURCES[:3])], cwd=checkout)
    ).splitlines()
    assert packaged == {name.partition("/")[2] for name in tracked}
    return wheel


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_install_use_and_uninstall(checkout, tmp_path, route):
    home = tmp_path / "new env"
    output(run([sys.executable, "-m", "venv", "--without-pip", home]))
    python, (site,) = home / "bin/python", home.glob("lib/*/site-packages")
    pip = [sys.executable, "-m", "pip", "--python", python]
    source = wheel_of(checkout) if route == "wheel" else f"git+{checkout.as_uri()}"
    output(run([*pip, "install", "--no-compile", source], cwd=tmp_path, **OUTSIDE))
    shutil.rmtree(checkout)
    # Triton alone is borrowed from the test environment, to spare a download of it.
    borrowed = Path(sysconfig.get_path("purelib"))
    for folder in (borrowed / "triton", *borrowed.glob("triton_xpu-*.dist-info")):
        (site / folder.name).symlink_to(folder)

    def is_attached(policy):
        result = run(
            [python, "-c", IS_ATTACHED], cwd=tmp_path, TRITON_INTEL_LARGE_GRF=policy, **OUTSIDE
        )
        assert result.stderr == ""
        return result.stdout == "True\n"

    assert (is_attached("spill"), is_attached(None)) == (True, False)
    kernel = PROJECT / "lit_tests/policies/Inputs/row.ttir"
    report = [home / "bin/triton-grf", "report", "--device", "bmg", "--num-warps", 1, kernel]
    printed = output(run([*report, "--json", "-", "--html", "page.html"], cwd=tmp_path, **OUTSIDE))
    assert [row["grf"] for row in json.loads(printed)["kernels"]] == [256]

    output(run([*pip, "uninstall", "-y", "triton-grf"], cwd=tmp_path, **OUTSIDE))
    assert not [*site.glob("triton_grf*"), *home.glob("bin/triton-grf*"), *home.glob("bin/tile_*")]
    assert not is_attached("spill")
