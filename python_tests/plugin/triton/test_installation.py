import inspect
import os
import time

import pytest
from triton.compiler import compiler
from triton.runtime import cache

import triton_grf  # noqa: F401
from triton_grf._compat.triton import installation


@pytest.fixture
def package(tmp_path, cold_cache):
    """A file, a function that gives its text as the key, and the times that it was read."""
    file, reads = tmp_path / "package/_C/library", []
    file.parent.mkdir(parents=True)
    file.write_text("one")

    def key():
        return installation.remembered(lambda: reads.append(1) or file.read_text(), file.parents[1])

    return file, key, reads


@pytest.fixture
def settled(monkeypatch):
    monkeypatch.setattr(installation, "_SETTLED_NANOSECONDS", 0)


def test_the_key_is_tritons_own(cold_cache):
    patched = getattr(cache, "triton_key", None) or compiler.triton_key
    assert patched.__wrapped__() == patched.__wrapped__() == inspect.unwrap(patched)()
    assert len(list(cold_cache.rglob("triton-key.grf"))) == 1


def test_files_are_read_again_once_one_changes_even_if_its_time_is_put_back(package, settled):
    file, key, reads = package
    assert (key(), key(), len(reads)) == ("one", "one", 1)
    before = file.stat()
    time.sleep(0.02)
    file.write_text("two")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert key() == "two"


def test_a_file_that_was_just_written_is_not_relied_on(package):
    _, key, reads = package
    assert (key(), key(), len(reads)) == ("one", "one", 2)


def test_a_damaged_key_is_made_again(package, settled, cold_cache):
    _, key, _ = package
    key()
    (record,) = cold_cache.rglob("triton-key.grf")
    record.write_text(record.read_text().replace('"one"', '"onf"'))
    assert key() == "one"
