"""Holds the elementwise ops to the bounds of docs/accuracy.md, and to NumPy's special values."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from drawing import COMPLEXES, FLOATS
from exact_math import BINARY, FUNCTIONS, exact, ulps, widened
from float_samples import (
    every_pair,
    finite_complexes,
    from_parts,
    part_dtype,
    reals,
    special_values,
)
from record import assert_same
from records_elementwise import EXACT_ON_FLOATS, RECORDS

SAMPLES = int(os.environ.get("TENSORD_TEST_SAMPLES", "100000"))
SEED = int(os.environ.get("TENSORD_TEST_SEED", "0"))
PAGE = Path(__file__).resolve().parents[2] / "docs/accuracy.md"
# The reference is not exact either.
SLACK = 0.002

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def read_bounds():
    bounds = {}
    errors = PAGE.read_text().partition("## Errors")[2].partition("\n## ")[0]
    for row in re.findall(r"^\| `.*", errors, re.MULTILINE):
        ops, *cells = row.strip("|").split("|")
        for op in re.findall(r"`(\w+)`", ops):
            bounds |= {(op, dtype): 0.501 for dtype in FLOATS[:2]}
            pairs = zip(FLOATS[2:] + COMPLEXES, cells, strict=True)
            bounds |= {(op, dtype): float(cell) for dtype, cell in pairs if cell.strip()}
    return bounds


BOUNDS = read_bounds()


def test_the_page_has_a_bound_for_every_op_that_rounds():
    assert {op for op, _ in BOUNDS} == set(FUNCTIONS)
    assert set(RECORDS) - set(FUNCTIONS) - set(EXACT_ON_FLOATS) == {
        "cast",
        *(op for op in RECORDS if op.startswith("bitwise")),
    }


def draw_operands(op, dtype, count, rng):
    draw = finite_complexes if dtype in COMPLEXES else reals
    operands = [draw(dtype, count, rng) for _ in range(1 + (op in BINARY))]
    operands = [x[: min(map(len, operands))] for x in operands]
    if op == "pow" and dtype not in COMPLEXES:
        # Exponents that spread the results over the range.
        half = len(operands[0]) // 2
        logs = np.log(np.abs(widened(operands[0][:half])))
        operands[1][:half] = (
            rng.uniform(-1, 1, half) * np.log(float(special_values(dtype)[8])) / logs
        )
    if op in BINARY and dtype not in COMPLEXES:
        pairs = zip(operands, every_pair(special_values(dtype)), strict=True)
        return [np.concatenate(pair) for pair in pairs]
    return operands


def worst_error(client, op, dtype, count, rng):
    operands = draw_operands(op, dtype, count, rng)
    actual, expected = getattr(client, op)(*operands), exact(op, *operands)
    errors = ulps(actual, expected, least_size=op == "logaddexp")
    if dtype in COMPLEXES and op in ("multiply", "square", "pow"):
        errors[~(np.abs(expected) < np.finfo(dtype).max / 4)] = 0
    if dtype in COMPLEXES and op == "pow":
        a, b = map(widened, operands)
        growth = 1 + np.abs(b) * (1 + np.abs(np.log(a)))
        errors = np.where((growth < 1e6) & (a != 0), errors / growth, 0)
    if dtype not in COMPLEXES:
        zeros = expected == 0
        assert (np.signbit(widened(actual)) == np.signbit(expected))[zeros].all(), "signs of zeros"
    at = errors.argmax()
    return errors[at], f"{[x[at] for x in operands]} gave {actual[at]!r}, not {expected[at]!r}"


@pytest.mark.parametrize(("op", "dtype"), BOUNDS, ids=str)
def test_errors_over_the_whole_range(client, op, dtype):
    rng = np.random.default_rng(SEED)
    slow_reference = dtype in COMPLEXES or (op in ("erf", "gelu") and dtype == np.float64)
    count = SAMPLES // 20 if slow_reference else SAMPLES
    for start in range(0, 1 if dtype.itemsize == 2 else count, 10**6):
        error, where = worst_error(client, op, dtype, min(count - start, 10**6), rng)
        assert error <= BOUNDS[op, dtype] + SLACK, where


@pytest.mark.parametrize("op", EXACT_ON_FLOATS)
def test_exact_ops_over_the_whole_range(client, op):
    rng = np.random.default_rng(SEED)
    for dtype in FLOATS:
        names = EXACT_ON_FLOATS[op]
        specials = every_pair(special_values(dtype))
        operands = [
            np.concatenate([reals(dtype, 40_000, rng), specials[i % 2]]) for i in range(len(names))
        ]
        arguments = dict(zip(names, operands, strict=True))
        assert_same(
            getattr(client, op)(**arguments), RECORDS[op].reference(**arguments), RECORDS[op].sums
        )


# NumPy has these from the C library, which follows annex G.
ANNEX_G = "acos acosh asin asinh atan atanh cos cosh exp log sin sinh sqrt tan tanh abs".split()  # noqa: SIM905


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
@pytest.mark.parametrize("op", ANNEX_G)
def test_complex_special_values_and_branch_cuts(client, op, dtype):
    z = from_parts(*every_pair(special_values(part_dtype(dtype))), dtype)
    actual = getattr(client, op)(z)
    expected = exact(op, z).astype(actual.dtype)
    # Where an operand is not finite, the standard leaves many signs open.
    loose = ~np.isfinite(z) & (
        np.isnan(z) | np.isnan(expected) | (expected.real == 0) | (expected.imag == 0)
    )
    for part in (np.real, np.imag):
        ours, theirs = (np.where(loose, np.abs(part(x)), part(x)) for x in (actual, expected))
        close = np.isclose(ours, theirs, rtol=1e-5, atol=np.finfo(dtype).tiny, equal_nan=True)
        close &= np.isnan(theirs) | (np.signbit(ours) == np.signbit(theirs))
        assert close.all(), [(z[i], actual[i], expected[i]) for i in np.flatnonzero(~close)[:5]]


def test_results_that_a_float_can_hold_are_exact(client):
    for dtype in (np.float32, np.float64):
        powers = np.arange(11, dtype=dtype)
        assert client.log10((10.0 ** np.arange(11)).astype(dtype)).tolist() == powers.tolist()
        assert client.log2(np.ldexp(dtype(1), np.arange(-140, 120))).tolist() == list(
            range(-140, 120)
        )
        assert client.pow(dtype(3), powers).tolist() == [3**n for n in range(11)]
        assert client.pow(powers * powers, 0.5).tolist() == powers.tolist()
        assert client.hypot(3 * powers, 4 * powers).tolist() == (5 * powers).tolist()


@pytest.mark.parametrize("dtype", COMPLEXES, ids=str)
def test_complex_division_does_not_overflow_on_the_way(client, dtype):
    most = np.finfo(dtype).max
    huge = np.array([complex(most, most)], dtype)
    np.testing.assert_allclose(client.divide(huge, huge), 1, rtol=1e-6)
    np.testing.assert_allclose(client.divide(huge, 2 + 2j), most / 2, rtol=1e-6)
    np.testing.assert_allclose(client.divide(1000 + 1000j, huge), 1000 / most, rtol=1e-6)


def test_the_cases_that_the_page_lists(client):
    least, most = np.iinfo(np.int64).min, np.iinfo(np.uint64).max
    assert client.floor_divide([7, least, -7], [0, -1, 2]).tolist() == [0, least, -4]
    assert client.remainder([7, least, -7], [0, -1, 2]).tolist() == [0, 0, 1]
    assert client.pow([2, 1, -1, -1, 0], [-1, -5, -3, -2, -1]).tolist() == [0, 1, -1, 1, 0]
    assert client.bitwise_right_shift([-8, 8, 8], [64, -1, 1]).tolist() == [-1, 0, 4]
    assert client.cast([np.nan, 300.5, -1.9, 254.9], "uint8").tolist() == [0, 255, 0, 254]
    assert client.round([0.5, 1.5, -2.5]).tolist() == [0, 2, -2]
    assert client.less(np.int64([2**63 - 1, -1]), np.uint64([2**63, most])).all()
    assert client.less(np.int8([127]), 1000).all() and client.greater(np.uint8([0]), -1).all()
