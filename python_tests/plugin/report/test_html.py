"""The page, in headless Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from support import browser
from support.explained import explained_row, gated, plain_row
from triton_grf._core.devices import find_device
from triton_grf._report.explain import pressure
from triton_grf._report.model.row import Row
from triton_grf._report.outputs import Outputs
from triton_grf._report.pipeline import Report
from triton_grf._report.render import page_data
from triton_grf_passes.analysis.profile import OpPressure, Profile

HOSTILE = "</script><img src=x onerror=window.ran=1><!--<script>$script ${x} &amp;"
SOURCE = "def k(x):\n    a = load(x)\n    b = a * a\n    return b\n\nsecret = 1\n"
SELECTED = '[aria-selected="true"]'
HOT = '[data-line="202"]'
FINDING = {"kind": "no-dpas", "file": None, "line": None, "text": "slow", "advice": "mend"}
ASSERTED = {"error": "CompileTimeAssertionFailure: at 2:4", "autotuned": True}


@pytest.fixture(scope="module")
def tab():
    options = browser.launch_options()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(**options).new_page()
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        yield page


@pytest.fixture
def show(tab, tmp_path):
    """Opens the page of some rows. It must raise no error and ask for nothing but itself."""
    pages, faults, requests = [], [], set()
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: faults.append(message.text),
        "request": lambda request: requests.add(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_page(rows, comparison=None, *, width=1280, at="", is_whole=True, fail_on_spill=False):
        pages.append(path := tmp_path / f"report{len(pages)}.html")
        report = Report(rows, lacks_records=not is_whole)
        Outputs(html=path).write(report, comparison, fail_on_spill, warn=faults.append)
        tab.set_viewport_size({"width": width, "height": 720})
        tab.goto(path.as_uri() + at)
        return tab

    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert (faults, requests) == ([], {path.as_uri() for path in pages})


@pytest.fixture
def source(tmp_path):
    (tmp_path / "k.py").write_text(SOURCE)
    return tmp_path / "k.py"


def names(page):
    return page.locator("#table td:first-child").all_text_contents()


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def colours(page, selector):
    return page.locator(selector).evaluate_all("all => all.map(e => getComputedStyle(e).color)")


def state(page):
    """What the controls say, and what the table and the detail show."""
    controls = [page.input_value("#filter"), page.input_value("#device")]
    pressed = texts(page, '[aria-pressed="true"], th[aria-sort$="scending"]')
    return controls, pressed, texts(page, "#table tbody tr"), page.text_content("#detail .title")


def is_in_view(page, selector=SELECTED):
    """True if the row is whole between the table's header and its lower edge."""
    head, row, pane = (
        page.locator(name).bounding_box() for name in ("#table thead", selector, "#scroller")
    )
    top, bottom = head["y"] + head["height"], pane["y"] + pane["height"]
    return top - 1 <= row["y"] <= bottom - row["height"] + 1


def two_devices():
    """On dg2 `a` spills most, and on bmg `b` does."""
    spills = {"a": {"bmg": (0, 64), "dg2": (900, 800)}, "b": {"bmg": (0, 128), "dg2": (0, 32)}}
    return [
        plain_row(name, spill, 256, device, constants=f"N={n}")
        for name, devices in spills.items()
        for device, both in devices.items()
        for n, spill in enumerate(both)
    ]


def edited(row, **changes):
    """The row with some keys of its details replaced."""
    stored = row.to_json()
    return Row.from_json(stored | {key: stored.get(key, {}) | new for key, new in changes.items()})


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

    # The bars are at 128 and 300 registers.
    small, large = (float(line.get_attribute("y1")) for line in page.locator(".budget").all())
    first, peak = (float(bar.get_attribute("y")) for bar in page.locator(".bar").all())
    assert peak < large < small == first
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
    pane, line = (page.locator(name).bounding_box() for name in (".source", HOT))
    assert pane["y"] < line["y"] < pane["y"] + pane["height"] - line["height"]
    assert "scattered-access8 \u00d7 load scattered 4 B in a loop" in page.text_content(HOT)
    assert f"k.py:202: {HOSTILE}. Advice: mend" in page.text_content(".callout.finding")
    assert "50%, limited by registers" in page.inner_text("#detail")


