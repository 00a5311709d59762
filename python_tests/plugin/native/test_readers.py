"""The SPIR-V and zebin readers give the right answer or an `InputError`, whatever they are fed."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.samples import SPILLS_WHEN_SMALL, row_spirv
from triton_grf._core.devices import require_device
from triton_grf._core.errors import InputError
from triton_grf._native import builder, spirv, zebin

edits = st.lists(
    st.tuples(st.floats(0, 1), st.binary(min_size=1, max_size=4)), min_size=1, max_size=4
)


@pytest.fixture(scope="module")
def module():
    return row_spirv(**SPILLS_WHEN_SMALL)


@pytest.fixture(scope="module")
def binary(module):
    return builder.build(module, require_device("bmg"))[1]


def edited(data, changes, start=0):
    data = bytearray(data)
    for place, new in changes:
        position = start + int(place * (len(data) - start - len(new)))
        data[position : position + len(new)] = new
    return bytes(data)


def test_what_is_read(module, binary):
    assert spirv.read_kernel(module) == spirv.Kernel("hold_row", 32, 1)
    facts = zebin.read_kernel_info(binary)
    assert (facts.name, facts.grf, facts.simd, facts.has_dpas) == ("hold_row", 128, 32, False)
    assert facts.scratch_bytes >= facts.spill_bytes > 0
    assert zebin.embedded_spirv(binary) == module


@given(st.floats(0, 1, exclude_max=True), st.sampled_from([1, 4]))
def test_every_truncation_is_refused(module, binary, fraction, step):
    with pytest.raises(InputError):
        spirv.read_kernel(module[: int(fraction * len(module)) // step * step])
    with pytest.raises(InputError):
        zebin.read_kernel_info(binary[: int(fraction * len(binary))])


@given(edits)
def test_edited_spirv(module, changes):
    with contextlib.suppress(InputError):
        assert spirv.read_kernel(edited(module[:600], changes) + module[600:]).simd > 0


@settings(max_examples=400)
@given(edits)
def test_edited_zebin_tables(binary, changes):
    with contextlib.suppress(InputError):
        facts = zebin.read_kernel_info(edited(binary, changes, binary.index(b"---\nversion")))
        assert min(facts.grf, facts.simd, facts.spill_bytes) >= 0


@pytest.mark.parametrize(
    ("text", "message"),
    [(b"[" * 1_000_000, "nest"), (b" " * 5_000_000, "over"), (b"a: &a [*a]", "alias")],
    ids=["deep", "large", "alias"],
)
def test_limits_of_the_kernel_table(text, message):
    with pytest.raises(InputError, match=message):
        zebin._parse_info(text)


def test_limit_of_spirv(monkeypatch, module):
    monkeypatch.setattr(spirv, "MAX_MODULE_BYTES", len(module) - 1)
    with pytest.raises(InputError, match="limit"):
        spirv.read_kernel(module)
