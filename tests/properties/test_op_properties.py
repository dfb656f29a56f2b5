"""Runs the record of every op over dtypes, sizes, layouts and ways of calling.

TENSORD_TEST_SEED draws other cases.
"""

import contextlib
import itertools
import os
import zlib

import numpy as np
import pytest
import records_arithmetic
import records_elementwise
import records_indexing
import records_sparse
import scipy.sparse
from drawing import ALL_DTYPES, BOOL, COMPLEXES, FLOATS, Draw
from exact_math import ulps, widened
from record import assert_same

import tensord

RECORDS = records_indexing.RECORDS | records_arithmetic.RECORDS | records_sparse.RECORDS
RECORDS |= records_elementwise.RECORDS
SEED = int(os.environ.get("TENSORD_TEST_SEED", "0"))
FLOAT32, FLOAT64 = np.dtype("float32"), np.dtype("float64")

every_op = pytest.mark.parametrize("op", RECORDS)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(scope="module")
def clients(server, start_session_server):
    """A grain of 64 splits even small calls between threads."""
    servers = {
        "default": server,
        "one thread": start_session_server("--threads", 1),
        "fine": start_session_server("--grain", 64, "--threads", 3),
        "fine, one thread": start_session_server("--grain", 64, "--threads", 1),
    }
    with contextlib.ExitStack() as stack:
        yield {name: stack.enter_context(tensord.connect(s.address)) for name, s in servers.items()}


class Case:
    """One drawn call of an op. Failures inside its `with` block say what was drawn."""

    def __init__(self, op, number, dtype, **draw):
        self.op, self.record = op, RECORDS[op]
        self.label = f"{op} #{number} {dtype} {draw}"
        self.rough = draw.get("flavour") == "rough"
        for attempt in itertools.count():
            seed = [SEED, zlib.crc32(self.label.encode()), attempt]
            self.arguments = self.record.arguments(Draw(seed, dtype, **draw))
            # None means that the rule leaves this case open.
            self.expected = self.record.reference(**self.arguments)
            if self.expected is not None:
                break

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        if error is not None:
            error.add_note(f"{self.label}: {map_tensors(summary, self.arguments)}")

    def call(self, client, arguments=None, **options):
        return getattr(client, self.op)(**(arguments or self.arguments), **options)

    def check(self, actual):
        if self.record.ulps and self.expected.dtype in FLOATS + COMPLEXES:
            self._check_closeness(actual)
            return
        # Complex products and quotients round differently from one library to the next.
        rounds = self.op in ("broadcast_mul", "broadcast_div", "broadcast_rdiv")
        assert_same(
            actual, self.expected, self.record.sums, rounds or (self.record.sums and self.rough)
        )

    def _check_closeness(self, actual):
        assert (actual.dtype, actual.shape) == (self.expected.dtype, self.expected.shape)
        errors = ulps(actual, widened(self.expected), least_size=self.op == "logaddexp")
        if actual.dtype in COMPLEXES:
            errors = errors[np.isfinite(self.expected)]
        assert errors.max(initial=0) <= (1 if actual.itemsize == 2 else self.record.ulps)

    def check_everywhere(self, clients):
        self.check(self.call(clients["default"]))
        self.check(self.call(clients["fine"]))


def summary(x):
    if isinstance(x, tensord.Sparse):
        return (x, *map(summary, x.parts().values()))
    return f"{x.dtype}{list(x.shape)}" + (f" {x.tolist()}" if x.size <= 40 else "")


def map_tensors(function, value):
    if isinstance(value, dict):
        return {name: map_tensors(function, item) for name, item in value.items()}
    if isinstance(value, list):
        return [map_tensors(function, item) for item in value]
    is_tensor = isinstance(value, (np.ndarray, tensord.Sparse, tensord.Resident))
    return function(value) if is_tensor else value


def tensors_in(value):
    found = []
    map_tensors(found.append, value)
    return found


def download(value):
    return map_tensors(tensord.Resident.numpy, value)


def bits(value):
    parts = [
        x.parts().values() if isinstance(x, tensord.Sparse) else [x] for x in tensors_in(value)
    ]
    return [part.tobytes() for part in itertools.chain(*parts)]


def test_every_op_has_a_record(client):
    assert {op.name for op in client.list_ops()} == set(RECORDS)


def served_dtypes(client, op):
    """The record's dtypes, which the server must list, and bool if it lists that too."""
    listed = next(info.dtypes for info in client.list_ops() if info.name == op)
    if op == "bincount":  # The record's dtypes are those of the weights.
        return RECORDS[op].dtypes
    assert {dtype.name for dtype in RECORDS[op].dtypes} <= set(listed)
    return [dtype for dtype in ALL_DTYPES if dtype.name in listed]


@every_op
def test_small_shapes_in_every_dtype(clients, op):
    for dtype in served_dtypes(clients["default"], op):
        flavours = ["exact", "special", "rough"] if dtype in FLOATS + COMPLEXES else ["exact"] * 2
        for number, flavour in enumerate(flavours * 2):
            with Case(op, number, dtype, flavour=flavour) as case:
                case.check_everywhere(clients)


