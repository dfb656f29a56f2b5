"""Client.make_operands: what recipes give, read back with NumPy."""

import hashlib

import numpy as np
import pytest

import tensord
from tensord import Recipe
from tensord._catalog import read_ops
from tensord._schema import SCHEMA

OPS = [op.name for op in read_ops(SCHEMA)]


def downloaded(value):
    if isinstance(value, list):
        return [downloaded(item) for item in value]
    return value.numpy() if isinstance(value, tensord.Resident) else value


def make(client, op, **recipe):
    made = client.make_operands(op, Recipe(**recipe))
    return {name: downloaded(value) for name, value in made.items()}


def digest(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return hashlib.sha256("".join(map(digest, items)).encode()).hexdigest()
    if isinstance(value, tensord.Sparse):
        return digest(value.parts())
    return hashlib.sha256(np.asarray(value).tobytes()).hexdigest()


def coordinates(x):
    if x.layout == "coo":
        return x.indices
    return np.stack([np.repeat(np.arange(x.shape[0]), np.diff(x.row_offsets)), x.columns], axis=1)


@pytest.fixture(scope="module")
def one_thread(start_session_server):
    with tensord.connect(start_session_server("--threads", 1).address) as client:
        yield client


@pytest.mark.parametrize("op", OPS)
def test_a_seed_fixes_the_operands_and_they_pass_every_check(client, one_thread, op):
    recipe = {"size": 150_000, "seed": 5, "skew": 0.3}
    resident = client.make_operands(op, Recipe(**recipe))
    inline = make(one_thread, op, **recipe)
    assert digest(inline) == digest([downloaded(value) for value in resident.values()])
    assert digest(inline) != digest(make(client, op, **recipe | {"seed": 6}))
    # Inline operands are checked afresh, so this fails if the resident ones claim too much.
    call = getattr(client, op)
    assert digest(call(**inline)) == digest(downloaded(call(**resident)))


@pytest.mark.parametrize("op", OPS)
def test_the_largest_tensor_has_about_the_size(client, op):
    report = client.benchmark(op, Recipe(size=10**5), max_seconds=0, skip_ceilings=True)
    counts = [(t.name, t.nnz or int(np.prod(t.shape))) for t in [*report.operands, *report.results]]
    assert 0.9e5 <= max(count for _, count in counts) <= 2e5, counts


def test_the_bits_are_the_same_on_every_machine(client):
    """Results from different versions can be compared only while these stay as they are."""
    operands = [
        make(client, "scatter_add", size=1000, skew=0.5, dtype="complex64"),
        make(client, "sparse_add", size=3000, skew=0.5, unsorted=True, dtype="float16"),
        make(client, "dynamic_stitch", size=1000, dtype="int8"),
    ]
    assert digest(operands)[:16] == "8e32eed31bb76692"


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "int8", "uint64"])
def test_values_are_uniform_and_never_zero(client, dtype):
    x = make(client, "flip", shapes={"x": [200_000]}, dtype=dtype)["x"]
    assert x.dtype == dtype and x.all()
    low, high = (0.5, 100.5) if x.dtype.kind in "iu" else (-1, 1)
    for part in (x.real, x.imag) if x.dtype.kind == "c" else (x,):
        counts, _ = np.histogram(part.astype(float), 4, (low, high))
        assert counts.sum() == x.size
        np.testing.assert_allclose(counts, x.size / 4, rtol=0.02)


@pytest.mark.parametrize("dtype", ["bool", "float32"])
def test_density_of_a_mask(client, dtype):
    x = make(client, "nonzero", size=10**6, density=0.1, dtype=dtype)["x"]
    assert np.count_nonzero(x) / x.size == pytest.approx(0.1, rel=0.02)


def test_indices_follow_the_skew(client):
    shapes = {"x": [2**20], "index": [10**5]}
    assert np.median(make(client, "gather", shapes=shapes)["index"]) == pytest.approx(2**19, 0.02)
    skewed = make(client, "gather", shapes=shapes, skew=1)["index"]
    assert (skewed < 2**20 / 65536).mean() == pytest.approx(0.5, rel=0.02)


def test_whole_slices(client):
    recipe = {"shapes": {"x": [3, 50, 4]}, "parameters": {"axis": 1}, "whole_slices": True}
    index = make(client, "gather", **recipe)["index"]
    assert (index == index[:1, :, :1]).all() and len(np.unique(index)) > 20