def test_configs_stand_under_their_kernel_until_a_column_is_chosen(show):
    rows = [plain_row("tuned", 64 * n, constants=f"D=8, N={n}") for n in (0, 1)]
    page = show([rows[0], plain_row("lone", 32), rows[1]])
    assert page.locator(".group").all_text_contents() == ["tuned1 of 2 clean"]
    assert names(page) == ["tuned", "tuned", "lone"]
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
    assert names(page)[-2:] == ["k1998", "k1999"] and is_in_view(page)
    drawn = names(page)
    page.evaluate("document.getElementById('scroller').scrollTop = 0")
    page.locator("#table tbody tr").nth(len(drawn)).wait_for()
    assert len(drawn) <= 200 and is_in_view(page, f'tr:has([title="{drawn[0]}"])')
    page.press(SELECTED, "Home")
    assert names(page)[:3] == ["k0", "k1", "k2"]
    page.fill("#filter", "k1234")
    assert names(page) == ["k1234"] and page.inner_text("#detail .reason") == "why k1234"


def test_an_empty_report(show):
    assert show([]).inner_text("#count") == "0 of 0 kernels"


def test_a_reload_and_a_link_keep_the_kernel_the_filters_and_the_sort(show):
    page = show(two_devices())
    page.fill("#filter", "large")
    page.select_option("#device", "dg2")
    page.click("#statuses .spills")
    page.click("th >> text=Spill left")
    page.click("#table td >> text=800 B")
    seen, fragment = state(page), "#" + page.url.partition("#")[2]
    assert seen[:2] == (["large", "dg2"], ["3spilling", "Spill left"]) and "N=1" in seen[3]
    page.reload()
    assert state(page) == seen
    # A later report has other rows, in another order.
    page = show([plain_row("new"), *reversed(two_devices())], at=fragment)
    assert state(page) == seen and not page.inner_text("#notice")


def test_a_link_tells_apart_launches_that_differ_only_in_types(show):
    page = show([plain_row(HOSTILE, specialization=f"x: *{kind}") for kind in ("fp32", "bf16")])
    page.press(SELECTED, "ArrowDown")
    page.reload()
    assert "bf16" in page.text_content("#detail details")


def test_a_link_to_what_the_report_lacks_says_so(show):
    page = show(two_devices(), at="#kernel=gone&device=pvc&sort=%zz&status=constructor")
    assert len(names(page)) == 8 and page.inner_text("#notice").endswith("have: gone; pvc.")
    page = show(two_devices(), at="#kernel=b&on=bmg&config=N%3D7")
    assert page.inner_text("#detail h2") == "b" and "N=7" in page.inner_text("#notice")


def test_back_returns_to_the_view_and_undoes_a_step(show):
    page = show(two_devices())
    whole = state(page)
    page.type("#filter", "N=1")
    typed = state(page)
    page.select_option("#device", "bmg")
    filtered = state(page)
    assert names(page) == ["b", "a"]
    show([])
    for earlier in (filtered, typed, whole):
        page.go_back()
        expect(page.locator("#table tbody tr")).to_have_text(earlier[2])
        assert state(page) == earlier


def test_counts_headings_and_order_follow_the_filters(show):
    page = show(two_devices())
    assert texts(page, "#statuses b") == ["8", "3", "5"]
    assert texts(page, ".group")[0] == "abmg: 1 of 2 clean; dg2: 0 of 2 clean"
    page.select_option("#device", "bmg")
    page.click("#statuses .spills")
    assert texts(page, "#statuses b") == ["4", "2", "2"] and names(page) == ["b", "a"]
    assert texts(page, ".group") == ["b1 of 2 clean", "a1 of 2 clean"]
    page.fill("#filter", "N=1")
    assert texts(page, "#statuses b") == ["2", "0", "2"]
    assert texts(page, ".group") == ["b0 of 1 clean", "a0 of 1 clean"]