@pytest.mark.parametrize("op", [op for op, record in RECORDS.items() if record.promotes])
def test_every_pair_of_dtypes(clients, op):
    dtypes = dict.fromkeys([BOOL, *RECORDS[op].dtypes])
    for dtype, other in itertools.permutations(dtypes, 2):
        if op.startswith("bitwise") and np.result_type(dtype, other) == FLOAT64:
            continue
        with Case(op, 0, dtype, other_dtype=other) as case:
            case.check(case.call(clients["default"]))


@every_op
@pytest.mark.parametrize(("size", "count"), [(1500, 15), (20_000, 6), (300_000, 2)])
def test_sizes_past_a_block(clients, op, size, count):
    dtypes = RECORDS[op].dtypes
    rng = np.random.default_rng([SEED, size, zlib.crc32(op.encode())])
    if op in records_elementwise.RECORDS:  # They share their loops over blocks.
        count //= 2
    chosen = [
        FLOAT32 if FLOAT32 in dtypes else dtypes[0],
        *(dtypes[i] for i in rng.permutation(len(dtypes))),
    ][:count]
    for number, dtype in enumerate(chosen):
        with Case(op, number, dtype, size=size, flavour=["exact", "special"][number % 2]) as case:
            case.check_everywhere(clients)


@pytest.mark.parametrize("op", [op for op, record in RECORDS.items() if FLOAT64 in record.dtypes])
def test_bits_do_not_depend_on_threads(clients, op):
    cases = [(FLOAT32, 3000), (FLOAT64, 20_000), (FLOAT32, 150_000)]
    for dtype, size in cases[:: 2 if op in records_elementwise.RECORDS else 1]:
        with Case(op, 0, dtype, size=size, flavour="rough") as case:
            for many, one in [("default", "one thread"), ("fine", "fine, one thread")]:
                result = case.call(clients[many])
                case.check(result)
                assert bits(result) == bits(case.call(clients[one]))


@every_op
def test_resident_operands_give_resident_results_and_do_not_change(clients, op):
    client = clients["fine"]
    for number, dtype in enumerate(RECORDS[op].dtypes[::2]):
        with Case(op, number, dtype, size=[0, 0, 700][number % 3]) as case:
            resident = map_tensors(client.put, case.arguments)
            before = bits(download(resident))
            # The second call finds whatever the first one cached.
            for _ in range(2):
                case.check(download(case.call(client, resident)))
            assert bits(download(resident)) == before


def place(client, expected, free):
    """A tensor that `expected` can overwrite: one of the `free` operands, where one fits."""
    is_dense = isinstance(expected, np.ndarray)
    for position, x in enumerate(free):
        if (x.dtype, x.shape, x.layout == "dense") == (expected.dtype, expected.shape, is_dense):
            return free.pop(position)
    if is_dense:
        return client.put(np.ones_like(expected))
    return client.put(tensord.Sparse([], np.zeros(0, expected.dtype), expected.shape))


@every_op
def test_out_may_be_an_operand(clients, op):
    client = clients["fine"]
    for number, dtype in enumerate(RECORDS[op].dtypes[1::2]):
        with Case(op, number, dtype, size=[0, 700][number % 2]) as case:
            resident = map_tensors(client.put, case.arguments)
            others = tensors_in(resident)[:: 1 if number % 4 < 2 else -1]
            out = map_tensors(lambda x, free=others: place(client, x, free), case.expected)
            before = bits(download(others))
            written = case.call(client, resident, out=out)
            assert map_tensors(id, written) == map_tensors(id, out)
            assert {x.version for x in tensors_in(out)} == {2}
            case.check(download(out))
            assert bits(download(others)) == before


@every_op
def test_a_step_gives_the_bits_of_a_call(clients, op):
    client = clients["fine"]
    for number, dtype in enumerate(RECORDS[op].dtypes[::3]):
        with Case(op, number, dtype, size=[0, 700][number % 2], flavour="rough") as case:
            expected = bits(case.call(client))
            assert bits(client.compile(getattr(client, op))(**case.arguments)) == expected
            with client.pipeline():
                assert bits(download(case.call(client))) == expected


def as_dense(x):
    if isinstance(x, list):
        return [as_dense(item) for item in x]
    if isinstance(x, tensord.Sparse):
        x = x.to_scipy()
    return x.toarray() if scipy.sparse.issparse(x) else np.asarray(x)


@pytest.mark.parametrize("op", [op for op, record in RECORDS.items() if record.peer])
def test_agrees_with_pytorch_or_scipy(client, op):
    compared = 0
    for number in range(400):
        with Case(op, number, FLOAT64, size=[0, 0, 2000][number % 3], flavour="rough") as case:
            expected = case.record.peer(**case.arguments)
            if expected is not None:
                assert_same(as_dense(case.call(client)), as_dense(expected), sums=True, rough=True)
                compared += 1
        if compared == 12:
            return
    pytest.fail("too few of the cases suit the peer")
