import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import triton

from support.conv_builds import tuned_for
from triton_grf_kernels import BlasLt, GemmConfig, GroupedGemmConfig, MatrixLayout
from triton_grf_kernels._tuning.file import load, save

CONTENT = json.dumps({"schema": 1, "results": {"old": {"one": 1.0}}}, indent=1)


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_GRF_TUNING_FILE", str(tmp_path / "tuning.json"))
    return tmp_path / "tuning.json"


def test_concurrent_saves_lose_nothing():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: save(str(n), {"one": n}), range(12)))
    assert [load(str(n)) for n in range(12)] == [{"one": n} for n in range(12)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_a_windows_editor_saves_it_is_read_and_extended(path, encoding):
    path.write_text(CONTENT, encoding=encoding, newline="\r\n")
    assert load("old") == {"one": 1.0}
    save("new", {"two": 2.0})
    assert (load("old"), load("new")) == ({"one": 1.0}, {"two": 2.0})


@pytest.mark.parametrize(
    "content",
    [b"", CONTENT[:-9].encode(), b"\xff\xfe\0", b'{"schema": 1, "results": []}', b"[" * 10**5],
    ids=["empty", "cut", "binary", "no table", "deep"],
)
def test_each_damaged_file_is_set_aside(path, content, caplog):
    for _ in range(2):
        path.write_bytes(content)
        assert load("key") == {}
        save("key", {"one": 2.0})
        assert load("key") == {"one": 2.0}
    kept = list(path.parent.glob("*.damaged"))
    assert [each.read_bytes() for each in kept] == [content] * 2
    assert all(str(each) in caplog.text for each in kept)


def test_a_damaged_entry_costs_no_other(path):
    path.write_text(json.dumps({"schema": 1, "results": {"bad": [1], "old": {"one": 1.0}}}))
    assert load("bad") == {}
    save("bad", {"two": 2.0})
    assert (load("old"), load("bad")) == ({"one": 1.0}, {"two": 2.0})


def test_a_file_of_another_schema_is_neither_read_nor_written(path, caplog):
    content = json.dumps({"schema": 2, "results": {"key": {"one": 1.0}}})
    path.write_text(content)
    assert load("key") == {}
    save("key", {"two": 2.0})
    assert path.read_text() == content
    assert "set TRITON_GRF_TUNING_FILE" in caplog.text


def test_results_that_the_first_release_saved_still_choose_the_algorithm(path):
    matrices = "MatrixLayout(dtype=torch.float16, shape=(1, 512, 512), strides=(0, 512, 1))"
    shared = f"a={matrices}, b={matrices}, d={matrices}, c=None, alpha=1.0, beta=0.0, tf32=False, "
    shared += "bias_dtype=torch.float16"
    saved = [
        f"GemmConfig({shared}, a_scale=None, b_scale=None, c_scale=None, d_scale=None, "
        "d_amax=False)",
        f"GroupedGemmConfig({shared}, groups=2, ragged='batch', sizes_dtype=torch.int32, "
        "bias_per_group=False)",
    ]
    machine = f"cpu, rocm gfx942 x304, Triton {triton.__version__}"
    results = {f"{machine}: {config}, DEFAULT": {"general_32x32x32": 1.0} for config in saved}
    path.write_text(json.dumps({"schema": 1, "results": results}))
    layouts = [MatrixLayout(torch.float16, (1, 512, 512))] * 3
    with tuned_for("gfx942"):
        for config in GemmConfig(*layouts), GroupedGemmConfig(*layouts, groups=2, ragged="batch"):
            assert BlasLt.get("cpu").plan(config).default_algorithm.name == "general_32x32x32"
