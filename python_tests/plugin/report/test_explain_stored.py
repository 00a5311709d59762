"""A stored explanation is rendered whole or dropped, whatever has happened to its file."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.explained import explained_row
from triton_grf._report import store
from triton_grf._report.render import html, terminal

KEYS = ("explanation", "pressure", "sweep", "sources")
ODD_VALUES = [None, True, -1, 0, 2**70, 1.5, "", "\x1b[2J\n\ud800", "/dev/zero", "\0.py", [], {}]


@pytest.fixture
def row(tmp_path):
    (tmp_path / "k.py").write_text("def k():\n    a = 1\n    b = 2\n")
    return json.loads(json.dumps(explained_row("k", tmp_path / "k.py").to_json()))


def reread(row, folder):
    (folder / "r.json").write_text(json.dumps({"schema": 1, "kernels": [row]}))
    return store.read(folder / "r.json", pytest.fail).rows


def slots(value):
    keys = value if isinstance(value, dict) else range(len(value[:2]))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


def test_sound_details_are_kept_and_a_damaged_one_costs_only_itself(row, tmp_path):
    assert reread(row, tmp_path)[0].to_json() == row
    row["pressure"]["registers"][0] = "many"
    assert set(KEYS) & reread(row, tmp_path)[0].to_json().keys() == set(KEYS) - {"pressure"}


@settings(max_examples=300)
@given(st.data())
def test_damaged_details_never_break_a_rendering(row, tmp_path, data):
    details = json.loads(json.dumps({key: row[key] for key in KEYS}))
    holder, key = data.draw(st.sampled_from(list(slots(details))))
    if data.draw(st.integers(0, 9)):
        holder[key] = data.draw(st.sampled_from(ODD_VALUES))
    else:
        del holder[key]
    rows = reread({**{k: v for k, v in row.items() if k not in KEYS}, **details}, tmp_path)
    text = "\n".join(terminal.lines(rows))
    assert "1 still spilling" in text and text.replace("\n", "").isprintable()
    assert "why k" in "".join(html.chunks(rows))
