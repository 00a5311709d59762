"""The corpus's launches are tight enough for the check's silence to mean something."""

import sys
from unittest import mock

import pytest
import torch
import triton

from support.cpu_device import executing
from support.processes import PROJECT
from triton_grf._cpu.check import findings

with mock.patch.object(sys, "path", [str(PROJECT / "benchmarks"), *sys.path]):
    import check_memory
    from corpus import launches, written_cases

CASES = {case.source.name: case for case in written_cases()}


def test_every_written_kernel_has_a_launch():
    for case in CASES.values():
        assert len(launches.arguments(case)[1]) == len(case.source.fn.arg_names)


@pytest.mark.parametrize("name", ["cross_entropy", "rotate", "delta_rule"])
def test_a_launch_is_silent_until_its_first_tensor_loses_an_element(name, monkeypatch):
    found, case = [], CASES[name]
    monkeypatch.setattr(findings.found, "listeners", [found.append])
    grid, (first, *others) = launches.arguments(case)
    with executing(check=True):
        launch = triton.compile(case.source, options=case.options)[grid]
        launch(first, *others)
        assert found == []
        launch(first[:-1].clone(), *others)
    assert {(each.kind, each.argument) for each in found} == {
        ("out-of-bounds", case.source.fn.arg_names[0])
    }


def test_a_checked_launch_takes_memory_for_what_it_touches_and_not_for_the_storage():
    with executing(check=True):
        assert 8 < check_memory.rise_mib(torch.empty(2**28), touched_mib=16) < 256
