"""The forms of a row's optional keys. A stored value of any other form is dropped on reading."""

from __future__ import annotations

from typing import Any

from .job import Row

_MAX_COUNT = 2**53
# A tuple lists alternatives, a list has items of one form, and `{str: form}` has any keys.
_COUNT_OR_NONE = (int, None)
_TEXT_OR_NONE = (str, None)
_PLACE = {"file": _TEXT_OR_NONE, "line": _COUNT_OR_NONE, "text": str}
_TRANSFERS = {"spills": int, "fills": int, "in_loops": int}
_CODE = {"grf": int, "spill_bytes": int, **_TRANSFERS, "lines": [{**_PLACE, **_TRANSFERS}]}
_ADVICE = {
    "grf": int,
    "spill_bytes": int,
    "num_warps": _COUNT_OR_NONE,
    "num_stages": _COUNT_OR_NONE,
}
_TENSOR = {"shape": [int], "dtype": str, "bytes": int, "counted_bytes": int, "kind": str}
_MEASURES = ("grf", "num_warps", "spill_bytes", "instructions", "occupancy_percent")
_FORMS = {
    "explanation": {"code": (_CODE, None), "advice": (_ADVICE, None), "notes": [str]},
    "pressure": {
        "peak_registers": int,
        "peak_bytes": int,
        "peak": _PLACE,
        "tensors": [{**_TENSOR, **_PLACE}],
        "file": _TEXT_OR_NONE,
        "registers": [int],
        "lines": [_COUNT_OR_NONE],
    },
    "sweep": [{**dict.fromkeys(_MEASURES, _COUNT_OR_NONE), "error": _TEXT_OR_NONE}],
    "sources": {str: str},
}


def _has_form(value: object, form: Any) -> bool:
    if isinstance(form, tuple):
        return any(_has_form(value, alternative) for alternative in form)
    if isinstance(form, list):
        return isinstance(value, list) and all(_has_form(item, form[0]) for item in value)
    if isinstance(form, dict):
        if not isinstance(value, dict):
            return False
        forms = dict.fromkeys(value, form[str]) if str in form else form
        return all(key in value and _has_form(value[key], inner) for key, inner in forms.items())
    if form is int:
        return type(value) is int and 0 <= value < _MAX_COUNT
    return value is None if form is None else isinstance(value, form)


def without_damaged_details(row: Row) -> Row:
    return {
        key: value
        for key, value in row.items()
        if key not in _FORMS or _has_form(value, _FORMS[key])
    }
