import collections
import gc

import numpy as np
import pytest
import scipy.sparse
from client_helpers import handles, memory_used, wait_until
from numpy.testing import assert_allclose, assert_array_equal

import tensord

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def rpcs(client, monkeypatch):
    """The names of the client's unary calls, apart from those in the background."""
    names, connection = [], client._session.connection
    call = connection.call

    def note(path, *rest):
        if (name := path.rpartition("/")[2]) not in ("Release", "Renew", "Unregister"):
            names.append(name)
        return call(path, *rest)

    monkeypatch.setattr(connection, "call", note)
    return names


def test_a_call_is_one_round_trip_and_the_function_is_traced_once(client, rpcs):
    traces = []

    @client.compile
    def layer(x, w, bias):
        """A docstring."""
        traces.append(x.shape)
        return client.relu(x @ w + bias)

    for shift in range(3):
        assert_array_equal(
            layer(X - shift, X.T, bias=X[0, :2]), np.maximum((X - shift) @ X.T + X[0, :2], 0)
        )
    assert (traces, layer.__doc__) == ([(2, 3)], "A docstring.")
    assert rpcs == ["Run", "Register", "Run", "Run"]


def test_shapes_dtypes_and_numbers_have_their_own_traces(client):
    f = client.compile(lambda x, a: x * (1 - a) / x.shape[0] if x.dtype.kind == "f" else x + a)
    for x, a in [(X, 0.5), (X[:1], 0.5), (X, 2), (X.astype(int), 2), (X.astype(int), 2.0)] * 2:
        expected = x * (1 - a) / len(x) if x.dtype.kind == "f" else x + a
        assert_array_equal(f(x, a), expected, strict=True)
    signed = client.compile(client.copysign)
    assert [signed(np.float32(1), zero) for zero in (0.0, -0.0)] == [1, -1]


def test_arguments_and_results_may_be_nested(client):
    pair = collections.namedtuple("pair", "first second")

    @client.compile
    def f(parts, activation):
        total = parts["list"][0] + parts["pair"].second
        return {"sum": activation(total), "both": pair(total, parts["list"][0]), "n": len(parts)}

    result = f({"list": [X], "pair": pair(None, -2 * X)}, client.abs)
    assert result["n"] == 2
    assert_array_equal([result["sum"], result["both"].first, result["both"].second], [X, -X, X])


def test_results_stay_where_the_operands_are(client):
    weights = client.put(X)
    double, weigh = client.compile(lambda x: x * 2), client.compile(lambda x: x * weights)
    assert isinstance(double(X), np.ndarray)
    for result in (double(weights), weigh(X), double.options(keep=True)(X)):
        assert isinstance(result, tensord.Resident)
    assert_array_equal(weigh.options(keep=False)(X), X * X)
    assert double.options(out=weights, if_version=1)(weights) is weights
    assert_array_equal(weigh(X).numpy(), 2 * X * X)


def test_large_arguments_constants_and_results(client):
    x, table = np.random.default_rng(0).random((2, 2**21))
    f = client.compile(lambda x: (x + table) * table)
    for _ in range(3):
        assert_array_equal(f(x), (x + table) * table)
    wait_until(lambda: len(handles(client)) == 1)
    del f
    wait_until(lambda: not handles(client))


def test_an_array_that_changes_during_the_trace_is_read_at_each_use(client):
    def f(x):
        term = np.zeros(10_000)
        for _ in range(3):
            term += 1
            x = x + term
        return x

    assert_array_equal(client.compile(f)(np.zeros(10_000)), 6)


def test_list_ops_sparse_operands_and_shapes_that_follow_the_data(client):
    @client.compile
    def f(data, ids, a):
        _, chosen = client.dynamic_partition(data, ids, 2)
        return client.nonzero(chosen > 1) * 10, client.sparse_add(a, a)

    a = scipy.sparse.csr_array(X)
    for ids, expected in [([0, 1, 1, 1], [10, 20]), ([1, 0, 0, 0], [])]:
        found, doubled = f(np.arange(4), np.array(ids), a)
        assert found.ravel().tolist() == expected
        assert_array_equal(doubled.toarray(), 2 * X)


def test_compiled_functions_and_pipelines_nest(client, rpcs):
    inner = client.compile(lambda x: x + 1)

    @client.compile
    def outer(x):
        with client.pipeline():
            return inner(inner(x))

    assert_array_equal(outer(X), X + 2)
    assert rpcs == ["Run"]
    with client.pipeline():
        assert_array_equal(outer(client.put(X) * 2).numpy(), 2 * X + 2)


def test_augmented_assignment_changes_a_tensor_of_the_function(client):
    @client.compile
    def f(x):
        total = alias = x * 0

        def body(y):
            nonlocal total
            total += y
            return y * 2

        client.loop(3, body, x)
        return alias

    assert_array_equal(f(X), 7 * X)


