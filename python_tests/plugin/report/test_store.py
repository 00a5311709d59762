"""Reports and logs as users keep them, and inputs that are neither."""

import contextlib
import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.explained import gated, plain_row
from support.processes import output, triton_grf
from triton_grf import report
from triton_grf._core.errors import InputError
from triton_grf._report import files, store
from triton_grf._report.gate.verdict import Comparison
from triton_grf._report.model.row import Row
from triton_grf._report.outputs import Outputs
from triton_grf._report.pipeline import Report
from triton_grf._report.render import html, markdown, terminal

RELEASED = Path(__file__).with_name("released")


def row(name="k", spill=0):
    return plain_row(name, spill, reason="größe", source="not UTF-8: \udce9").to_json()


def includes(whole, part):
    if isinstance(part, dict):
        return all(key in whole and includes(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(includes, whole, part))
    return whole == part


@pytest.mark.parametrize("name", ["program.json", "sweep.json", "log.jsonl"])
def test_what_version_0_1_wrote_opens_with_nothing_lost(name):
    written = json.loads((RELEASED / name).read_text())
    rows = store.read(RELEASED / name, pytest.fail).rows
    again = json.loads("".join(store.report_chunks(rows)))
    assert includes(again["kernels"], written.get("kernels", [written]))
    assert gated(rows, rows).passes and rows[0].name in "".join(html.chunks(rows))


def test_names_stay_text_in_markdown_and_on_the_terminal():
    hostile = [plain_row("a|b<img src=x>\x1b[2J\n# @all", 64)]
    (line,) = [line for line in markdown.lines(hostile, None) if "img" in line]
    assert line.startswith(r"| a\|b\<img src=x\> \[2J \# \@all |")
    assert "\x1b" not in "\n".join(terminal.lines(hostile))


def test_a_summary_with_many_long_lists_fits_a_comment_and_keeps_each_list():
    items = [f"{'kernel_' * 100}{number}" for number in range(50)]
    comparison = Comparison(worse=items, better=items, new=items, notes=["the last note"])
    text = "\n".join(markdown.lines([plain_row("k", 64)], comparison))
    assert len(text) < 65536 and text.count("more did not fit") == 3
    assert "- the last note" in text and "| k | warps=4 |" in text


REPORT = json.dumps({"schema": 1, "kernels": [row(), row("j", 64)]}, indent=1).replace(
    r"\u00f6", "ö"
)
LOG = "".join(
    json.dumps(item).replace(r"\u00f6", "ö") + "\n" for item in json.loads(REPORT)["kernels"]
)


def read(tmp_path, data):
    warnings = []
    (tmp_path / "file").write_bytes(data)
    return store.read(tmp_path / "file", warnings.append).rows, warnings


ROWS = [Row.from_json(item) for item in json.loads(REPORT)["kernels"]]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(REPORT, "utf-8-sig"), (REPORT, "utf-16"), (LOG, "utf-8"), (LOG, "utf-8-sig")],
    ids=["report-bom", "report-powershell", "log", "log-bom"],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\n\n"])
def test_resaved_files_read_the_same(tmp_path, text, encoding, newline):
    assert read(tmp_path, text.replace("\n", newline).encode(encoding)) == (ROWS, [])


@pytest.mark.parametrize(
    ("text", "encoding"), [(REPORT, "cp1252"), (LOG, "utf-16")], ids=["report", "log"]
)
def test_another_encoding_is_named_as_the_fault(tmp_path, text, encoding):
    with pytest.raises(InputError, match=r"(?i)UTF-8"):
        read(tmp_path, text.encode(encoding))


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
        (REPORT[:-20], "not valid JSON .*line"),
        ("plain words", "not a baseline, a --json report or a decision log"),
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
    assert read(tmp_path, json.dumps(json.loads(REPORT)["kernels"]).encode()) == (ROWS, [])


def test_a_terminal_that_lacks_a_letter_gets_an_escape(tmp_path):
    (tmp_path / "log").write_text(json.dumps(row("größe")))
    assert r"gr\xf6\xdfe" in output(
        triton_grf("report", tmp_path / "log", PYTHONIOENCODING="ascii")
    )


