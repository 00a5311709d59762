"""The page, in headless Chromium."""

import pytest
from playwright.sync_api import sync_playwright

from support import browser
from support.explained import explained_row, gated, plain_row
from triton_grf._report.model.row import Row
from triton_grf._report.render import html

HOSTILE = "</script><img src=x onerror=window.ran=1><!--<script>$script ${x} &amp;"
SOURCE = "def k(x):\n    a = load(x)\n    b = a * a\n    return b\n\nsecret = 1\n"


@pytest.fixture(scope="module")
def chromium():
    options = browser.launch_options()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**options)


@pytest.fixture
def show(chromium, tmp_path):
    """Opens the page of some rows. It must raise no error and ask for nothing but itself."""
    path, faults, requests = tmp_path / "report.html", [], set()
    page = chromium.new_page()
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: requests.add(request.url))

    def open_page(rows, comparison=None):
        path.write_text("".join(html.chunks(rows, comparison)), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert (faults, requests) == ([], {path.as_uri()})


@pytest.fixture
def source(tmp_path):
    (tmp_path / "k.py").write_text(SOURCE)
    return tmp_path / "k.py"


def names(page):
    return page.locator("#table td:first-child").all_text_contents()


def test_sorting_filtering_and_selecting(show):
    page = show(
        [
            plain_row("k10"),
            plain_row("k9", 900, 256, "pvc"),
            plain_row("k2", 0, 256),
            plain_row("k3", 10_000, 256),
            plain_row("bad", None, None, error="no good\nat all"),
        ]
    )
    assert names(page) == ["bad", "k3", "k9", "k2", "k10"]
    assert page.inner_text("#detail pre") == "no good\nat all"
    page.click("th >> text=Kernel")
    assert names(page) == ["bad", "k2", "k3", "k9", "k10"]
    page.click("th >> text=Spill left")
    assert names(page)[:2] == ["k3", "k9"]
    page.click("th >> text=Spill left")
    assert names(page)[-2:] == ["k9", "k3"]

    page.click("#table td >> text=k9")
    assert page.inner_text("#detail .reason") == "why k9"
    page.keyboard.press("ArrowDown")
    assert page.inner_text("#detail .reason") == "why k3"

    page.click("#statuses .spills")
    assert names(page) == ["k9", "k3"]
    page.select_option("#device", "pvc")
    assert names(page) == ["k9"] and page.inner_text("#detail h2") == "k9"
    page.select_option("#device", "")
    page.click("#statuses .all")
    page.fill("#filter", "BMG large")
    assert names(page) == ["k2", "k3"] and page.inner_text("#count") == "2 of 5 kernels"
    page.fill("#filter", "nothing")
    assert names(page) == [] and page.is_hidden("#detail")


def test_heat_margin_pressure_and_sweep(show, source):
    page = show([explained_row("k", source)])
    rows = page.locator(".source tr:has(td)")
    assert [row.locator("td").all_text_contents() for row in rows.all()] == [
        ["", "", "", "", "1", "def k(x):"],
        ["4", "", "", "128", "2", "    a = load(x)"],
        ["10", "30", "loop", "300", "3", "    b = a * a"],
        ["", "", "", "", "4", "    return b"],
    ]
    shades = page.locator(".source tr:has(td) td:first-child").evaluate_all(
        "cells => cells.map(cell => getComputedStyle(cell).backgroundColor)"
    )
    assert shades[0] == shades[3] and len(set(shades)) == 3

    # The curve's first three steps are at 128, 300 and 256 registers.
    budgets = [float(line.get_attribute("y1")) for line in page.locator(".budget").all()]
    points = page.get_attribute(".curve", "points").split()[:6:2]
    small, peak, large = (float(point.split(",")[1]) for point in points)
    assert budgets == [small, large] and peak < large < small
    text = page.inner_text("#detail")
    for shown in ("clean at num_warps=8 with 256 GRF", "estimated", "f32[64x8]", "1,234", "50%"):
        assert shown in text
    assert "secret" not in page.content()


def test_the_source_opens_at_the_hottest_line_with_its_findings(show, tmp_path):
    source = tmp_path / "k.py"
    source.write_text("def k(x):\n" + "    a = x\n" * 200 + "    hot = a\n" + "    b = a\n" * 100)
    stored = explained_row("k", source).to_json()
    place = {"file": str(source), "line": 202, "text": "hot = a"}
    stored["explanation"]["code"]["lines"][0].update(place)
    load = {"operation": "load", "form": "scattered", "lane_bytes": 4, "instructions": 8}
    stored["machine_code"] = {
        "occupancy_percent": 50,
        "occupancy_limit": "registers",
        "lines": [{**place, **load, "in_loop": True}],
    }
    stored["findings"] = [{**place, "kind": "scattered-access", "text": HOSTILE, "advice": "mend"}]
    page = show([Row.from_json(stored)])
    pane, line = (page.locator(name).bounding_box() for name in (".source", ".source .first"))
    assert pane["y"] < line["y"] < pane["y"] + pane["height"] - line["height"]
    assert "scattered-access8 \u00d7 load scattered 4 B in a loop" in page.text_content(".first")
    assert f"k.py:202: {HOSTILE}. Advice: mend" in page.text_content(".callout.finding")
    assert "50%, limited by registers" in page.inner_text("#detail")


def test_configs_stand_under_their_kernel_until_a_column_is_chosen(show):
    rows = [plain_row("tuned", 64 * n, constants=f"D=8, N={n}") for n in (0, 1)]
    page = show([rows[0], plain_row("lone", 32), rows[1]])
    assert page.locator(".group").all_text_contents() == ["tuned1 of 2 clean"]
    assert page.locator("#table td:nth-child(2)").all_text_contents() == ["N=1", "N=0", "warps=4"]
    assert "D=8, N=1" in page.inner_text("#detail .title")
    page.click("th >> text=Spill left")
    assert names(page) == ["tuned", "lone", "tuned"] and not page.locator(".group").count()


def test_a_file_that_is_not_the_compiled_one_is_not_read(show, source):
    row = explained_row("k", source)
    source.write_text(SOURCE.replace("load", "private"))
    page = show([row])
    assert page.locator(".source td:last-child").all_text_contents() == ["a = load(x)", "b = a * a"]
    assert "private" not in page.content()


def test_names_and_source_stay_text(show, tmp_path):
    source = tmp_path / "<b>&.py"
    source.write_text(f"def k():\n    a = 1  # {HOSTILE}\n    b = '\u2028名'\n")
    texts = dict.fromkeys(("reason", "policy", "config", "compiler", "specialization"), HOSTILE)
    rows = [explained_row(HOSTILE, source, device=HOSTILE, **texts)]
    page = show(rows, gated([plain_row("gone")], rows))
    assert names(page) == [HOSTILE] == [page.text_content("#detail h2")]
    assert page.text_content("#detail .reason") == HOSTILE
    assert (
        page.locator(".source td:last-child").all_text_contents()
        == (source.read_text().split("\n")[:3])
    )
    assert HOSTILE in page.text_content("#gate")
    assert page.locator("img").count() == 0 and page.locator("script").count() == 2
    assert page.evaluate("window.ran") is None


def test_2000_kernels_share_their_source_and_are_drawn_as_needed(show, source):
    page = show([explained_row(f"k{n}", source, spill_bytes=n + 1) for n in range(2000)])
    assert page.inner_text("#count") == "2,000 of 2,000 kernels"
    assert page.text_content("#data").count("return b") == 1
    drawn = len(names(page))
    assert drawn <= 200
    page.evaluate("document.getElementById('scroller').scrollTop = 1e9")
    page.locator("#table tbody tr").nth(drawn).wait_for()
    assert names(page)[drawn] == f"k{1999 - drawn}"
    page.click("th >> text=Kernel")
    assert names(page)[:3] == ["k0", "k1", "k2"]
    page.fill("#filter", "k1234")
    assert names(page) == ["k1234"] and page.inner_text("#detail .reason") == "why k1234"


def test_an_empty_report(show):
    assert show([]).inner_text("#count") == "0 of 0 kernels"
