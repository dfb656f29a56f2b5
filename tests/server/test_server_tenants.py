"""Tenants on one server: what they cannot do to each other, their quotas, and read-only tokens."""

import contextlib
import threading
import time

import grpc
import numpy as np
import pytest

import tensord
from tensord._schema import pb

MIB = 1 << 20
TOKENS = {name: f"the-token-of-{name}-0000" for name in ("search", "reader", "ads")}
HANDLE = "0123456789abcdef" * 2
Code = grpc.StatusCode


@pytest.fixture
def shared(start_server, token_file):
    lines = "search {search} memory=16MiB\nsearch {reader} read-only\nads {ads}".format(**TOKENS)
    return start_server("--token-file", token_file(lines))


@pytest.fixture
def connect(shared):
    with contextlib.ExitStack() as stack:
        yield lambda name: stack.enter_context(tensord.connect(shared.address, token=TOKENS[name]))


@pytest.fixture
def rpc(shared):
    """`rpc(name, method, **fields)` calls through plain grpcio, and gives the status code."""

    def call(name, method, **fields):
        service, _, short = method.partition("/")
        pool = pb.InfoRequest.DESCRIPTOR.file.pool
        described = pool.FindServiceByName(f"tensord.v1.{service}").methods_by_name[short]
        request = getattr(pb, described.input_type.name)(**fields).SerializeToString()
        metadata = [("authorization", f"Bearer {TOKENS[name]}")]
        responses = channel.stream_stream(f"/tensord.v1.{method}")(
            iter([request]), metadata=metadata
        )
        with contextlib.suppress(grpc.RpcError):
            list(responses)
        return responses.code()

    with grpc.insecure_channel(shared.address) as channel:
        yield call


def numbers(*values):
    return {"dense": {"values": values}}


def contents(client):
    return {tensor.handle: tensor.numpy().tolist() for tensor in client.list_tensors()}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


RESIDENT = {"resident": {"handle": HANDLE}}
OUT = {"handle": HANDLE}
READS = [
    ("TensorService/Get", {"handle": HANDLE}),
    ("TensorService/Describe", {"handle": HANDLE}),
    ("TensorService/Download", {"handle": HANDLE}),
    ("OpService/Flip", {"x": RESIDENT}),
]
OVERWRITES = [
    ("TensorService/Copy", {"handle": HANDLE}),
    ("TensorService/Download", {"handle": HANDLE, "release": True}),
    ("TensorService/Put", {"tensor": numbers(8, 9), "options": {"out": OUT}}),
    (
        "TensorService/Upload",
        {"header": {"dtype": "DTYPE_FLOAT64", "shape": [2], "options": {"out": OUT}}},
    ),
    ("OpService/Flip", {"x": numbers(8, 9), "options": {"out": [OUT]}}),
]
# These report a missing handle in their response.
RELEASES = [
    ("TensorService/Renew", {"handles": [HANDLE], "lease_seconds": 1e-6}),
    ("TensorService/Release", {"handles": [HANDLE]}),
    ("TensorService/Release", {"handle_prefixes": [HANDLE[:28]]}),
]


def store(rpc, name, *values):
    assert rpc(name, "TensorService/Put", tensor=numbers(*values), options=OUT) == Code.OK


def test_a_tenant_cannot_see_use_or_release_anothers_tensor(rpc, connect):
    store(rpc, "search", 1, 2)
    for method, fields in READS + OVERWRITES:
        assert rpc("ads", method, **fields) == Code.NOT_FOUND, method
    for method, fields in RELEASES:
        assert rpc("ads", method, **fields) == Code.OK
    search, ads = connect("search"), connect("ads")
    with pytest.raises(tensord.Error) as refused:
        ads.benchmark("flip", {"x": search.list_tensors()[0]})
    assert refused.value.code in (Code.NOT_FOUND, Code.INVALID_ARGUMENT)
    assert contents(ads) == {} and ads.info().resident_tensors == 0

    # Nor can it learn that the handle is in use.
    store(rpc, "ads", 3)
    assert contents(search) == {HANDLE: [1, 2]}
    assert contents(ads) == {HANDLE: [3]}


