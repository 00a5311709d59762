"""A bundle that was built with no GPU, served on the real Level Zero driver."""

from pathlib import Path

from support.bundles import shared_bundle
from support.child_tests import Session, child_tests
from support.load_path import run_cases

CASES = Path(__file__).parent / "cases"
_bundles = []


def on_bmg(folder, *arguments):
    env = {"BUNDLE": str(_bundles[0]), "TRITON_INTEL_LARGE_GRF": "spill"}
    return run_cases("bmg", folder, *arguments, env=env)


@child_tests(Session("prebuilt", on_bmg, CASES / "serving_cases.py"))
def test_on_the_driver(child, tmp_path_factory):
    _bundles[:] = [shared_bundle(tmp_path_factory)]
    child.check(tmp_path_factory)