@pytest.mark.parametrize("unsorted", [False, True])
def test_stitched_indices_name_each_row_once(client, unsorted):
    indices = make(client, "dynamic_stitch", size=999, list_length=3, unsorted=unsorted)["indices"]
    assert sorted(np.concatenate(indices)) == list(range(999))
    assert all((np.diff(part) > 0).all() != unsorted for part in indices)


@pytest.mark.parametrize("skew", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("shape", "entries", "layout"),
    [
        ([300, 200], 20_000, "csr"),
        ([300, 200], 60_000, "csr"),
        ([1, 10**6], 5000, "csr"),
        ([50_000, 3], 40, "csr"),
        ([5000, 2**62], 20_000, "csr"),
        ([10**5], 20_000, "coo"),
        ([2**40, 7, 2**40], 20_000, "coo"),
    ],
)
def test_sparse_entries_are_distinct_and_in_the_order_asked(client, shape, entries, layout, skew):
    recipe = {"shapes": {"x": shape}, "size": entries, "layout": layout, "skew": skew}
    ordered = coordinates(make(client, "sparse_reorder", **recipe, unsorted=False)["x"])
    shuffled = coordinates(make(client, "sparse_reorder", **recipe)["x"])
    assert len(ordered) == entries and (ordered >= 0).all() and (ordered < shape).all()
    np.testing.assert_array_equal(np.unique(ordered, axis=0), ordered)
    np.testing.assert_array_equal(np.unique(shuffled, axis=0), ordered)
    if entries > 1000:
        assert (shuffled != ordered).any(axis=1).mean() > 0.5


def test_sparse_rows_vary_as_random_ones_do(client):
    made = make(client, "sparse_add", shapes={"a": [10_000, 10_000]}, density=0.002)
    lengths = np.diff(made["a"].row_offsets)
    assert lengths.mean() == 20 and lengths.var() == pytest.approx(20, rel=0.15)
    a, b = (coordinates(made[name]) @ [10_000, 1] for name in "ab")
    assert len(np.intersect1d(a, b)) == pytest.approx(0.002 * len(a), rel=0.25)


@pytest.mark.parametrize(
    ("op", "recipe", "shapes"),
    [
        ("mm", Recipe(size=2**10), {"a": (32, 32), "b": (32, 32)}),
        ("addmv", Recipe(shapes={"a": [5, 7]}), {"x": (5,), "a": (5, 7), "b": (7,)}),
        ("addmm", Recipe(shapes={"x": [1], "b": [4, 6]}, size=60), {"x": (1,), "a": (10, 4)}),
        ("broadcast_add", Recipe(size=64, parameters={"axes": [2, 0]}), {"y": (4, 4)}),
        ("cross", Recipe(size=30, parameters={"axis": 0}), {"a": (3, 10), "b": (3, 10)}),
        ("bincount", Recipe(size=9, dtype="float64"), {"x": (9,), "weights": (9,)}),
        ("scatter", Recipe(shapes={"x": [8, 5]}, size=100), {"index": (20, 5), "src": (20, 5)}),
        (
            "sparse_dense_matmul",
            Recipe(shapes={"a": [4, 9]}, size=36, parameters={"adjoint_a": True}),
            {"b": (4, 4)},
        ),
    ],
)
def test_shapes_follow_from_the_others(client, op, recipe, shapes):
    made = client.make_operands(op, recipe)
    assert {name: made[name].shape for name in shapes} == shapes


def test_parameters_come_back_as_the_op_takes_them(client):
    made = make(client, "addmm", size=4, parameters={"alpha": 0.5, "beta": np.int8(2), "x": 1})
    assert [(made[name], type(made[name])) for name in ("alpha", "beta", "x")] == [
        (0.5, float),
        (2, int),
        (1, int),
    ]
    assert "axes" not in make(client, "sparse_reduce_sum", size=4, parameters={"axes": None})


def test_dropping_them_releases_them(start_server):
    with tensord.connect(start_server().address) as client:
        made = client.make_operands("meshgrid", Recipe(size=8, list_length=3), lease=50)
        assert client.info().resident_tensors == 3 and made["tensors"][0].lease == 50
        del made
        assert client.info().resident_tensors == 0
