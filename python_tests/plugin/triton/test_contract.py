"""The contract, on stand-ins for the releases that cannot be installed."""

from pathlib import Path

import pytest

from support.load_path import run_cases
from support.releases import RELEASE_VARIABLE

TESTS = Path(__file__).parents[2]


# Between them these have every trait of 3.5, 3.7, 3.8 and main as well.
@pytest.mark.parametrize("release", ["3.4", "3.6", "3.9"])
def test_the_contract_holds(release, tmp_path):
    run_cases(
        "bmg",
        tmp_path,
        TESTS / "plugin/triton/load/cases/contract_cases.py",
        script=TESTS / "support/later_release.py",
        env={RELEASE_VARIABLE: release},
    )