def test_pagerank(client):
    rng = np.random.default_rng(0)
    n, damping = 300, 0.85
    links = (
        (rng.random((n, n)) < 0.03) | np.eye(n, k=1, dtype=bool) | np.eye(n, k=1 - n, dtype=bool)
    )
    moves = links / links.sum(axis=0)
    resident = client.put(scipy.sparse.csr_array(moves))

    def step(rank, _change, rounds):
        following = damping * (resident @ rank) + (1 - damping) / n
        return following, abs(following - rank) @ np.ones(n), rounds + 1

    start = np.full(n, 1 / n), np.float64(1), np.int64(0)
    rank, _, rounds = client.loop(1000, step, *start, until=lambda _, change, __: change < 1e-12)
    exact = np.linalg.solve(np.eye(n) - damping * moves, np.full(n, (1 - damping) / n))
    assert_allclose(rank.numpy(), exact, rtol=1e-9)
    assert 5 < rounds.item() < 200


def test_loops_nest_swap_and_may_run_no_round(client):
    def fibonacci(times):
        return client.loop(times, lambda a, b: (b, a + b), np.int64(0), np.int64(1))[0]

    assert [fibonacci(n) for n in (0, 1, 2, 50)] == [0, 1, 1, 12586269025]
    assert client.loop(30, lambda x: client.loop(100, lambda y: y + 1, x), np.int32(0)) == 3000


def test_a_servers_error_names_the_step_and_the_line(client):
    def f(x):
        y = x + 1
        return client.loop(2, lambda z: z @ z, y)

    with pytest.raises(tensord.Error) as caught:
        client.compile(f)(X)
    assert caught.value.reason == "SHAPE_MISMATCH"
    assert "steps[2].repeat.steps[0]: Matmul" in str(caught.value)
    assert str(caught.value).endswith(f"(at {__file__}:{f.__code__.co_firstlineno + 2})")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda c, r, x: x if x > 0 else -x, "no value"),
        (lambda c, r, x: np.sin(x), "no value"),
        (lambda c, r, x: (x + 1).shape, "only the arguments"),
        (lambda c, r, x: x + r.numpy(), "only ops"),
        (lambda c, r, x: x + c.put(X), "only ops"),
        (lambda c, r, x: c.add(x, 1, out=r), "writes only"),
        (lambda c, r, x: x.__iadd__(1), "writes only"),
        (lambda c, r, x: c.add(x, 1, device="cpu"), "no options"),
        (lambda c, r, x: c.loop(2, lambda a: a, 0.0), "np.float32"),
        (lambda c, r, x: c.loop(2, lambda a: (a, a), x), "returns 2"),
        (lambda c, r, x: (x, object()), "returns tensors"),
        (lambda c, r, x: 7, "must return a tensor"),
    ],
)
def test_what_cannot_be_traced_is_refused(client, function, message):
    resident = client.put(X)
    with pytest.raises(tensord.ArgumentError, match=message):
        client.compile(lambda x: function(client, resident, x))(X)
    assert_array_equal((resident + 0).numpy(), X)


def test_a_stand_in_is_of_no_use_outside_its_trace(client):
    leaked = []
    client.compile(lambda x: leaked.append(x) or x + 1)(X)
    with pytest.raises(tensord.ArgumentError, match="no value"):
        leaked[0] + 1
    with pytest.raises(tensord.ArgumentError, match="another trace"):
        client.compile(lambda x: x + leaked[0])(X)


def test_a_program_that_the_server_has_lost_is_sent_again(server, client):
    f = client.compile(lambda x: x + 123)
    with tensord.connect(server.address) as other:
        same = other.compile(lambda x: x + 123)
        for function in (f, f, same, same):
            function(X)
    for _ in range(3):
        assert_array_equal(f(X), X + 123)


def test_dropping_a_function_unregisters_it(start_server):
    with tensord.connect(start_server().address) as client:
        f = client.compile(lambda x: sum([x] * 1000))
        assert f(np.int8(0)) == f(np.int8(0)) == 0
        registered = memory_used(client)
        del f
        gc.collect()
        wait_until(lambda: memory_used(client) < registered - 100_000)


def test_a_read_only_token_runs_programs(start_server, token_file):
    token = "r" * 32
    server = start_server("--token-file", token_file(f"reader {token} read-only"))
    with tensord.connect(server.address, token=token) as client:
        f = client.compile(lambda x: x + 1)
        for _ in range(3):
            assert_array_equal(f(X), X + 1)


def test_benchmark_takes_a_compiled_function(client):
    x = client.put(np.ones(1000, np.float32))
    f = client.compile(lambda x, y: x * y + 1)
    report = client.benchmark(f, {"x": x, "y": x}, max_runs=3, skip_ceilings=True)
    assert report.timing.median_nanos > 0


def test_a_constant_that_the_server_has_lost_is_stored_again(client):
    table = np.ones(10_000)
    f = client.compile(lambda x: x + table)
    f(table)
    for tensor in client.list_tensors():
        if tensor.shape == table.shape:
            tensor.release()
    assert_array_equal(f(table), 2)


def test_every_tensor_that_it_returns_is_a_new_one(client):
    resident = client.put(X)
    f = client.compile(lambda x: (x + 1, np.zeros(2), resident), keep=False)
    f(X)[1][:] = 7
    _, zeros, same = f(X)
    assert (zeros.tolist(), same.tolist()) == ([0, 0], X.tolist())


def test_a_method_is_compiled_for_each_object(client):
    class Scaler:
        def __init__(self, factor):
            self.factor = factor

        @client.compile
        def apply(self, x):
            return x * self.factor

    assert_array_equal([Scaler(2).apply(X), Scaler(3).apply(X)], [2 * X, 3 * X])
