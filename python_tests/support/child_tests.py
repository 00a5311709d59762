"""Tests that need a process of their own. Many share one, and each fails under its own name."""

import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest
from filelock import FileLock


@dataclass(frozen=True)
class ChildTest:
    session: "Session"
    file: Path
    name: str

    def __str__(self):
        return f"{self.session.label}-{self.file.stem}-{self.name}"

    def check(self, tmp_path_factory):
        """Pass, fail or skip as this test's cases did in the child."""
        cases = [
            case
            for case in self.session.results(tmp_path_factory).iter("testcase")
            if case.get("classname").endswith(self.file.stem)
            and case.get("name").partition("[")[0] == self.name
        ]
        faults = [
            f"{case.get('name')}: {each.text}"
            for case in cases
            for each in case
            if each.tag in ("failure", "error")
        ]
        assert cases, "the child did not run this test"
        if faults:
            pytest.fail("\n".join(faults), pytrace=False)
        if all(case.find("skipped") is not None for case in cases):
            pytest.skip(cases[0].find("skipped").get("message"))


class Session:
    """The tests of `files` whose names match `pattern`.

    `run` takes a temporary folder and pytest's arguments, and returns the completed process.
    """

    def __init__(self, label, run, *files, pattern=""):
        self.label, self._run = label, run
        self.tests = [
            ChildTest(self, file, name)
            for file in files
            for name in re.findall(r"^def (test_\w+)", file.read_text(), re.MULTILINE)
            if re.search(pattern, name)
        ]
        assert self.tests, f"no test of {label} matches {pattern!r}"

    def results(self, tmp_path_factory):
        """The child's JUnit report. The first test to ask, in any of xdist's workers, runs it."""
        base = tmp_path_factory.getbasetemp()
        folder = (base.parent if base.name.startswith("popen-") else base) / f"child-{self.label}"
        report, log = folder / "junit.xml", folder / "log"
        with FileLock(folder.with_suffix(".lock")):
            if not log.exists():
                folder.mkdir(exist_ok=True)
                options = ["-q", "-p", "no:cacheprovider", f"--basetemp={folder / 'tmp'}"]
                ids = [f"{test.file}::{test.name}" for test in self.tests]
                done = self._run(folder, *options, f"--junitxml={report}", *ids)
                log.write_text(f"exit status {done.returncode}\n{done.stdout}{done.stderr}")
                # Any other status is a crash or an error of usage, which no one test reports.
                if done.returncode not in (0, 1):
                    report.unlink(missing_ok=True)
        assert report.exists(), log.read_text()
        return ElementTree.parse(report)


def child_tests(*sessions):
    """Parametrises `child` over the sessions' tests."""
    return pytest.mark.parametrize("child", [t for each in sessions for t in each.tests], ids=str)
