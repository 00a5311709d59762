"""Rewrites `fneg`, whose result the CPU compiler takes to be the same in every work-item.

Across a barrier it then keeps one copy, and all get the last work-item's value.
"""

from __future__ import annotations

import re

_BITS = {"half": 16, "float": 32, "double": 64}
_FNEG = re.compile(
    r"%(?P<name>\S+) = fneg (?:[a-z]+ )*?"
    r"(?P<kind>(?:<(?P<count>\d+) x )?(?P<element>half|float|double)>?) (?P<operand>[^,\n]+)"
)


def _flip_sign(found: re.Match[str]) -> str:
    name, kind, bits = found["name"], found["kind"], _BITS[found["element"]]
    integer, sign = kind.replace(found["element"], f"i{bits}"), str(-1 << bits - 1)
    if found["count"]:
        sign = f"<{', '.join([f'i{bits} {sign}'] * int(found['count']))}>"
    return (
        f"%unflipped.{name} = bitcast {kind} {found['operand']} to {integer}\n"
        f"  %flipped.{name} = xor {integer} %unflipped.{name}, {sign}\n"
        f"  %{name} = bitcast {integer} %flipped.{name} to {kind}"
    )


def without_fneg(llir: str) -> str:
    return _FNEG.sub(_flip_sign, llir)
