"""The cards that `--device` can name, as their driver describes them.

Names and PCI ids are those of Intel's Linux driver. Xe-cores and memory are the published
figures, for one tile where a card has two.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from .devices import Device, find_device, name_parts, pci_id_in, require_device
from .vendors import OtherGpu, require_any


@dataclass(frozen=True)
class Product:
    name: str
    device: Device
    pci_id: int
    xe_cores: int
    # None if the GPU uses the machine's memory.
    memory_gib: int | None = None
    # The graphics IP's major and minor number and its revision. Only Intel's GPUs have one.
    ip_version: tuple[int, int, int] = (0, 0, 0)


_G10, _G11, _G12 = (12, 55, 8), (12, 56, 5), (12, 57, 0)
_PVC, _G21, _G31, _PTL_H = (12, 60, 7), (20, 1, 0), (20, 2, 0), (30, 0, 4)
_ARC, _DATA_CENTER = "Intel(R) Arc(TM) {} Graphics", "Intel(R) Data Center GPU {}"
_INTEGRATED_ARC, _PANTHER_LAKE = "Intel(R) Arc(TM) Graphics", "Intel(R) Arc(TM) {} GPU"
_UNNAMED = "Intel(R) Graphics [0x{pci_id:04x}]"

# Model, name, PCI id, Xe-cores, GiB and IP version. An architecture's first is its typical one.
_INTEL = (
    ("A770", _ARC, 0x56A0, 32, 16, _G10),
    ("A750", _ARC, 0x56A1, 28, 8, _G10),
    ("A580", _ARC, 0x56A2, 24, 8, _G10),
    ("A380", _ARC, 0x56A5, 8, 6, _G11),
    ("A310", _ARC.format("{} LP"), 0x56A6, 6, 4, _G11),
    ("A770M", _ARC, 0x5690, 32, 16, _G10),
    ("A730M", _ARC, 0x5691, 24, 12, _G10),
    ("A570M", _ARC, 0x5696, 16, 8, _G12),
    ("A550M", _ARC, 0x5692, 16, 8, _G10),
    ("A530M", _ARC, 0x5697, 12, 8, _G12),
    ("A370M", _ARC, 0x5693, 8, 4, _G11),
    ("A350M", _ARC, 0x5694, 6, 4, _G11),
    ("A760A", _ARC, 0x56AF, 28, 16, _G10),
    ("A750E", _ARC, 0x56BE, 28, 16, _G10),
    ("A580E", _ARC, 0x56BF, 24, 16, _G10),
    ("A380E", _ARC, 0x56BA, 8, 6, _G11),
    ("A370E", _ARC, 0x56BC, 8, 4, _G11),
    ("A350E", _ARC, 0x56BD, 6, 4, _G11),
    ("A310E", _ARC, 0x56BB, 6, 4, _G11),
    ("Pro A60", _ARC, 0x56B3, 16, 12, _G12),
    ("Pro A60M", _ARC, 0x56B2, 16, 8, _G12),
    ("Pro A50", _ARC.format("Pro A40/A50"), 0x56B1, 8, 6, _G11),
    ("Pro A40", _ARC.format("Pro A40/A50"), 0x56B1, 8, 6, _G11),
    ("Pro A30M", _ARC, 0x56B0, 8, 4, _G11),
    ("Flex 170", _DATA_CENTER, 0x56C0, 32, 16, _G10),
    ("Flex 170V", _DATA_CENTER, 0x56C2, 32, 16, _G10),
    ("Flex 140", _DATA_CENTER, 0x56C1, 8, 6, _G11),
    ("mtl", _INTEGRATED_ARC, 0x7D55, 8, None, (12, 71, 4)),
    ("140T", _INTEGRATED_ARC, 0x7D51, 8, None, (12, 74, 4)),
    ("130T", _INTEGRATED_ARC, 0x7D51, 7, None, (12, 74, 4)),
    ("Max 1550", _DATA_CENTER, 0x0BD5, 64, 64, _PVC),
    ("Max 1450", _DATA_CENTER, 0x0B69, 64, 64, _PVC),
    ("Max 1350", _DATA_CENTER, 0x0BD7, 56, 48, _PVC),
    ("Max 1100", _DATA_CENTER, 0x0BDA, 56, 48, _PVC),
    ("Max 1100C", _DATA_CENTER, 0x0B6E, 56, 48, _PVC),
    ("140V", _INTEGRATED_ARC, 0x64A0, 8, None, (20, 4, 4)),
    ("130V", _INTEGRATED_ARC, 0x64A0, 7, None, (20, 4, 4)),
    ("B580", _ARC, 0xE20B, 20, 12, _G21),
    ("B570", _ARC, 0xE20C, 18, 10, _G21),
    ("B50", _ARC.format("Pro {}"), 0xE212, 16, 16, _G21),
    ("B60", _ARC.format("Pro {}"), 0xE211, 20, 24, _G21),
    ("B65", _ARC.format("Pro {}"), 0xE222, 20, 32, _G31),
    ("B70", _ARC.format("Pro {}"), 0xE223, 32, 32, _G31),
    ("B390", _PANTHER_LAKE, 0xB080, 12, None, _PTL_H),
    ("B370", _PANTHER_LAKE, 0xB081, 10, None, _PTL_H),
    ("wcl", "Intel(R) Graphics", 0xFD80, 2, None, (30, 3, 1)),
    ("nvl-s", _UNNAMED, 0xD740, 2, None, (30, 4, 4)),
    ("nvl-u", _UNNAMED, 0xD741, 4, None, (30, 5, 4)),
    ("nvl-p", _UNNAMED, 0xD750, 12, None, (35, 10, 4)),
    ("cri", _UNNAMED, 0x674C, 32, None, (35, 11, 0)),
)
INTEL_PRODUCTS = {
    model: Product(name.format(model, pci_id=pci_id), require_device(model), pci_id, *figures)
    for model, name, pci_id, *figures in _INTEL
}

# The names of an architecture's other dies, whose binaries differ from its typical card's.
_DIES = {
    "bmg-g31, Battlemage G31": INTEL_PRODUCTS["B70"],
    "dg2-g11, acm-g11": INTEL_PRODUCTS["A380"],
    "dg2-g12, acm-g12": INTEL_PRODUCTS["Pro A60"],
    "mtl-u, mtl-m, arl-s, arl-u, Meteor Lake U, Meteor Lake M, Arrow Lake S, Arrow Lake HX, "
    "Arrow Lake U": Product(
        "Intel(R) Graphics", require_device("mtl"), 0x7D45, 4, None, (12, 70, 4)
    ),
    "ptl-u, Panther Lake U": Product(
        "Intel(R) Graphics", require_device("ptl"), 0xB090, 4, None, (30, 1, 1)
    ),
}


def typical_product(device: Device) -> Product:
    """The card that stands for an architecture. It has no memory limit, as the cards differ."""
    if isinstance(device, OtherGpu):
        return Product(device.product, device, 0, device.xe_cores)
    first = next(each for each in INTEL_PRODUCTS.values() if each.device.name == device.name)
    return replace(first, device=device, memory_gib=None)


def require_product(text: str) -> Product:
    """The card for a name that a user typed: a model, a PCI id or any vendor's architecture."""
    device, pci_id, parts = require_any(text), pci_id_in(text), name_parts(text)
    for model, product in INTEL_PRODUCTS.items():
        is_named = not {*parts}.isdisjoint(name_parts(model)) and find_device(model) == device
        if product.pci_id == pci_id or (pci_id is None and is_named):
            return product
    for names, product in _DIES.items():
        spellings = {part for name in names.split(",") for part in name_parts(name)}
        if product.pci_id == pci_id or (pci_id is None and not spellings.isdisjoint(parts)):
            return replace(product, memory_gib=None)
    return typical_product(device)
