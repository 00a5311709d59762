"""Many users of one cache and one log, and caches that are not in working order."""

import errno
import hashlib
import json
import os

import pytest
from triton.runtime.cache import FileCacheManager

import triton_grf
from support.processes import eventually, log_records, marked_processes, output, python
from support.releases import shape_under_test
from support.samples import CLEAN, SPILLS_WHEN_SMALL, compile_row
from triton_grf._core import log as _log
from triton_grf._native.zebin import read_kernel_info

BINARY = f"hold_row{shape_under_test().binary_suffix}"
CROWD = """
import concurrent.futures as futures, json, multiprocessing
from support.samples import *
from triton_grf._native.zebin import read_kernel_info

def work(number):
    shapes = [CLEAN, SPILLS_WHEN_SMALL][:: 1 if number % 2 else -1]
    facts = {shape["block"]: read_kernel_info(compile_row(**shape).kernel) for shape in shapes}
    return [[fact.grf, fact.spill_bytes] for _, fact in sorted(facts.items())]

compile_row(block=64)
fork = multiprocessing.get_context("fork")
with futures.ProcessPoolExecutor(16, fork) as processes, futures.ThreadPoolExecutor(16) as threads:
    running = [pool.map(work, range(16)) for pool in (processes, threads)]
    print(json.dumps([result for results in running for result in results]))
"""


def test_16_processes_and_16_threads_share_a_cache_and_a_log(tmp_path):
    folder = tmp_path / "größe 缓存, with spaces"
    (folder / "tmp").mkdir(parents=True)
    result = python(
        CROWD,
        TRITON_CACHE_DIR=folder / "cache",
        TRITON_INTEL_GRF_LOG=folder / "log",
        TMPDIR=folder / "tmp",
        MARK=tmp_path,
    )
    assert json.loads(output(result)) == [[[128, 0], [256, 0]]] * 32
    assert (
        sorted(record["grf"] for record in log_records(folder / "log")) == [128] * 33 + [256] * 32
    )
    eventually(lambda: not marked_processes(tmp_path))
    assert not list((folder / "tmp").iterdir())


def digest(kernel):
    return hashlib.sha256(kernel.kernel).hexdigest()


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        (BINARY, lambda data: data[: len(data) // 2]),
        (BINARY, lambda data: b""),
        (BINARY, lambda data: data[:100] + bytes(200) + data[300:]),
        ("hold_row.json", lambda data: data[:40]),
        ("hold_row.json", lambda data: data.replace(b'"shared": 0', b'"shared": 9')),
        ("checksums.grf", lambda data: b""),
        ("hold_row.ttgir", lambda data: b"\xff" * 9),
        ("__grp__hold_row.json", lambda data: b"\0" * len(data)),
    ],
)
def test_a_corrupt_cache_entry_is_built_again(cold_cache, pattern, damage):
    right = digest(compile_row(**CLEAN))
    (path,) = cold_cache.glob(f"*/{pattern}")
    path.write_bytes(damage(path.read_bytes()))
    rebuilt = compile_row(**CLEAN)
    assert (digest(rebuilt), triton_grf.decision(rebuilt)["cached"]) == (right, False)
    assert triton_grf.decision(compile_row(**CLEAN))["cached"]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_cache_serves_what_it_has_and_recovers(cold_cache, monkeypatch, code):
    warm, put = digest(compile_row(**CLEAN)), FileCacheManager.put

    def refuse_binaries(self, data, name, binary=True):
        if name == BINARY:
            raise OSError(code, os.strerror(code))
        return put(self, data, name, binary)

    with monkeypatch.context() as patch:
        patch.setattr(FileCacheManager, "put", refuse_binaries)
        assert digest(compile_row(**CLEAN)) == warm
        with pytest.raises(OSError, match=os.strerror(code)):
            compile_row(**SPILLS_WHEN_SMALL)
    assert read_kernel_info(compile_row(**SPILLS_WHEN_SMALL).kernel).grf == 256


def test_a_full_disk_under_the_log_fails_nothing(monkeypatch):
    monkeypatch.setenv("TRITON_INTEL_GRF_LOG", "/dev/full")
    with pytest.warns(RuntimeWarning, match="No space left"):
        assert read_kernel_info(compile_row(**CLEAN).kernel).grf == 128


def test_a_torn_last_line_does_not_swallow_the_next_record(tmp_path):
    log = tmp_path / "log"
    log.write_text('{"name": "torn')
    _log.append_line(str(log), "{}")
    assert log.read_text().splitlines() == ['{"name": "torn', "{}"]
