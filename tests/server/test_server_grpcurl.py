"""The server as grpcurl sees it, with nothing but reflection to go on."""

import json
import re
import subprocess
from pathlib import Path

import grpc
import pytest

PROTOS = Path(__file__).resolve().parents[2] / "proto/tensord/v1"
SERVICES = [
    "grpc.health.v1.Health",
    "grpc.reflection.v1.ServerReflection",
    "grpc.reflection.v1alpha.ServerReflection",
    "tensord.v1.AdminService",
    "tensord.v1.BenchmarkService",
    "tensord.v1.OpService",
    "tensord.v1.ProgramService",
    "tensord.v1.TensorService",
]


def read_examples():
    """Maps each RPC to the request in its comment, or to None."""
    examples = {}
    for path in sorted(PROTOS.glob("*_service.proto")):
        text = path.read_text()
        service = re.search(r"^service (\w+)", text, re.M)[1]
        for comment, name in re.findall(r"((?: *//.*\n)+) *rpc (\w+)", text):
            example = comment.partition("Example:")[2].replace("//", "")
            examples[f"tensord.v1.{service}/{name}"] = example or None
    return examples


EXAMPLES = read_examples()


def grpcurl(server, *words, data=None, fails=False):
    command = ["grpcurl", "-plaintext", *(["-d", data] if data else []), server.address, *words]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (run.returncode != 0) == fails, run.stderr
    return run.stderr if fails else run.stdout


def test_lists_every_service(server):
    assert grpcurl(server, "list").split() == SERVICES


def test_describes_with_comments(server):
    assert "// Reverses `x`" in grpcurl(server, "describe", "tensord.v1.OpService.Flip")
    assert "// Raw little-endian elements" in grpcurl(server, "describe", "tensord.v1.Dense")
    assert "not found" in grpcurl(server, "describe", "tensord.v1.Dense.nope", fails=True)


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_answers_each_question_of_reflection(server, version):
    def ask(**question):
        method = f"grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
        return json.loads(grpcurl(server, method, data=json.dumps(question)))

    listed = ask(list_services="")["listServicesResponse"]["service"]
    assert sorted(service["name"] for service in listed) == SERVICES
    files = ask(file_by_filename="tensord/v1/call.proto")["fileDescriptorResponse"]
    assert len(files["fileDescriptorProto"]) == 2  # It imports tensor.proto.
    extensions = ask(all_extension_numbers_of_type="tensord.v1.Dense")
    assert extensions["allExtensionNumbersResponse"] == {"baseTypeName": "tensord.v1.Dense"}
    missing = ask(file_by_filename="nope.proto")["errorResponse"]
    assert missing["errorCode"] == grpc.StatusCode.NOT_FOUND.value[0]


def test_health(server):
    check = "grpc.health.v1.Health/Check"
    for request in ("{}", '{"service":"tensord.v1.OpService"}'):
        assert json.loads(grpcurl(server, check, data=request)) == {"status": "SERVING"}
    assert "NotFound" in grpcurl(server, check, data='{"service":"nope"}', fails=True)
    with grpc.insecure_channel(server.address) as channel:
        watch = channel.unary_stream("/grpc.health.v1.Health/Watch")(b"\n\x04nope")
        assert next(watch) == b"\x08\x03"  # status: SERVICE_UNKNOWN
        assert not watch.done()


def test_a_first_call(server):
    request = '{"x":{"dense":{"shape":[3],"values":[1,2,3]}}}'
    result = json.loads(grpcurl(server, "tensord.v1.OpService/Flip", data=request))
    assert result["outputs"] == [
        {"dense": {"dtype": "DTYPE_FLOAT64", "shape": ["3"], "values": [3, 2, 1]}}
    ]


def test_an_error_shows_its_reason(server):
    request = '{"x":{"dense":{"values":[35184372088832]}}}'
    error = grpcurl(server, "tensord.v1.OpService/Bincount", data=request, fails=True)
    assert "Code: ResourceExhausted" in error
    assert '"reason": "TOO_LARGE"' in error


@pytest.fixture(scope="module")
def example_server(start_session_server):
    """Its own server, since some examples leave tensors behind."""
    return start_session_server()


@pytest.mark.parametrize(
    "method", [method for method, example in EXAMPLES.items() if example or "OpService" in method]
)
def test_the_example_in_the_schema_runs(example_server, method):
    assert EXAMPLES[method], "every op needs an example"
    response = json.loads(grpcurl(example_server, method, data=EXAMPLES[method]))
    assert "OpService" not in method or response["outputs"]
