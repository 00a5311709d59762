"""Whatever changes a binary changes the cache key, and reaches the compiler."""

import pytest

from support.samples import CLEAN, SPILLS_WHEN_SMALL, decide_row, row_spirv
from triton_grf._core.devices import require_device
from triton_grf._native import builder
from triton_grf._native.identity import cache_identity, compiler_variables
from triton_grf._native.workers import POOL

BMG = require_device("bmg")
DEBUG_KEYS = {"NEOReadDebugKeys": "1"}
LARGE_FLAG = "-cl-intel-256-GRF-per-thread"


@pytest.fixture(scope="module")
def spirv():
    return row_spirv(**CLEAN)


def set_all(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))


@pytest.mark.parametrize(
    "variables",
    [{"IGC_TotalGRFNum": "256"}, {"IGC_ExtraOCLOptions": "-cl-opt-disable"}],
    ids="".join,
)
def test_a_variable_reaches_the_key_and_the_workers_while_it_is_set(spirv, monkeypatch, variables):
    key, binary = cache_identity(), builder.build(spirv, BMG)[1]
    with monkeypatch.context() as patch:
        set_all(patch, variables)
        assert variables.items() <= compiler_variables().items()
        assert cache_identity() != key
        assert builder.build(spirv, BMG)[1] not in (binary, b"")
    assert (cache_identity(), builder.build(spirv, BMG)[1]) == (key, binary)


@pytest.mark.parametrize(
    "name",
    [
        "NEO_FP64_EMULATION",
        "NEO_L0_OverrideDefaultFP64Settings",
        "ONEAPI_PVC_SEND_WAR_WA",
        "ZET_ENABLE_PROGRAM_DEBUGGING",
        "IGC_DumpASMToConsole",
        "IGC_TOTALGRFNUM",
        "ForceLargeGrfCompilationMode",
        "NEO_InjectApiBuildOptions",
        "INJECTINTERNALBUILDOPTIONS",
        "TRITON_INTEL_DISABLE_IGC_OPT",
        "TRITON_INTEL_GRF_FP64_EMULATION",
    ],
)
def test_the_others_that_change_a_build_are_in_the_key(name, monkeypatch):
    set_all(monkeypatch, DEBUG_KEYS)
    key = cache_identity()
    monkeypatch.setenv(name, "1")
    assert cache_identity() != key


def test_the_drivers_file_of_debug_keys_is_in_the_key_when_it_is_read(tmp_path, monkeypatch):
    def follows_file():
        (tmp_path / "neo.config").write_text("")
        key = cache_identity()
        (tmp_path / "neo.config").write_text("ForceLargeGrfCompilationMode = 1")
        return cache_identity() != key

    monkeypatch.chdir(tmp_path)
    assert not follows_file()
    set_all(monkeypatch, DEBUG_KEYS)
    assert follows_file()


def test_dumps_and_unread_variables_change_neither_key_nor_binary(spirv, tmp_path, monkeypatch):
    key, binary = cache_identity(), builder.build(spirv, BMG)[1]
    workers = POOL.process_ids()
    set_all(monkeypatch, {"IGC_ShaderDumpEnable": 1, "IGC_DumpToCustomDir": tmp_path})
    set_all(monkeypatch, {"InjectApiBuildOptions": LARGE_FLAG, "NEO_CACHE_PERSISTENT": 0})
    assert (cache_identity(), builder.build(spirv, BMG)[1]) == (key, binary)
    assert list(tmp_path.glob("*.asm")) and POOL.process_ids() == workers


def test_a_clean_build_under_a_variable_does_not_hide_a_later_spill(cold_cache, monkeypatch):
    def first_build():
        return decide_row(**SPILLS_WHEN_SMALL)["builds"][0]

    monkeypatch.setenv("TRITON_INTEL_GRF_PREDICT", "0")
    with monkeypatch.context() as patch:
        patch.setenv("IGC_TotalGRFNum", "256")
        assert first_build()["spill_bytes"] == 0
    assert first_build()["spill_bytes"] > 0
