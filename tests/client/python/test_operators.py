import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tensord

A = np.array([[3, -7], [12, 5]], np.int32)
B = np.array([[2, 1], [4, 3]], np.int32)
ARITHMETIC = [
    "add",
    "sub",
    "mul",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and_",
    "or_",
    "xor",
    "lshift",
    "rshift",
]


@pytest.mark.parametrize("name", [*ARITHMETIC, "truediv", "lt", "le", "gt", "ge", "eq", "ne"])
def test_a_binary_operator_takes_a_resident_on_either_side(client, name):
    apply, a, b = getattr(operator, name), client.put(A), client.put(B)
    cases = [(a, b, A, B), (a, B, A, B), (A, b, A, B), (A.tolist(), b, A.astype(int), B)]
    if name != "matmul":
        cases += [(a, 3, A, 3), (3, b, 3, B), (np.int16(3), b, np.int16(3), B)]
    for left, right, *plain in cases:
        result = apply(left, right)
        assert isinstance(result, tensord.Resident)
        assert_array_equal(result.numpy(), apply(*plain), strict=True)


@pytest.mark.parametrize("name", ["neg", "pos", "abs", "invert"])
def test_unary_operators(client, name):
    apply = getattr(operator, name)
    assert_array_equal(apply(client.put(A)).numpy(), apply(A), strict=True)


@pytest.mark.parametrize("name", ARITHMETIC)
def test_an_augmented_assignment_writes_in_place(client, name):
    x = client.put(A)
    other = client.attach(x.handle)
    assert getattr(operator, f"i{name.rstrip('_')}")(x, B) is x
    assert_array_equal(other.numpy(), getattr(operator, name)(A, B), strict=True)


def test_an_augmented_assignment_cannot_change_the_dtype(client):
    x = client.put(A)
    with pytest.raises(tensord.Error, match="int32"):
        x /= 2
    assert_array_equal(x.numpy(), A)


def test_one_element_reads_as_a_number(client):
    x = client.put([2.5])
    assert (x.item(), float(x), bool(x > 2), bool(x > 3)) == (2.5, 2.5, True, False)
    with pytest.raises(tensord.ArgumentError, match="not one number"):
        bool(client.put(A) > 0)


def test_a_resident_is_still_a_key_and_unequal_to_other_things(client):
    x, y = client.put(A), client.put(A)
    assert {x: 1, y: 2}[y] == 2
    assert x not in (None, "x")


@pytest.mark.parametrize("dtype", ["float16", np.float16, np.dtype(">f2"), "half"])
def test_astype_takes_what_numpy_does(client, dtype):
    assert_array_equal(client.put(A).astype(dtype).numpy(), A.astype(np.float16), strict=True)


@pytest.mark.parametrize("dtype", [None, "float8", object, 7])
def test_astype_refuses_the_rest(client, dtype):
    with pytest.raises(tensord.ArgumentError, match="Cast: dtype"):
        client.put(A).astype(dtype)


def test_a_scalar_keeps_the_sign_of_its_zero(client):
    assert [client.copysign(1.0, zero) for zero in (0.0, -0.0, 0.0)] == [1, -1, 1]


def test_numpy_still_works_on_a_download(client):
    x, total = client.put(A), np.ones((2, 2))
    alias = total
    total += x
    assert_array_equal(alias, A + 1)
    for result, expected in [(np.sin(x), np.sin(A)), (np.add(x, 1), A + 1), (np.max(x), 12)]:
        assert_array_equal(result, expected, strict=False)
        assert not isinstance(result, tensord.Resident)
