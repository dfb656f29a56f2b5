"""ProgramService as a client in any language sees it, and the memory that programs take."""

import hashlib

import grpc
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tensord
from tensord._catalog import OPS
from tensord._schema import pb

SERVICE = "/tensord.v1.ProgramService/"
X = {"x": {"dense": {"values": [1, 2, 3]}}}


def ref(name):
    return {"ref": name}


def handle(number):
    return f"{number:032x}"


def resident(number):
    return {"resident": {"handle": handle(number)}}


def step(op, results, **request):
    value = OPS[op].request(**request).SerializeToString()
    return {"op": OPS[op].rpc, "request": {"value": value}, "results": results}


def repeat(times, *steps, until=""):
    return {"repeat": {"times": times, "steps": steps, "until": until}}


DOUBLE = step("add", ["x"], a=ref("x"), b=ref("x"))


def rpc(client, name, **fields):
    return client._session.request(SERVICE + name, None, **fields)


def run(client, *steps, outputs=("x",), inputs=X, **fields):
    program = {"steps": steps, "outputs": outputs}
    return rpc(client, "Run", program=program, inputs=inputs, **fields).outputs


@pytest.fixture
def small(start_server):
    with tensord.connect(start_server("--memory-limit", "64MiB").address) as client:
        yield client


def test_names_may_be_set_again_and_results_come_in_the_encoding_of_the_inputs(client):
    outputs = run(
        client, step("negative", ["y"], x=ref("x")), repeat(3, DOUBLE), outputs=["x", "y", "x"]
    )
    assert [output.dense.values[:] for output in outputs] == [
        [8, 16, 24],
        [-1, -2, -3],
        [8, 16, 24],
    ]


def nested(depth):
    return DOUBLE if depth == 0 else repeat(1, nested(depth - 1))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([DOUBLE, {"op": "Nope"}], r"steps\[1\].*Nope"),
        ([step("exp", ["x"], x=ref("y"))], r'steps\[0\]: Exp: x: "y" is neither'),
        ([step("exp", ["x"])], r"steps\[0\]: Exp: x"),
        ([step("exp", ["x", "y"], x=ref("x"))], "2 names"),
        ([step("exp", [], x=ref("x"))], "0 names"),
        ([step("exp", ["x"], x=ref("x"), options={"keep": True})], "no options"),
        ([step("exp", ["x"], x=resident(1))], r"steps\[0\]: Exp: x.*handle"),
        ([{"op": "Exp", "request": {"value": b"\xff"}, "results": ["x"]}], r"steps\[0\]: Exp"),
        ([DOUBLE | {"request": {"type_url": "a/tensord.v1.FlipRequest"}}], "BinaryRequest"),
        (
            [DOUBLE, repeat(2, DOUBLE, step("mm", ["x"], a=ref("x"), b=ref("x")))],
            r"steps\[1\].repeat.steps\[1\]: Mm",
        ),
        ([repeat(0, DOUBLE)], "at least 1"),
        ([repeat(2)], "no steps"),
        ([repeat(2, DOUBLE, until="x")], "one bool"),
        ([repeat(2**62, repeat(2**62, DOUBLE))], "over the limit"),
        ([repeat(2**24 + 1, DOUBLE)], "over the limit"),
        ([nested(5)], "deep"),
        ([DOUBLE] * 16385, "16384"),
        ([{"values": ["x", "x"], "results": ["y"]}], "1 names"),
    ],
)
def test_a_bad_program_is_refused_with_its_step(client, steps, message):
    with pytest.raises(tensord.Error, match=message):
        run(client, *steps)


def test_a_ref_is_refused_outside_a_program(client):
    with pytest.raises(tensord.Error, match="only a step of Run"):
        client._session.request("/tensord.v1.OpService/Exp", None, x=ref("x"))


def test_the_limits_themselves_are_allowed(client):
    negate = step("negative", ["x"], x=ref("x"))
    assert run(client, *[negate] * 16384)[0].dense.values == [1, 2, 3]
    assert run(client, nested(4))[0].dense.values == [2, 4, 6]


def test_the_last_step_is_checked_before_the_first_runs(client):
    x = client.put(np.ones((2000, 2000)))
    hours = client.compile(
        lambda x: client.loop(10**6, lambda y: y @ y, x) @ np.ones(3), timeout=60
    )
    with pytest.raises(tensord.Error, match=r"steps\[2\]: Matmul"):
        hours(x)


