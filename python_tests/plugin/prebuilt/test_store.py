"""A bundle's files: damaged, moved, linked, of another version, and being written."""

import hashlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from triton_grf._bundle import folders, search
from triton_grf._bundle.records import Address, Code, Entry, Section, Target
from triton_grf._bundle.search import MissError
from triton_grf._bundle.store import Bundle, DamagedError
from triton_grf._core.errors import InputError
from triton_grf._core.record import Decision

pytestmark = pytest.mark.filterwarnings("ignore:triton-grf")
TARGET = Target("3 a", "0 b", "bmg 20.1", "rolling", {}, "spill", "", {})
SECTION = Section(TARGET, "ocloc", 300)


def entry_for(name="k", key="0" * 64, section=SECTION):
    code = Code.of(section.compiler.encode(), b"spirv")
    decision = Decision(name, "bmg", "spill", "clean")
    return Entry(section.folder_name, Address(name, "python", key), "", decision, code=code)


def filled(folder, *sections):
    bundle = Bundle.for_writing(folder)
    for section in sections or [SECTION]:
        bundle.add(section, entry_for(section=section))
    return folder


def find(*bundles, name="k", key="0" * 64, driver_build=300):
    search._open.cache_clear()
    addresses = {"python": Address(name, "python", key)}
    return search.find(list(map(str, bundles)), TARGET, name, addresses.get, driver_build).entry


def only(folder, pattern):
    (path,) = folder.rglob(pattern)
    return path


@settings(max_examples=150)
@given(st.sampled_from(["*.kernel", "section.json", "bundle.json"]), st.data())
def test_any_damage_is_a_miss_or_changes_nothing(tmp_path_factory, pattern, data):
    path = only(folder := filled(tmp_path_factory.mktemp("bundle")), pattern)
    content = path.read_bytes()
    start = data.draw(st.integers(0, len(content) - 1))
    rest = data.draw(st.sampled_from([b"", content[start + 1 :]]))
    path.write_bytes(content[:start] + data.draw(st.binary(max_size=2)) + rest)
    try:
        assert find(folder) == entry_for()
    except MissError as miss:
        assert str(path.parent) in str(miss)


def test_a_checkout_that_changes_line_endings_is_still_whole(tmp_path):
    for path in filled(tmp_path).rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert find(tmp_path) == entry_for()


def test_what_macos_adds_to_an_archive_is_no_damage(tmp_path):
    path, faults = only(filled(tmp_path), "*.kernel"), []
    path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
    assert (dict(Bundle(tmp_path).entries(SECTION, faults)), faults) == ({path: entry_for()}, [])


def test_a_file_in_anothers_place_is_no_hit(tmp_path):
    path = only(filled(tmp_path), "*.kernel")
    shutil.copy(path, path.with_stem("1" * len(path.stem)))
    with pytest.raises(MissError, match="it belongs elsewhere"):
        find(tmp_path, key="1" * 64)
    # A file's name holds only the start of a key.
    with pytest.raises(MissError):
        find(tmp_path, key="0" * 63 + "1")


@pytest.mark.parametrize("pattern", ["*.kernel", "python-k", "bmg-*"])
def test_no_link_leads_out_of_the_bundle(pattern, tmp_path):
    path = only(folder := filled(tmp_path / "bundle"), pattern)
    path.symlink_to(path.rename(tmp_path / "outside"))
    with pytest.raises(MissError, match="is reached through a link"):
        find(folder)


def test_a_bundle_that_is_itself_linked_or_made_of_links_is_read(tmp_path):
    folder = filled(tmp_path / "store")
    (tmp_path / "link").symlink_to(folder)
    shutil.copytree(folder, tmp_path / "farm", copy_function=os.symlink)
    assert find(tmp_path / "link") == find(tmp_path / "farm") == entry_for()


def test_no_name_reaches_outside(tmp_path):
    folder = filled(tmp_path / "a" / "bundle")
    Bundle(folder).add(SECTION, entry := entry_for("../../../up"))
    assert find(folder, name="../../../up") == entry
    assert all(folder in path.parents for path in tmp_path.rglob("*.kernel"))


def test_a_pipe_is_not_waited_for(tmp_path):
    (path := only(filled(tmp_path), "*.kernel")).unlink()
    os.mkfifo(path)
    with pytest.raises(MissError, match="not a plain file"):
        find(tmp_path)


def test_a_whole_file_of_another_shape_is_a_miss(tmp_path):
    packed = msgspec.msgpack.encode({"code": 1})
    (path := only(filled(tmp_path), "*.kernel")).write_bytes(
        hashlib.sha256(packed).digest() + packed
    )
    with pytest.raises(DamagedError):
        Bundle(tmp_path).read_file(path)


def test_a_later_format_is_neither_read_nor_added_to(tmp_path):
    only(filled(tmp_path), "bundle.json").write_text('{"format": 2, "more": 1}')
    with pytest.raises(MissError, match=r"has format 2.*upgrade triton-grf"):
        find(tmp_path)
    with pytest.raises(InputError, match="has format 2"):
        Bundle.for_writing(tmp_path)


def test_the_newest_binary_that_the_driver_can_load_is_preferred(tmp_path):
    old, new = Section(TARGET, "old", 100), Section(TARGET, "new", 200)
    first, second = filled(tmp_path / "first", SECTION), filled(tmp_path / "second", old, new)
    chosen = {
        b: find(first, second, driver_build=b).code.binary_and_spirv()[0]
        for b in (99, 100, 299, 300)
    }
    assert chosen == {99: b"ocloc", 100: b"old", 299: b"new", 300: b"ocloc"}


def test_a_damaged_entry_gives_way_to_the_next_bundles(tmp_path):
    first, second = filled(tmp_path / "first"), filled(tmp_path / "second")
    only(first, "*.kernel").write_bytes(b"")
    assert find(first, second) == entry_for()


def test_readers_beside_a_writer_never_see_part_of_a_file(tmp_path):
    bundle = Bundle(filled(tmp_path))
    large = msgspec.structs.replace(entry_for(), code=Code.of(os.urandom(1 << 18), b""))
    with ThreadPoolExecutor(5) as threads:
        writing = threads.submit(lambda: [bundle.add(SECTION, large) for _ in range(10)])
        while not writing.done():
            read = threads.map(lambda _: bundle.read(large.section, large.address), range(4))
            assert all(entry in (large, entry_for()) for entry in read)
    assert bundle.read(large.section, large.address) == large


@pytest.mark.parametrize("typed", ["a:b", ' "a:b" ', "a::b/:", "'a':./b:a"])
def test_the_variable_as_people_type_it(typed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRITON_INTEL_GRF_PREBUILT", typed)
    assert folders.named() == [str(tmp_path / "a"), str(tmp_path / "b")]
    monkeypatch.chdir("/")
    assert folders.named() == [str(tmp_path / "a"), str(tmp_path / "b")]
