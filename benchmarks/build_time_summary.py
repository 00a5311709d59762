"""Turns the build-time benchmark's measurements into its table."""

from tabulate import tabulate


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
    return row["plugin"]["predicted"]


def _speed(rows):
    spilling = list(filter(_spills, rows))
    yield "Kernels that spill at 128", _share(rows, _spills)
    yield "Stock's native build time", f"{_total(rows, 'stock', 'native'):.0f} s"
    for name, chosen in (("all kernels", rows), ("spilling kernels", spilling)):
        yield f"**Native build, {name}**", _speedup(chosen)
        yield "... in the compiler's CPU time", _speedup(chosen, "compiler_cpu")
    lowering = sum(row["lowering"] for row in rows)
    stock, plugin = (lowering + _total(rows, side, "native") for side in ("stock", "plugin"))
    yield "With Triton's stages added to both", _times(stock, plugin)
    analysis = _total(rows, "plugin", "analysis")
    yield "Analysis, of Triton's stages", f"{analysis / lowering:.1%}" if rows else "-"


def _estimates(rows):
    sent = list(filter(_is_sent_large, rows))
    yield "With no estimate", _share(rows, lambda row: row["plugin"]["no_estimate"])
    yield "Spilling kernels built once", _share(list(filter(_spills, rows)), _is_sent_large)
    yield "Built in both modes at once", sum(row["plugin"]["overlapped"] for row in rows)
    yield "**Sent large, but clean at 128**", _share(sent, lambda row: not _spills(row))


def _fit(rows):
    def is_clean(row):
        return row["after"] == 0

    left = [row for row in rows if row["before"]]
    yield "**Stock's spills that `fit` removes**", _share(left, is_clean)
    yield "... with a dot", _share([row for row in left if row["has_dot"]], is_clean)


def _samples(auto, load):
    left = (sum(row[side]["spill"] > 0 for row in auto) for side in ("stock", "plugin", "auto"))
    igc = _times(_total(auto, "stock", "native"), _total(auto, "auto", "seconds"))
    yield "Sample for IGC's `auto`: kernels", len(auto)
    yield "... native build: plugin, `auto`", f"{_speedup(auto)}, {igc}"
    yield "... left spilling: stock, plugin, `auto`", ", ".join(map(str, left))
    yield "Sample for the load-time path: kernels", len(load)
    yield "... build: all, spilling", f"{_speedup(load)}, {_speedup(list(filter(_spills, load)))}"


def _column(rows):
    native, fit, load = (
        [row for row in rows if row["part"] == part] for part in ("native", "fit", "load")
    )
    yield from _speed(native)
    yield from _estimates(native)
    yield from _fit(fit)
    yield from _samples([row for row in native if "auto" in row], load)


def table(rows):
    """Markdown, a column for each device. Each ratio is stock's total time over the other's."""
    devices = list(dict.fromkeys(row["device"] for row in rows))
    columns = [_column([row for row in rows if row["device"] == device]) for device in devices]
    lines = [[cells[0][0], *(value for _, value in cells)] for cells in zip(*columns, strict=True)]
    return tabulate(lines, ["", *devices], tablefmt="github", disable_numparse=True)