@pytest.mark.parametrize("width", [1280, 390])
def test_the_keyboard(show, width):
    page = show([plain_row(f"k{n}", 100 - n) for n in range(40)], width=width)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        focus = page.evaluate(
            "document.activeElement.id || document.activeElement.firstChild.title"
        )
        return focus, page.inner_text("#detail h2")

    assert press("/", "Enter", "ArrowDown") == ("k1", "k1") and not page.input_value("#filter")
    assert press("Tab") == ("detail", "k1")
    assert press("Shift+Tab") == ("k1", "k1")
    assert press("Enter") == ("detail", "k1")
    assert press("Escape", "End", "ArrowDown") == ("k39", "k39") and is_in_view(page)
    assert press("PageUp", "PageUp", "ArrowUp") == ("k18", "k18") and is_in_view(page)
    assert "kernel=k18" in page.url


def test_a_phone_shows_names_spills_and_source_without_scrolling_sideways(show, tmp_path):
    source = tmp_path / f"{'long' * 20}.py"
    source.write_text(f"def k(x):\n    a = {'x' * 34}\n    b = {'a + ' * 40}a\n")
    name, constants = "_fused_linear_cross_entropy_backward_kernel_tiled", "BLOCK_SIZE=16384, " * 4
    rows = [explained_row(name, source, 13_408, constants=f"{constants}N={n}") for n in (1, 2)]
    page = show(rows, width=390, fail_on_spill=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    cut = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent)"
    assert page.locator("#scroller, #table td, .source, .wide").evaluate_all(cut) == []
    expect(page.locator(f"{SELECTED} >> text=13,408 B")).to_be_in_viewport(ratio=1)
    short, whole = (page.locator(f'[data-line="{n}"] code').bounding_box() for n in (1, 2))
    assert whole["height"] == short["height"]
    assert page.is_visible('[data-line="3"] >> text="30"')


def test_the_chart_has_the_peak_at_its_line_when_ops_are_out_of_order(show, tmp_path):
    source = tmp_path / "k.py"
    source.write_text("def k(x):\n" + "    a = x\n" * 90)
    # As in a GEGLU's backward pass: an op of line 81 comes early. Line 70 ties with the peak.
    lines = [None, 61, 81, *range(62, 85), 50]
    registers = [{73: 300, 70: 300}.get(line, 100) for line in lines]
    peak = {"file": str(source), "line": 73, "text": ""}
    curve = {"lines": lines, "registers": registers, "peak": peak}
    page = show([edited(explained_row("k", source), pressure=curve)])
    assert texts(page, ".summit, .tick.peak") == ["300 at line 73", "73"]
    assert "Live at line 73" in page.inner_text(".pressure")
    ticks = page.locator(".tick").evaluate_all(
        """all => all.map(tick => [tick.textContent, [...document.querySelectorAll(".target")].find(
            ({ x, width }) => x.baseVal.value + width.baseVal.value > tick.x.baseVal[0].value
        ).parentNode.textContent])"""
    )
    assert len(ticks) > 5 and all(bar.endswith(f"at line {tick}") for tick, bar in ticks)
    page.click(".column.peak")
    assert texts(page, ".pointed .line") == texts(page, ".source .peak .line") == ["73"]
    expect(page.locator(".pointed")).to_be_in_viewport()

    peak["file"] = str(tmp_path / "helper.py")
    page = show([edited(explained_row("k", source), pressure=curve)])
    assert texts(page, ".summit, .tick.peak") == ["300 at helper.py:73", "other"]


