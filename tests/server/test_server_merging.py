"""Concurrent calls that share a pass over one resident matrix get their own results."""

import asyncio

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tensord
import tensord.aio

ROWS, DEPTH = 20_000, 64


def integers(seed, *shape):
    """Sums of their products are exact in any order."""
    return np.random.default_rng(seed).integers(-8, 9, shape).astype(np.float32)


def at_once(server, x, calls):
    """Each call takes a client and the resident `x`. Gives their results or errors."""

    async def main():
        async with tensord.aio.connect(server.address) as c:
            resident = await c.put(x)
            return await asyncio.gather(
                *(call(c, resident) for call in calls), return_exceptions=True
            )

    return asyncio.run(main())


def best(x, queries, k, metric, mask=None):
    scores = queries @ x.T
    if metric == "l2":
        scores = 2 * scores - (x * x).sum(axis=1) - (queries * queries).sum(axis=-1)[..., None]
    scores = scores if mask is None else np.where(mask, scores, -np.inf)
    order = np.argsort(-scores, axis=-1, kind="stable")[..., :k]
    return np.take_along_axis(scores, order, -1) * (-1 if metric == "l2" else 1), order


def test_searches_that_differ_in_everything(server):
    x, mask = integers(0, ROWS, DEPTH), np.arange(ROWS) % 3 == 0
    cases = [
        {
            "queries": integers(n + 1, *[[DEPTH], [1, DEPTH], [5, DEPTH]][n % 3]),
            "k": [1, 10, 17, 300, 0][n % 5],
            "metric": ["dot", "l2"][n % 2],
            "mask": mask if n % 7 == 0 else None,
        }
        for n in range(150)
    ]
    calls = [lambda c, x, case=case: c.search(x, **case, keep=False) for case in cases]
    for case, found in zip(cases, at_once(server, x, calls), strict=True):
        for actual, expected in zip(found, best(x, **case), strict=True):
            assert_array_equal(actual, expected)


def test_a_bad_call_fails_alone(server):
    x, query = integers(0, ROWS, DEPTH), integers(1, DEPTH)
    calls = [
        lambda c, x: c.search(x, query, keep=False),
        lambda c, x: c.search(x, query[:5], keep=False),
        lambda c, x: c.search(x, query * np.nan, keep=False),
        lambda c, x: c.search(x, query, k=2**60, keep=False),
        lambda c, x: c.search(x, query, keep=False, timeout=0.002),
    ] * 30
    results = at_once(server, x, calls)
    for found in results[::5]:
        assert_array_equal(found[1], best(x, query, 10, "dot")[1])
    assert {error.reason for error in results[1::5]} == {"SHAPE_MISMATCH"}
    assert all(isinstance(error, tensord.Error) for error in results[3::5])


@pytest.mark.parametrize("op", ["mv", "matmul"])
def test_products_with_vectors_kept_inline_and_of_other_dtypes(server, op):
    x = integers(0, 2000, 1024)
    vectors = [
        integers(n + 1, 1024).astype([np.float32, np.float64][n % 5 == 0]) for n in range(100)
    ]

    async def call(c, x, vector, keep):
        result = await getattr(c, op)(x, vector, keep=keep)
        return await result.numpy() if keep else result

    calls = [lambda c, x, n=n: call(c, x, vectors[n], n % 2 == 0) for n in range(100)]
    for vector, result in zip(vectors, at_once(server, x, calls), strict=True):
        assert_array_equal(result, x @ vector, strict=True)


def test_calls_merge_unless_they_opt_out(server, client):
    """A product of matrices sums in another order than one with a vector, which shows."""
    x, vector = np.random.default_rng(0).standard_normal((2, 4096, 4096), np.float32)
    alone = client.mv(x, vector[0])

    def results(merge):
        return at_once(server, x, [lambda c, x: c.mv(x, vector[0], keep=False, merge=merge)] * 200)

    assert_array_equal(results(False), [alone] * 200)
    merged = results(None)
    assert_allclose(merged, [alone] * 200, atol=1e-3)
    assert not np.array_equal(merged, [alone] * 200)


def test_a_search_sees_one_version_of_a_matrix_that_is_being_written(server):
    query = np.ones(DEPTH, np.float32)

    async def write(c, x):
        for _ in range(20):
            await c.add(x, 1, out=x)

    async def read(c, x):
        seen = []
        for _ in range(10):
            least = x.version - 1
            scores, _ = await c.search(x, query, k=50, keep=False)
            assert len(set(scores)) == 1 and scores[0] >= least * DEPTH
            seen.append(scores[0])
        assert seen == sorted(seen)

    assert (
        at_once(server, np.zeros((ROWS, DEPTH), np.float32), [write, *[read] * 16]) == [None] * 17
    )


@pytest.mark.parametrize("metric", ["dot", "cosine", "l2"])
@pytest.mark.parametrize("count", [1, 3, 40])
def test_scores_of_real_data_far_from_the_origin(client, metric, count):
    rng = np.random.default_rng(count)
    x = (rng.standard_normal((5000, 96)) + 100 * (metric == "l2")).astype(np.float32)
    x[7] = 0
    queries = x[10 : 10 + count] + np.float32(0.01)
    wide, asked = x.astype(np.float64), queries.astype(np.float64)
    if metric == "l2":
        exact = -((wide - asked[:, None]) ** 2).sum(axis=-1)
    else:
        sizes = np.linalg.norm(asked, axis=1)[:, None] * np.linalg.norm(wide, axis=1)
        exact = asked @ wide.T / (np.maximum(sizes, 1e-30) if metric == "cosine" else 1)
    scores, indices = client.search(x, queries, 5, metric)
    assert_array_equal(indices, np.argsort(-exact, axis=1)[:, :5])
    assert_allclose(np.abs(scores), np.abs(np.take_along_axis(exact, indices, 1)), rtol=1e-5)


@pytest.mark.parametrize("count", [1, 20])
def test_the_cosine_does_not_depend_on_the_length_of_a_row(client, count):
    x = np.float32([[1e20, 0], [1, 1], [3e-25, 4e-25], [0, 0]])
    scores, indices = client.search(x, [[1, 0]] * count, 4, "cosine")
    assert_allclose(scores, [[1, 0.5**0.5, 0.6, 0]] * count, rtol=1e-6)
    assert indices[0].tolist() == [0, 1, 2, 3]
