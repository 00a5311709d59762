import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.processes import output, triton_grf
from triton_grf._core.errors import InputError
from triton_grf._report import stored
from triton_grf._report.gate import compare, failures
from triton_grf._report.render import markdown, terminal


def row(name="k", spill=0, grf=128, **others):
    build = {"mode": "default", "grf": grf, "num_warps": 4, "spill_bytes": spill, "error": None}
    return {
        **{"schema": 1, "name": name, "device": "bmg", "policy": "spill", "reason": "größe"},
        **{"simd": 32, "grf": grf, "num_warps": 4, "spill_bytes": spill, "builds": [build]},
        **{
            "error": None,
            "compiler": "IGC 1",
            "specialization": "x: *fp32",
            "config": "num_warps=4",
        },
        **others,
    }


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (row(), row(spill=64), "spills 64 B, was none"),
        (row(spill=64, grf=256), row(spill=128, grf=256), "spills 128 B, was 64 B"),
        (row(spill=64), row(grf=256), "needs 256 GRF, was 128"),
        (row(grf=256, device="cri"), row(grf=512, device="cri"), "needs 512 GRF, was 256"),
        (row(), row(spill=None, error="no"), "no longer compiles"),
        (row("triton_red_fused_sum_3"), row("triton_red_fused_sum_7", 64), "spills 64 B, was none"),
        (row(grf=64, device="ptl"), row(grf=128, device="ptl"), None),
        (row(spill=64, grf=256), row(), None),
        (row(spill=None, error="no"), row(spill=64), None),
    ],
)
def test_what_is_worse(old, new, complaint):
    comparison = compare([old], [new])
    assert [line.rpartition("): ")[2] for line in comparison.worse] == (
        [complaint] if complaint else []
    )
    assert not comparison.new and not comparison.vanished


@pytest.mark.parametrize("key", ["name", "device", "specialization", "config"])
def test_another_identity_is_new_and_the_old_one_vanished(key):
    comparison = compare([row()], [row(spill=64, **{key: "pvc"})])
    assert (len(comparison.new), len(comparison.vanished), comparison.worse) == (1, 1, [])
    assert "no kernel matches" in comparison.notes[0]


def test_only_failures_that_are_news_and_that_stop_the_program_count():
    broken = row(spill=None, error="no")
    skipped = {**broken, "autotuned": True, "reason": "out of resources"}
    assert failures([broken], None) == failures([broken], compare([row("j")], [broken])) == [broken]
    assert failures([broken], compare([dict(broken)], [broken])) == []
    assert (failures([skipped, row()], None), failures([skipped], None)) == ([], [skipped])


def test_a_log_serves_as_a_baseline():
    assert compare([row(specialization=None, config=None)], [row(spill=64)]).worse


def test_another_compiler_is_pointed_out():
    assert compare([row()], [row(compiler="IGC 2")]).notes == [
        "the compiler differs: IGC 2 now, IGC 1 before"
    ]


rows = st.lists(
    st.builds(
        row, st.sampled_from("ab"), st.sampled_from([0, 64, 99]), st.sampled_from([128, 256])
    ),
    max_size=8,
)


@given(rows, st.randoms(use_true_random=False))
def test_order_never_matters_and_one_worse_kernel_is_always_found(baseline, random):
    shuffled = random.sample(baseline, len(baseline))
    assert compare(baseline, shuffled).sections() == []
    if shuffled:
        shuffled[0] = {**shuffled[0], "spill_bytes": shuffled[0]["spill_bytes"] + 35}
        assert len(compare(baseline, shuffled).worse) == 1


def test_names_stay_text_in_markdown_and_on_the_terminal():
    hostile = [row("a|b<img src=x>\x1b[2J\n# @all", spill=64)]
    (line,) = [line for line in markdown.lines(hostile, None) if "img" in line]
    assert line.startswith(r"| a\|b\<img src=x\> \[2J \# \@all |")
    assert "\x1b" not in "\n".join(terminal.lines(hostile))


REPORT = json.dumps({"schema": 1, "kernels": [row(), row("j", 64)]}, indent=1, ensure_ascii=False)
LOG = "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in json.loads(REPORT)["kernels"])


def read(tmp_path, data):
    warnings = []
    (tmp_path / "file").write_bytes(data)
    return stored.read_rows(tmp_path / "file", warnings.append), warnings


@pytest.mark.parametrize("text", [REPORT, LOG], ids=["report", "log"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\n\n"])
def test_resaved_files_read_the_same(tmp_path, text, encoding, newline):
    assert read(tmp_path, text.replace("\n", newline).encode(encoding)) == (
        json.loads(REPORT)["kernels"],
        [],
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [(LOG[:50], "line 3: it is torn"), ('{"schema": 2}', "line 3: it has schema 2")],
)
def test_a_bad_line_of_a_log_loses_nothing_else(tmp_path, line, words):
    kept, (warning,) = read(tmp_path, (LOG + line).encode())
    assert (len(kept), words in warning) == (2, True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"schema": 2, "rows": []}', "schema 2.*upgrade triton-grf"),
        (REPORT[:-20], "not whole JSON .*line"),
        ("plain words", "neither a whole --json report"),
        ("\n", "is empty"),
        (REPORT.replace('"spill_bytes": 64', '"spill_bytes": "64"'), "kernel 2 of .*spill_bytes"),
        ("[" * 200_000, "nested too deeply"),
    ],
    ids=["newer", "cut", "other", "empty", "mistyped", "deep"],
)
def test_an_unreadable_report_says_why(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, text.encode())


def test_a_log_gathered_into_an_array_reads_the_same(tmp_path):
    kept = json.loads(REPORT)["kernels"]
    assert read(tmp_path, json.dumps(kept).encode()) == (kept, [])


def test_a_terminal_that_lacks_a_letter_gets_an_escape(tmp_path):
    (tmp_path / "log").write_text(json.dumps(row("größe")))
    assert r"gr\xf6\xdfe" in output(
        triton_grf("report", tmp_path / "log", PYTHONIOENCODING="ascii")
    )


def test_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path, LOG.encode())


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from([*row(), "mode", "caveat"]), inner, max_size=3)
    ),
    max_leaves=5,
)


@settings(max_examples=300)
@given(
    st.dictionaries(
        st.sampled_from([*row(), "inductor", "constants", "predicted"]), values, max_size=2
    )
)
def test_whatever_is_read_can_be_shown_and_compared(tmp_path, changes):
    with contextlib.suppress(InputError):
        kept, _ = read(tmp_path, json.dumps({"kernels": [{**row(spill=64), **changes}]}).encode())
        comparison = compare([row()], kept)
        assert "1 kernel:" in "".join(terminal.lines(kept))
        assert comparison.verdict() in "".join(markdown.lines(kept, comparison))


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    def fill_the_disk():
        yield "half"
        raise OSError(28, "No space left on device")

    (tmp_path / "report.json").write_text("earlier")
    with pytest.raises(InputError, match="No space left"):
        stored.write_whole(tmp_path / "report.json", fill_the_disk())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