def test_each_figure_of_a_cured_kernel_names_its_build(show, source):
    small = {"mode": "default", "num_warps": 4, "grf": 128, "spill_bytes": 640}
    large = {"mode": 256, "num_warps": 8, "grf": 256, "spill_bytes": 0}
    barrier = {"operation": "barrier", "form": None, "lane_bytes": None, "instructions": 1}
    line = {"file": str(source), "line": 2, "text": "", "in_loop": False, **barrier}
    machine = {"occupancy_percent": 50, "occupancy_limit": None, "lines": [line]}
    row = explained_row("k", source, 0, builds=[small, large], num_warps=8, machine_code=machine)
    code = row.to_json()["explanation"]["code"] | {"grf": 128}
    page = show([edited(row, explanation={"code": code})])
    assert page.inner_text(".where h3").startswith("Where it would spill at 128 GRF")
    assert page.inner_text(".totals").startswith("A build that is not kept (128 GRF, 4 warps) has")
    assert "with 4 warps" in page.inner_text(".pressure")
    assert "50%" not in page.inner_text(".where")
    for figures in texts(page, ".occupancy"), texts(page, ".instructions"):
        assert figures[0].endswith("the kept build (256 GRF, 8 warps).")


def test_the_sweep_colours_spills_and_marks_the_best_clean_build(show, source):
    keys = "num_warps", "grf", "spill_bytes", "instructions", "occupancy_percent", "error"
    cells = [
        (4, 128, 900, 100, 100, None),
        (4, 256, 640, 700, 50, None),
        (8, 128, 0, 400, 100, None),
        (16, 128, 0, 300, 100, None),
        (16, 256, 0, 200, 50, None),
        (64, 256, None, None, None, "too many warps"),
    ]
    sweep = [dict(zip(keys, cell, strict=True)) for cell in cells]
    page = show([explained_row("k", source, sweep=sweep)])
    assert texts(page, ".sweep td:last-child") == ["", "kept", "", "best", "", "too many warps"]
    [spilling] = colours(page, "#statuses .spills b")
    is_spilling = [colour == spilling for colour in colours(page, ".sweep td:nth-child(3)")]
    assert is_spilling == [True, True, False, False, False, False]
    page = show([explained_row("k", source, sweep=sweep[:2])])
    assert not texts(page, ".best") and "No build is clean" in page.inner_text(".sweep")


def test_a_skipped_config_comes_last_unless_its_kernel_has_no_other(show):
    rows = [
        plain_row("k", None, None, constants="N=1", **ASSERTED),
        plain_row("k", constants="N=2"),
    ]
    page = show(rows)
    assert "N=2" in page.inner_text("#detail .title")
    page.click("#statuses .skipped")
    assert page.inner_text("#detail .title .badge") == "skipped"
    assert "failed" not in page.inner_text("body").lower()
    page = show([plain_row("other", 64), rows[0]])
    assert names(page) == ["k", "other"] and "no other that builds" in page.inner_text("#detail")


def test_the_selection_stays_in_view_and_a_sort_can_be_undone(show):
    page = show([plain_row(f"k{n // 30}", 1000 - n, constants=f"N={n}") for n in range(300)])
    unsorted = texts(page, "#table tbody tr")
    for order in ("descending", "ascending", "none"):
        page.click("th >> text=Spill left")
        assert page.get_attribute('th[data-column="spill"]', "aria-sort") == order
        assert "N=0" in page.inner_text(SELECTED) and is_in_view(page)
    assert texts(page, "#table tbody tr") == unsorted
    page.fill("#filter", "N=265")
    page.click("#reset")
    assert page.inner_text("#count") == "300 of 300 kernels" and page.is_hidden("#reset")
    assert texts(page, f"{SELECTED} td")[:2] == ["k8", "N=265"] and is_in_view(page)


