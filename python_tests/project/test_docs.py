"""The documentation's examples run, and its links lead somewhere."""

import os
import re
import sys
import textwrap
from pathlib import Path

import pytest
import triton

from support.processes import PROJECT, output, run, triton_grf

PAGES = [*sorted(PROJECT.glob("*.md")), *sorted(PROJECT.glob("docs/*.md"))]
# The rest install things, are the test suite itself, or are benchmarks.
RUNNABLE = re.compile(r"(\w+=\S+ )*(triton-grf(-opt)?|tile_smoothquant) (?!.*(pytest|benchmarks/))")


def blocks(page, language):
    found = re.findall(rf"(?ms)^ *```{language}\n(.*?)^ *```", page.read_text())
    return list(map(textwrap.dedent, found))


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if RUNNABLE.match(line)]


def pages_with(find):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if find(page)], ids=lambda page: page.name
    )


@pages_with(lambda page: blocks(page, "python"))
def test_python_examples(page, tmp_path):
    script = tmp_path / "example.py"
    script.write_text("\n".join(blocks(page, "python")))
    output(triton_grf("run", script, cwd=tmp_path))


@pages_with(commands)
def test_commands(page, tmp_path):
    for folder in ("examples", "lit_tests"):
        (tmp_path / folder).symlink_to(PROJECT / folder)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for command in commands(page):
        if "sm_90" in command and "nvidia" not in triton.backends.backends:
            pytest.skip("this build of Triton has no backend for other vendors")
        output(run(["sh", "-c", command], cwd=tmp_path, PATH=path))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pages_with(Path.exists)
def test_links(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
