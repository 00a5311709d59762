"""Which device a GPU is, by the compiler's own ids, and what becomes of one that is not listed."""

import json
import re
import subprocess
import textwrap

import pytest

from support import level_zero
from support.faults import fetched_ocloc
from support.processes import output
from triton_grf._compat.triton.architecture import identify
from triton_grf._core.devices import DEVICES

SYCL_UNKNOWN = 0x99 << 56


def sycl_id(major, minor, revision):
    return (major << 22 | minor << 14 | revision) << 8


@pytest.mark.parametrize("device", DEVICES, ids=lambda device: device.name)
def test_every_ip_version_that_ocloc_has_for_a_device_leads_back_to_it(device, tmp_path):
    command = [*fetched_ocloc().command, "ids", device.name]
    listing = subprocess.check_output(command, text=True, cwd=tmp_path)
    versions = re.findall(r"(\d+)\.(\d+)\.(\d+)", listing)
    found = {identify("", {"architecture": sycl_id(*map(int, each))})[0] for each in versions}
    assert found == {device}


def test_a_gpu_that_sycl_cannot_place_is_found_by_its_pci_id():
    device, arch = identify("unknown", {"architecture": SYCL_UNKNOWN, "device_id": 0xFD80})
    assert (device.name, arch) == ("wcl", "0xfd80")


def test_a_gpu_with_no_large_mode_is_left_to_triton():
    assert identify("", {"architecture": sycl_id(12, 0, 0), "device_id": 0x9A49})[0] is None


@pytest.mark.parametrize(
    ("arch", "architecture", "name"),
    [
        ("xyz", sycl_id(40, 1, 4), "xyz"),
        ("", sycl_id(40, 1, 4), "40.1.4"),
        ("unknown", SYCL_UNKNOWN, "0xf123"),
    ],
)
def test_an_unlisted_gpu_is_described_by_its_driver(arch, architecture, name):
    reported = {"architecture": architecture, "device_id": 0xF123, "max_work_group_size": 512}
    device, for_ocloc = identify(arch, {**reported, "sub_group_sizes": [16, 32]})
    assert (device.name, for_ocloc, device.is_listed) == (name, name, False)
    assert device.compiler_picks_grf and device.max_warps(256, 32) == 16


def test_an_unlisted_gpu_obeys_the_policies_on_both_paths(tmp_path, cold_cache):
    """The real driver's Battlemage, struck from the tables."""
    script = tmp_path / "unlisted.py"
    source = """
        import json, triton, triton_grf
        from support.samples import CLEAN, SPILLS_WHEN_SMALL, row_source
        from triton_grf._core import devices
        from triton_grf._compat.triton import architecture

        for table in (devices._BY_SPELLING, devices._PCI_IDS, architecture._BY_IP_VERSION):
            table.clear()

        def kept(policy, native, block, num_warps):
            options = dict(large_grf=policy, generate_native_code=native, num_warps=num_warps)
            kernel = triton.compile(row_source(block), options=options)
            kernel._init_handles()
            decision = triton_grf.decision(kernel)
            assert decision["path"] == ("native" if native else "load")
            return decision["grf"], triton.runtime.driver.active.spill_bytes(kernel.function) > 0

        cases = [("always", CLEAN), ("spill", CLEAN)]
        cases += [("never", SPILLS_WHEN_SMALL), ("spill", SPILLS_WHEN_SMALL)]
        print(json.dumps([[kept(p, n, **shape) for p, shape in cases] for n in (False, True)]))
    """
    script.write_text(textwrap.dedent(source))
    result = level_zero.run("bmg", script, capture_output=True, text=True)
    expected = [[256, False], [128, False], [128, True], [256, False]]
    assert (json.loads(output(result)), result.stderr) == ([expected, expected], "")
