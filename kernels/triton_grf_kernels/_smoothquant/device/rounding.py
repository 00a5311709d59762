"""Device functions that divide and round to the same bits on every vendor."""

import triton
import triton.language as tl

# Adding this to a float32 under 2**22 rounds it half to even into the low bits of the mantissa.
_ROUNDER = tl.constexpr(1.5 * 2**23)


@triton.jit
def quotient(values: tl.tensor, divisor: tl.tensor, reciprocal: tl.tensor) -> tl.tensor:
    """Correctly rounded `values / divisor`, given the divisor's reciprocal.

    Triton's `/` is approximate and `div_rn` is slow. One correction by the exact remainder gives
    the true quotient (Markstein's method), unless the remainder underflows.
    """
    estimate = values * reciprocal
    return tl.fma(tl.fma(estimate, -divisor, values), reciprocal, estimate)


@triton.jit
def reciprocal_of(divisor: tl.tensor) -> tl.tensor:
    """The approximate reciprocal after one Newton step, which is what `quotient` needs."""
    estimate = 1.0 / divisor
    return tl.fma(tl.fma(estimate, -divisor, 1.0), estimate, estimate)


@triton.jit
def _integer(values: tl.tensor, TRUNCATE: tl.constexpr) -> tl.tensor:
    """An int32 whose low byte is the rounded value."""
    return values.to(tl.int32) if TRUNCATE else (values + _ROUNDER).to(tl.int32, bitcast=True)


@triton.jit
def _float8(
    values: tl.tensor, MANTISSA: tl.constexpr, BIAS: tl.constexpr, TRUNCATE: tl.constexpr
) -> tl.tensor:
    """The fp8 encoding of the magnitudes of `values`, which must be in range.

    Triton's own casts lack some formats and modes on each vendor, or round twice through float16.
    """
    DROPPED: tl.constexpr = 23 - MANTISSA
    magnitude = tl.abs(values)
    bits = magnitude.to(tl.int32, bitcast=True)
    if not TRUNCATE:
        bits += (1 << (DROPPED - 1)) - 1 + ((bits >> DROPPED) & 1)
    normal = (bits >> DROPPED) - ((127 - BIAS) << MANTISSA)
    steps = magnitude * (1 << (BIAS - 1 + MANTISSA))
    return tl.where(steps < (1 << MANTISSA), _integer(steps, TRUNCATE), normal) & 0x7F


@triton.jit
def encode(values: tl.tensor, FORMAT: tl.constexpr, TRUNCATE: tl.constexpr) -> tl.tensor:
    """The bytes of `values`, which are within FORMAT's range, as int8."""
    if FORMAT == "int8":
        codes = _integer(values, TRUNCATE)
    elif FORMAT == "native_float8_e4m3fn":
        codes = values.to(tl.float8e4nv).to(tl.int8, bitcast=True)
    elif FORMAT == "native_float8_e5m2":
        codes = values.to(tl.float8e5).to(tl.int8, bitcast=True)
    else:
        sign = (values.to(tl.int32, bitcast=True) >> 24) & 0x80
        if FORMAT == "float8_e4m3fn":
            codes = sign | _float8(values, 3, 7, TRUNCATE)
        elif FORMAT == "float8_e5m2":
            codes = sign | _float8(values, 2, 15, TRUNCATE)
        else:
            # In float8_e4m3fnuz the code of negative zero means NaN.
            magnitude = _float8(values, 3, 8, TRUNCATE)
            codes = tl.where(magnitude == 0, 0, sign | magnitude)
    return codes.to(tl.int8)
