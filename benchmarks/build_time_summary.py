"""Turns the build-time benchmark's measurements into its table."""

from tabulate import tabulate

from corpus import CALIBRATION_FAMILIES
from triton_grf._core.devices import LARGE_GRF, require_device


def _total(rows, side, key):
    return sum(row[side][key] for row in rows)


def _times(slower_seconds, faster_seconds):
    return f"{slower_seconds / faster_seconds:.2f}x" if faster_seconds else "-"


def _speedup(rows, key="native"):
    return _times(_total(rows, "stock", key), _total(rows, "plugin", key))


def _share(whole, is_counted):
    count = sum(map(bool, map(is_counted, whole)))
    return f"{count} of {len(whole)} ({count / len(whole):.1%})" if whole else "-"


def _spills(row):
    return row["stock"]["first_spill"] > 0


def _is_sent_large(row):
    return row["plugin"]["forecast"] == "spills"


def _seconds_with_a_free_core(plugin):
    """An unsure kernel's two builds would have run side by side."""
    in_turn = plugin["forecast"] == "unsure" and len(plugin["builds"]) == 2
    return plugin["native"] - (min(plugin["builds"]) if in_turn and not plugin["overlapped"] else 0)


def _speed(rows):
    spilling = [row for row in rows if _spills(row)]
    for name, chosen in (("all kernels", rows), ("spilling kernels", spilling)):
        stock = _total(chosen, "stock", "native")
        held_out = [row for row in chosen if row["family"] not in CALIBRATION_FAMILIES]
        free_core = sum(_seconds_with_a_free_core(row["plugin"]) for row in chosen)
        yield f"**Native build, {name}**", _speedup(chosen)
        yield "... held-out families", _speedup(held_out)
        yield "... in the compiler's CPU time", _speedup(chosen, "compiler_cpu")
        yield "... computed: a core always free", _times(stock, free_core)
        yield (
            "... computed: stock's last build alone",
            _times(stock, _total(chosen, "stock", "last_seconds")),
        )
    yield "**Whole compile**", _speedup(rows, "whole")
    cpu = _total(rows, "plugin", "cpu") / _total(rows, "stock", "cpu")
    yield "**CPU time**, of stock's", f"{cpu:.0%}"
    analysis = _total(rows, "plugin", "analysis") / _total(rows, "stock", "triton")
    yield "**Analysis**, of Triton's stages", f"{analysis:.1%}"


def _forecasts(rows):
    sent = [row for row in rows if _is_sent_large(row)]
    held_out = [row for row in sent if row["family"] not in CALIBRATION_FAMILIES]
    yield "Spilling kernels built once", _share([r for r in rows if _spills(r)], _is_sent_large)
    yield "Built in both modes at once", sum(row["plugin"]["overlapped"] for row in rows)
    yield "**Sent large, but clean at 128**", _share(sent, lambda row: not _spills(row))
    yield "... held-out families", _share(held_out, lambda row: not _spills(row))


def _fit(rows):
    def is_clean(row):
        return row["fit"]["spill"] == 0

    def can_gain_warps(row):
        most = require_device(row["device"]).max_warps(LARGE_GRF, row["plugin"]["simd"])
        return row["plugin"]["num_warps"] < most

    def is_less_when_shortened(row):
        return all(row["fit"]["spill"] < spill for spill in row["fit"]["spills"][:-1] if spill)

    left = [row for row in rows if "fit" in row]
    shortened = [row for row in left if row["fit"]["shortened"]]
    yield "**Stock's spills that `fit` removes**", _share(left, is_clean)
    roomy = list(filter(can_gain_warps, left))
    for name, has_dot in (("no dot", False), ("a dot", True)):
        chosen = [row for row in roomy if row["plugin"]["has_dot"] == has_dot]
        yield f"... with room for more warps and {name}", _share(chosen, is_clean)
    yield (
        "... with their warps spread",
        _share([r for r in left if r["fit"].get("spread")], is_clean),
    )
    yield "Shortened live ranges: kept", _share(shortened, is_less_when_shortened)
    yield "... and clean", _share(shortened, is_clean)


def _samples(auto, load):
    left = (sum(row[side]["spill"] > 0 for row in auto) for side in ("stock", "plugin", "auto"))
    igc = _times(_total(auto, "stock", "native"), _total(auto, "auto", "seconds"))
    yield "Sample for IGC's `auto`: kernels", len(auto)
    yield "... native build: plugin, `auto`", f"{_speedup(auto)}, {igc}"
    yield "... left spilling: stock, plugin, `auto`", ", ".join(map(str, left))
    yield "Sample for the load-time path: kernels", len(load)
    yield "... build: all, spilling", f"{_speedup(load)}, {_speedup(list(filter(_spills, load)))}"


def _column(rows):
    native, load = ([row for row in rows if row["path"] == path] for path in ("native", "load"))
    yield "Kernels that spill at 128", _share(native, _spills)
    yield "Stock's native build time", f"{_total(native, 'stock', 'native'):.0f} s"
    yield from _speed(native)
    yield from _forecasts(native)
    yield from _fit(native)
    yield from _samples([row for row in native if "auto" in row], load)


def table(rows):
    """Markdown, a column for each device. Each ratio is stock's total time over the other's."""
    devices = list(dict.fromkeys(row["device"] for row in rows))
    columns = [_column([row for row in rows if row["device"] == device]) for device in devices]
    lines = [[cells[0][0], *(value for _, value in cells)] for cells in zip(*columns, strict=True)]
    return tabulate(lines, ["", *devices], tablefmt="github", disable_numparse=True)