def test_a_failure_on_the_data_names_its_step_and_changes_nothing(client):
    x = client.put([1.0, 2.0])
    f = client.compile(lambda x, i: client.gather(x + 1, 0, i + 1) * 2, out=x)
    with pytest.raises(tensord.Error, match=r"steps\[2\]: Gather"):
        f(x, np.array([0, 1]))
    assert (x.refresh().version, x.numpy().tolist()) == (1, [1, 2])


def test_a_deadline_stops_a_long_loop(client):
    with pytest.raises(tensord.Error) as caught:
        client.compile(lambda x: client.loop(2**22, lambda y: y @ y, x), timeout=0.2)(np.eye(8))
    assert caught.value.code == grpc.StatusCode.DEADLINE_EXCEEDED


def test_a_registered_program_goes_by_its_hash(client):
    program = pb.Program(steps=[DOUBLE], outputs=["x"])
    registered = rpc(client, "Register", program=program)
    program_id = hashlib.sha256(program.SerializeToString()).hexdigest()
    assert (registered.program_id, registered.inputs) == (program_id, ["x"])
    assert rpc(client, "Run", program_id=program_id, inputs=X).outputs[0].dense.values == [2, 4, 6]
    rpc(client, "Unregister", program_id=program_id)
    with pytest.raises(tensord.Error) as caught:
        rpc(client, "Run", program_id=program_id, inputs=X)
    assert (caught.value.code, caught.value.reason) == (
        grpc.StatusCode.NOT_FOUND,
        "UNKNOWN_PROGRAM",
    )


def test_each_tenant_has_its_own_bounded_registry(start_server, token_file):
    server = start_server("--token-file", token_file(f"a {'a' * 32}\nb {'b' * 32}"))
    with (
        tensord.connect(server.address, token="a" * 32) as a,
        tensord.connect(server.address, token="b" * 32) as b,
    ):
        ids = [rpc(a, "Register", program={"outputs": [f"x{n}"]}).program_id for n in range(1024)]
        with pytest.raises(tensord.Error) as caught:
            rpc(a, "Register", program={"outputs": ["x"]})
        assert caught.value.reason == "REGISTRY_FULL"
        with pytest.raises(tensord.Error, match="unknown program"):
            rpc(b, "Run", program_id=ids[0])
        rpc(b, "Register", program={"outputs": ["x"]})


def test_a_fused_chain_and_its_views_store_only_the_result(small):
    x = small.put(np.arange(3_000_000.0))  # With the result, three quarters of the memory.

    def chain(x):
        y = small.flip(x * 2) + x
        return small.sqrt(small.flip(y * y)) - x

    assert_array_equal(small.compile(chain)(x).numpy(0, 2), [2_999_999, 2_999_999])


def test_temporaries_are_freed_as_the_program_goes(small):
    x, index = small.put(np.zeros(2**20)), np.zeros(1, int)

    def steps(x):
        for _ in range(50):
            x = small.scatter_add(x, 0, index, 1)
        return x

    assert small.compile(lambda x: small.loop(3, steps, x))(x).numpy(0, 1) == [150]


def test_a_loop_that_sums_products_keeps_few_of_them(small):
    u, v = small.put(np.ones((512, 8))), small.put(np.ones((8, 512)))
    total = small.loop(100, lambda total: total + u @ v, np.zeros((512, 512)))
    assert_array_equal(total.numpy(), 800)


def test_the_check_does_not_trust_a_count_of_entries_that_it_has_only_bounded(client):
    ids, values = (tensord.Sparse([[0, 0], [0, 2]], v, [1, 3]) for v in ([1, 2], [1.0, 2.0]))
    f = client.compile(
        lambda i, v: client.to_dense(client.sparse_merge(client.sparse_maximum(i, i), v, 4))
    )
    assert f(ids, values).tolist() == [[0, 1, 2, 0]]


def test_the_outputs_of_registered_programs_count_against_the_memory(small):
    with pytest.raises(tensord.Error) as caught:
        for number in range(100):
            rpc(small, "Register", program={"outputs": ["x"] * (65536 - number)})
    assert caught.value.reason == "MEMORY_FULL"


