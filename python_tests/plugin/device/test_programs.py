"""What needs a process of its own: another card, `--any-device`, and the count of launches."""

import textwrap
from pathlib import Path

import pytest

from support.child_tests import Session, child_tests
from support.processes import output, triton_grf

KERNEL = """
import torch, triton, triton.language as tl

@triton.jit
def fill(x):
    tl.store(x, 1.0)

def launch():
    fill[(1,)](torch.empty(1, device="xpu"))
"""


@pytest.fixture
def run(tmp_path):
    def run(source, *options):
        script = tmp_path / "program.py"
        script.write_text(textwrap.dedent(source))
        return triton_grf("run", *options, script)

    return run


def with_any_device(folder, *arguments):
    return triton_grf("run", "--any-device", "-m", "pytest", *arguments)


@child_tests(Session("any_device", with_any_device, Path(__file__).parent / "cases/unported.py"))
def test_unported_code(child, tmp_path_factory):
    child.check(tmp_path_factory)


def test_a_named_card_has_its_name_cores_memory_and_limits(run):
    source = """
    import pytest, torch, triton

    card = torch.xpu.get_device_properties()
    target = triton.runtime.driver.active.get_current_target().arch
    print(card.name, card.gpu_subslice_count, card.total_memory >> 30, hex(card.device_id))
    assert (target["name"], target["gpu_eu_count"]) == (card.name, card.gpu_eu_count)
    with pytest.raises(torch.OutOfMemoryError, match="XPU out of memory"):
        torch.empty(7 << 30, dtype=torch.int8, device="xpu")
    wide = torch.ones(2, dtype=torch.float64).to("xpu")
    assert wide[1:].cpu().item() == 1
    with pytest.raises(RuntimeError, match="fp64 is not supported"):
        wide + 1
    """
    done = run(source, "--device", "arc a380")
    assert output(done) == "Intel(R) Arc(TM) A380 Graphics 8 6 0x56a5\n"
    assert "no kernel was launched" in done.stderr


def test_launches_are_counted_and_so_are_tests_that_made_none(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    tests = """
    import subprocess, sys, pytest, kernel

    @pytest.mark.parametrize("name", ["one two", "tab\\t"])
    def test_launches(name): kernel.launch()
    def test_launches_in_a_child():
        subprocess.check_call([sys.executable, "-c", "import kernel; kernel.launch()"])
    def test_launches_and_fails(): assert kernel.launch()
    def test_launches_none(): pass
    def test_is_skipped(): pytest.skip()
    """
    (tmp_path / "test_some.py").write_text(textwrap.dedent(tests))
    done = triton_grf("run", "-m", "pytest", "-q", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr == "triton-grf: 4 launches of 1 kernel; 1 of 4 passing tests launched none\n"
