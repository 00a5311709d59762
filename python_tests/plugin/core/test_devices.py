import pytest

from triton_grf._core.devices import DEVICES, find_device, require_device
from triton_grf._core.errors import InputError

NAMES = {
    "dg2": [
        "A770 16GB",
        "a770-16gb",
        "Arc A750 Limited Edition 8 GB",
        "Intel(R) Arc(TM) A310 LP Graphics",
        "Intel(R) Arc(TM) A770M Graphics",
        "Intel(R) Arc(TM) Pro A40/A50 Graphics",
        "Intel(R) Data Center GPU Flex 170V",
        "Intel Corporation DG2 [Arc A770] (rev 08)",
        "Mesa Intel(R) Arc(tm) A770 Graphics (DG2)",
    ],
    "mtl": ["Arrow Lake S", "arl_s", "Meteor Lake-P [Intel Arc Graphics]", "8086:7d55"],
    "arl-h": ["Intel(R) Arc(TM) 140T GPU (32GB)", "arl_h", "Intel(R) Graphics [0x7d51]"],
    "pvc": ["Intel(R) Data Center GPU Max 1550", "max_1100", "Ponte Vecchio XT (2 Tile)"],
    "lnl": ["Intel(R) Arc(TM) 140V GPU (16GB)", "Lunar Lake [Intel Arc Graphics 130V / 140V]"],
    "bmg": [
        "ArcB580",
        "IntelArcB580Graphics",
        "Intel® Arc™ Pro B60",
        "Battlemage G21 [Arc B580]",
        "Intel(R) Graphics [0xe223]",
    ],
    "ptl": ["Intel(R) Arc(TM) B390 GPU", "ptl_u"],
    "wcl": ["Wildcat Lake", "0xFD80"],
    "nvl-s": ["Nova Lake S", "nvl_s", "NovaLake-HX"],
    "nvl-u": ["Nova Lake H", "nvl_u"],
    "nvl-p": ["Nova Lake-P", "nvl_p"],
    None: [
        "",
        "Arc",
        "Intel(R) Graphics",
        "Intel(R) Iris(R) Xe Graphics",
        "Intel(R) Graphics [0x9a49]",
        "A40",
        "NVIDIA A770",
        "B5800",
        "A770 (B580)",
        "Arrow Lake",
    ],
}


@pytest.mark.parametrize("expected", NAMES)
def test_names_as_people_and_drivers_write_them(expected):
    found = {name: (device := find_device(name)) and device.name for name in NAMES[expected]}
    assert found == dict.fromkeys(NAMES[expected], expected)


def test_no_name_is_taken_for_another_devices():
    for device in DEVICES:
        assert {find_device(name) for name in (device.name, *device.aliases)} == {device}


def test_an_unknown_name_gets_the_known_ones():
    with pytest.raises(InputError, match=r"'Nova Lake'.*nvl-s, nvl-u, nvl-p"):
        require_device("Nova Lake")


def test_a_work_group_at_512_registers_is_half_as_wide_on_nova_lake_as_on_crescent_island():
    assert [require_device(name).max_warps(512, 16) for name in ("nvl-p", "cri")] == [16, 32]
