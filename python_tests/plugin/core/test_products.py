import pytest

from triton_grf._compat.device.properties import capabilities
from triton_grf._compat.triton.architecture import identify
from triton_grf._core.devices import DEVICES, find_device
from triton_grf._core.products import INTEL_PRODUCTS, require_product, typical_product


@pytest.mark.parametrize(
    "typed",
    ["B60", " b60", "Pro B60", "arc-pro-b60", "0xE211", "Intel(R) Arc(TM) Pro B60 Graphics"],
)
def test_every_spelling_of_a_card(typed):
    assert require_product(typed) is INTEL_PRODUCTS["B60"]


@pytest.mark.parametrize("product", INTEL_PRODUCTS.values(), ids=INTEL_PRODUCTS)
def test_a_cards_ids_lead_to_its_architecture(product):
    assert find_device(f"0x{product.pci_id:04x}") == product.device
    assert (
        identify("", {"architecture": capabilities(product)["architecture"]})[0] == product.device
    )


@pytest.mark.parametrize("device", DEVICES, ids=lambda device: device.name)
def test_an_architecture_is_a_typical_card_with_this_machines_memory(device):
    product = require_product(device.name)
    assert product == typical_product(device)
    assert (product.xe_cores, product.memory_gib) == (device.xe_cores, None)


def test_every_card_that_has_a_name_is_in_the_table():
    cards = [name for device in DEVICES for name in device.aliases if name[-2:-1].isdigit()]
    cards = [name for name in cards if "-" not in name and not name.startswith("Battlemage")]
    assert len(cards) > 40
    assert [name for name in cards if require_product(name) not in INTEL_PRODUCTS.values()] == []


@pytest.mark.parametrize(
    ("typed", "die"),
    [
        ("bmg", (20, 1)),
        ("BMG-G31", (20, 2)),
        ("acm_g11", (12, 56)),
        ("dg2-g12", (12, 57)),
        ("Arrow Lake S", (12, 70)),
        ("mtl-h", (12, 71)),
        ("ptl-u", (30, 1)),
    ],
)
def test_the_name_of_a_die_gives_a_card_that_has_it(typed, die):
    assert require_product(typed).ip_version[:2] == die