def test_a_deadline_stops_steps_that_only_rename(start_server):
    with tensord.connect(start_server().address) as client:
        rename = {"values": ["x"] * 20_000, "results": ["y"] * 20_000}
        program = {"steps": [repeat(10**7, rename)], "outputs": ["y"]}
        with pytest.raises(tensord.Error) as caught:
            client._session.request(SERVICE + "Run", 0.3, program=program, inputs=X)
        assert caught.value.code == grpc.StatusCode.DEADLINE_EXCEEDED
        # The server now stops in time only if that call has ended.


def test_kept_outputs_that_share_memory_must_all_fit(small):
    x = small.put(np.zeros(2**20))
    with pytest.raises(tensord.Error) as caught:
        small.compile(lambda x: [x] * 100)(x)
    assert caught.value.code == grpc.StatusCode.RESOURCE_EXHAUSTED
    first, second = small.compile(lambda x: [x, x])(x)
    first += 1
    assert [tensor.numpy(0, 1)[0] for tensor in (x, first, second)] == [0, 1, 0]


def test_a_step_that_cannot_fit_is_named(small):
    f = small.compile(lambda x: small.ger(x + 1, x) @ x)
    with pytest.raises(tensord.Error, match=r"steps\[1\]: Ger") as caught:
        f(np.ones(4000))
    assert caught.value.code == grpc.StatusCode.RESOURCE_EXHAUSTED


def stream(client, *messages):
    with grpc.insecure_channel(client.address, [("grpc.enable_http_proxy", 0)]) as channel:
        call = channel.stream_stream(
            SERVICE + "Pipeline",
            pb.PipelineRequest.SerializeToString,
            pb.PipelineResponse.FromString,
        )
        return list(call(pb.PipelineRequest(**message) for message in messages))


def test_a_pipeline_answers_only_when_asked_and_leaves_only_what_is_kept(small):
    first = step("negative", [handle(1)], x=X["x"])
    later = [step("add", [handle(n + 1)], a=resident(n), b=resident(n)) for n in (1, 2)]
    (response,) = stream(
        small,
        {"steps": [first]},
        {"steps": later, "keep": [handle(2)]},
        {"fetch": [handle(3), handle(9)], "describe": [handle(1)], "options": {"encoding": 2}},
    )
    assert [value.dense.values[:] for value in response.values] == [[-4, -8, -12], []]
    assert response.descriptions[0].shape == [3]
    assert [tensor.handle for tensor in small.list_tensors()] == [handle(2)]


@pytest.mark.parametrize(
    "bad",
    [
        step("mm", [handle(2)], a=resident(1), b=resident(1)),
        step("exp", [handle(1)], x=resident(1)),
        step("exp", ["nonsense"], x=resident(1)),
        step("exp", [handle(2)], x=resident(7)),
        step("exp", [handle(2)], x=ref("x")),
        step("exp", [handle(2), handle(4)], x=resident(1)),
        step("exp", [], x=resident(1)),
        repeat(2, DOUBLE),
    ],
)
def test_a_bad_step_is_reported_once_and_the_stream_goes_on(small, bad):
    good = [step("negative", [handle(n)], x=X["x"]) for n in (1, 3, 5)]
    asked = {"describe": [handle(n) for n in (1, 3, 5)]}
    failed, later = stream(
        small,
        {"steps": [good[0], bad, good[1]]},
        {"steps": good[2:], **asked},
        {"steps": good[2:], **asked},
    )
    assert failed.failure.step == 1 and failed.failure.reason
    assert [bool(found.handle) for found in failed.descriptions] == [True, False, False]
    assert [bool(found.handle) for found in later.descriptions] == [True, False, True]
    assert not later.HasField("failure")
    with pytest.raises(grpc.RpcError, match="step 0"):
        stream(small, {"steps": [step("exp", [handle(2)], x=resident(7))]})


def test_a_result_that_fuses_away_still_needs_a_free_handle(small):
    taken = small.put([1]).detach()
    steps = [
        step("negative", [taken], x=X["x"]),
        step("negative", [handle(2)], x={"resident": {"handle": taken}}),
    ]
    (response,) = stream(small, {"steps": steps, "release": [taken], "sync": True})
    assert response.failure.reason == "HANDLE_IN_USE"