def test_a_read_only_token_computes_and_changes_nothing(rpc, connect):
    store(rpc, "search", 1, 2)
    for method, fields in READS:
        assert rpc("reader", method, **fields) == Code.OK, method
    stores = [
        ("TensorService/Put", {"tensor": numbers(1)}),
        ("OpService/Flip", {"x": RESIDENT, "options": {"keep": True}}),
        ("BenchmarkService/MakeOperands", {"op": "Flip"}),
    ]
    for method, fields in OVERWRITES + RELEASES + stores:
        assert rpc("reader", method, **fields) == Code.PERMISSION_DENIED, method
    spills = {"keep_if_large": True, "max_inline_bytes": 1}
    assert rpc("reader", "OpService/Flip", x=RESIDENT, options=spills) == Code.RESOURCE_EXHAUSTED

    reader = connect("reader")
    assert reader.info().tenant.read_only
    assert reader.flip(reader.list_tensors()[0], keep=False).tolist() == [2, 1]
    assert contents(connect("search")) == {HANDLE: [1, 2]}


def refusal(call, *arguments, **keywords):
    with pytest.raises(tensord.Error, match="quota of 16 MiB") as refused:
        call(*arguments, **keywords)
    return refused.value.reason


def test_a_quota_bounds_resident_tensors_and_calls_of_one_tenant(connect):
    search, ads = connect("search"), connect("ads")
    ten = np.ones(10 * MIB, np.uint8)
    assert refusal(search.put, np.ones(17 * MIB, np.uint8)) == "TOO_LARGE"
    assert refusal(search.bincount, [3 * MIB]) == "TOO_LARGE"
    kept = search.put(ten)
    assert refusal(search.put, ten) == "MEMORY_FULL"
    assert refusal(search.flip, kept) == "MEMORY_FULL"
    assert refusal(search.benchmark, "flip", {"x": kept}) == "MEMORY_FULL"
    assert (ads.flip(ads.put(np.ones(40 * MIB, np.uint8))).numpy() == 1).all()

    # No refusal has left anything counted.
    kept.release()
    assert search.info().tenant.resident_bytes == 0
    assert search.put(np.ones(15 * MIB, np.uint8)).shape == (15 * MIB,)


def test_tiny_tensors_meet_the_quota_too(start_server, token_file):
    server = start_server("--token-file", token_file(f"ads {TOKENS['ads']} memory=1MiB"))
    with tensord.connect(server.address, token=TOKENS["ads"]) as client:
        kept = []
        with pytest.raises(tensord.Error, match="quota"):
            kept.extend(client.put(np.zeros(0)) for _ in range(2000))
        assert len(kept) > 1000


def test_a_released_tensor_counts_while_a_benchmark_holds_it(shared, connect):
    search = connect("search")
    kept = search.put(np.ones(10 * MIB, np.uint8))
    request = pb.BenchmarkRequest(op="Histc", max_seconds=30, tolerance=0, skip_ceilings=True)
    request.request.Pack(pb.HistcRequest(x={"resident": {"handle": kept.handle}}))
    with grpc.insecure_channel(shared.address) as channel:
        running = channel.unary_unary("/tensord.v1.BenchmarkService/Benchmark").future(
            request.SerializeToString(), metadata=[("authorization", f"Bearer {TOKENS['search']}")]
        )
        wait_for(lambda: running.done() or search.info().devices[0].running_calls > 0)
        time.sleep(0.2)
        kept.release()
        assert not running.done()
        assert search.info().tenant.resident_bytes >= 10 * MIB
        running.cancel()
        wait_for(lambda: search.info().tenant.resident_bytes == 0)


def test_an_upload_under_way_counts(shared, connect):
    search = connect("search")
    finish = threading.Event()

    def upload():
        yield pb.UploadRequest(header={"dtype": "DTYPE_UINT8", "shape": [10 * MIB]})
        finish.wait()

    with grpc.insecure_channel(shared.address) as channel:
        send = channel.stream_unary(
            "/tensord.v1.TensorService/Upload", pb.UploadRequest.SerializeToString
        )
        stalled = send.future(upload(), metadata=[("authorization", f"Bearer {TOKENS['search']}")])
        try:
            wait_for(lambda: search.info().devices[0].memory_used_bytes >= 10 * MIB)
            assert refusal(search.put, np.ones(10 * MIB, np.uint8)) == "BUSY"
        finally:
            finish.set()
        assert stalled.code() == Code.INVALID_ARGUMENT
    assert search.put(np.ones(10 * MIB, np.uint8)).shape == (10 * MIB,)