def test_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_FILE_BYTES", 10)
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
        comparison = gated([plain_row("k")], kept)
        assert "1 kernel:" in "".join(terminal.lines(kept))
        assert comparison.verdict() in "".join(markdown.lines(kept, comparison))


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    def fill_the_disk():
        yield "half"
        raise OSError(28, "No space left on device")

    (tmp_path / "report.json").write_text("earlier")
    with pytest.raises(InputError, match="No space left"):
        files.write_atomically(tmp_path / "report.json", fill_the_disk())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_rewritten_file_keeps_its_mode_and_a_link_to_it(tmp_path, mode):
    def watch():
        yield "later"
        modes.extend(path.stat().st_mode & 0o777 for path in tmp_path.iterdir())

    named, link, modes = tmp_path / "report.json", tmp_path / "link.json", []
    named.write_text("earlier")
    named.chmod(mode)
    link.symlink_to(named)
    files.write_atomically(link, watch())
    assert (named.read_text(), link.is_symlink()) == ("later", True)
    assert [*modes, named.stat().st_mode & 0o777] == [mode] * 4


def test_a_new_file_gets_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    files.write_atomically(tmp_path / "new", ["text"])
    assert os.stat(tmp_path / "new").st_mode == os.stat(tmp_path / "usual").st_mode


@pytest.mark.parametrize(
    "failed",
    [
        Report(ROWS, failures=["the program ended"]),
        Report(ROWS, ended_by=SystemExit(143)),
        Report(ROWS, lacks_records=True),
        Report([*ROWS, plain_row("broken", None, error="no")]),
        Report([]),
    ],
    ids=["program", "signal", "stored", "kernel", "empty"],
)
def test_a_failed_report_goes_beside_each_earlier_file_and_is_as_private(tmp_path, failed):
    paths = [tmp_path / name for name in ("r.json", "r.md", "r.html", "b.json")]
    for path in paths:
        path.write_text("earlier")
        path.chmod(0o600)
    Outputs(*paths).write(failed, None, False, print)
    for path in paths:
        partial = path.with_suffix(f".partial{path.suffix}")
        assert (path.read_text(), partial.stat().st_mode & 0o777) == ("earlier", 0o600)
    assert store.read(tmp_path / "r.partial.json", print) == (failed.rows, failed.is_complete)


def test_an_incomplete_report_stays_so_and_passes_no_gate(tmp_path):
    (tmp_path / "cut.json").write_text("".join(store.report_chunks(ROWS[:1], incomplete=True)))
    output(triton_grf("report", "cut.json", "--json", "again.json", cwd=tmp_path))
    assert triton_grf("report", "again.json", "--fail-on-spill", cwd=tmp_path).returncode == 1


@contextlib.contextmanager
def traced_peak():
    tracemalloc.start()
    try:
        yield lambda: peak
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("model.safetensors", "limit of 16,777,216 bytes for a script"),
        ("model.json", "hold no record"),
        ("model.ttir", "limit of 16,777,216 bytes for IR"),
        ("model.spv", "limit of 268,435,456 bytes for SPIR-V"),
    ],
)
def test_a_huge_file_of_weights_is_refused_unread(tmp_path, name, words):
    with (tmp_path / name).open("wb") as weights:
        weights.truncate(900_000_000)
    with traced_peak() as peak, pytest.raises(InputError, match=words):
        report(tmp_path / name)
    assert peak() < 20_000_000


@pytest.mark.parametrize(
    ("line", "words"), [("y", "hold no record"), (LOG, "records from a pipe")], ids=["y", "records"]
)
def test_an_endless_pipe_is_refused(line, words):
    endless = [sys.executable, "-c", f"while True: print({line!r} * 1000)"]
    with subprocess.Popen(endless, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as source:
        with traced_peak() as peak, pytest.raises(InputError, match=words):
            report(f"/dev/fd/{source.stdout.fileno()}")
        source.kill()
    assert peak() < 2 * store.MAX_PIPE_BYTES