def test_the_filter_takes_settings_as_they_are_spelt_and_says_why_none_match(show):
    rows = [
        plain_row(f"w{n}", constants="BLOCK=64", config=f"num_warps={n}", num_warps=n)
        for n in (1, 16)
    ]
    page = show([*rows, plain_row("fitted", config="num_warps=4, large_grf=fit", num_warps=16)])
    for typed, found in {
        "num_warps=16": ["w16", "fitted"],
        "warps=1": ["w1"],
        " BLOCK = 64, num_warps=16,": ["w16"],
        'large_grf="fit"': ["fitted"],
    }.items():
        page.fill("#filter", typed)
        assert names(page) == found
    for typed, why in {
        "num_warps=8": "This report has warps=1, 4, 16.",
        "TILE=8": "No kernel has a setting named tile.",
        "softmax": "No kernel has \u201csoftmax\u201d",
        "fitted BLOCK=64": "at once",
    }.items():
        page.fill("#filter", typed)
        assert names(page) == [] and why in page.inner_text("#notice")
    page = show(two_devices(), at="#status=large&filter=N%3D1")
    assert page.inner_text("#notice") == "The chosen device or outcome hides 4 kernels."


def test_only_what_is_well_is_green(show, source):
    cured = explained_row("cured", source)
    advice = cured.to_json()["explanation"]["advice"] | {"spill_bytes": 64}
    eased = edited(explained_row("eased", source), explanation={"advice": advice})
    page = show([cured, eased, plain_row("slow", findings=[FINDING]), plain_row("well")])
    [green] = colours(page, "#statuses .clean b")
    assert colours(page, ".advice b") == [green]
    page.press(SELECTED, "ArrowDown")
    assert "down to 64 B" in page.inner_text(".advice") and colours(page, ".advice b") != [green]
    dots = "all => all.map(cell => getComputedStyle(cell, '::before').backgroundColor)"
    slow, well = page.locator("#table td:first-child").evaluate_all(dots)[2:]
    assert slow != green == well
    page.click("#statuses .finding")
    assert names(page) == ["slow"] and page.inner_text(".title .badge") == "clean, 1 finding"
    assert green not in colours(page, "#table td, .title *, .callout b")


def test_the_verdict_is_that_of_the_command(show):
    clean, spilling, broken = plain_row("a"), plain_row("b", 64), plain_row("c", error="no good")

    def verdict(rows, comparison=None, **options):
        return texts(show(rows, comparison, **options), "#gate h3 span")

    gate, none = {"fail_on_spill": True}, "--fail-on-spill: no kernel spills."
    assert verdict([spilling]) == []
    assert verdict([clean], **gate) == ["passed", none]
    assert verdict([clean, broken], **gate) == ["failed", f"{none} 1 kernel did not build."]
    assert verdict([clean], is_whole=False, **gate)[0] == "failed"
    assert verdict([clean], is_whole=False)[0] == "incomplete"
    rows = [clean, spilling]
    assert verdict(rows, gated(rows, rows), **gate) == [
        "failed",
        "No kernel is worse than in the baseline. --fail-on-spill: 1 of 2 kernels spills.",
    ]


def test_a_line_to_paste_is_selected_whole(show, source, monkeypatch):
    line, plain = 'triton.Config({"BLOCK": 64}, num_warps=8)', page_data.kernel
    monkeypatch.setattr(page_data, "kernel", lambda *given: plain(*given) | {"paste": line})
    page = show([explained_row("k", source)])
    page.click(".advice code")
    assert page.evaluate("getSelection().toString()") == line
    page.click(".advice button")
    expect(page.locator(".advice button")).to_have_text("Copied")
    page.press("#filter", "Control+V")
    assert page.input_value("#filter") == line


def test_the_curve_has_each_line_once_at_its_highest(monkeypatch):
    places = [("k.py", 2, 10), ("k.py", 9, 20), ("k.py", 2, 70), ("h.py", 2, 90), ("k.py", 3, 5)]
    ops = tuple(OpPressure("op", 64 * live, file, line) for file, line, live in places * 100)
    monkeypatch.setattr(pressure, "parse", str)
    monkeypatch.setattr(pressure, "pressure_profile", lambda *_: Profile(ops, 3, 64 * 90, 90, ()))
    curve = pressure.estimate("", find_device("bmg"))
    assert (curve.lines, curve.registers) == ([9, 2, None, 3], [20, 70, 90, 5])
