"""Rewrites conversions of one-element vectors, for which the CPU compiler has no function.

A 2D block load that gives each lane one value returns such a vector.
"""

from __future__ import annotations

import re

_CONVERSION = re.compile(
    r"%(?P<name>\S+) = (?P<operation>(?:fp)?trunc|(?:fp|[sz])ext|fpto[su]i|[su]itofp) (?:[a-z]+ )*"
    r"<1 x (?P<source>\w+)> (?P<operand>\S+) to <1 x (?P<target>\w+)>"
)
_OF_THE_ELEMENT = (
    r"%source.\g<name> = extractelement <1 x \g<source>> \g<operand>, i32 0\n"
    r"  %target.\g<name> = \g<operation> \g<source> %source.\g<name> to \g<target>\n"
    r"  %\g<name> = insertelement <1 x \g<target>> undef, \g<target> %target.\g<name>, i32 0"
)


def with_scalar_conversions(llir: str) -> str:
    return _CONVERSION.sub(_OF_THE_ELEMENT, llir)
