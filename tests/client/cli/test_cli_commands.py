"""Commands, flags, help and printed output."""

import json
import os
import re
import shlex
import socket
import subprocess

import numpy as np
import pytest

SPARSE = '{"shape":[2,3],"indices":[[0,1],[1,2]],"values":[4,-1]}'


def test_the_first_call(ctl):
    assert ctl("call", "bincount", "--x", "[1,3,3]", "--minlength", 5) == "int64 [5]\n[0 1 0 2 0]\n"


@pytest.mark.parametrize(
    ("words", "values"),
    [
        ("flip --x [[1,2],[3,4]] --axes -1", [2, 1, 4, 3]),
        ("flip --x [[1,2],[3,4]] --axes [-1]", [2, 1, 4, 3]),
        ("flip --x=[[1,2],[3,4]] --axes=-2,1", [4, 3, 2, 1]),
        ("flip --x [[1,2],[3,4]] --axes []", [1, 2, 3, 4]),
        ("--device cpu --priority high Flip --x [1,2]", [2, 1]),
        ("ScatterAdd --x [1,1] --axis -1 --index [1,1] --src -3", [1, -5]),
        ("scatter-add --x [1.,1] --axis 0 --index [0] --src -Infinity", ["-Infinity", 1]),
        ("histc --x [-1,0,0.5] --bins 2 --min -1.5 --max 1e0", [1, 2]),
        ("addr --x [1] --a [1,2] --b [3] --alpha -.5 --beta 0", [-1.5, -3]),
        ("dynamic_stitch --indices [1] --indices [0,2] --data [6] --data [5,7]", [5, 6, 7]),
    ],
)
def test_flags(ctl, words, values):
    assert ctl.call(*words.split())["values"] == values


@pytest.mark.parametrize(
    ("flag", "shape"),
    [
        ("", [2]),
        ("--keep-dims", [2, 1]),
        ("--keep_dims true", [2, 1]),
        ("--keep-dims=false", [2]),
    ],
)
def test_bool_flags(ctl, flag, shape):
    assert (
        ctl.call("sparse_reduce_sum", *flag.split(), "--x", SPARSE, "--axes", 1)["shape"] == shape
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "name a command"),
        ("flip", "put `call` before"),
        ("call", "OP is required"),
        ("call flp", "did you mean flip?"),
        ("call flip", "--x is required"),
        ("call flip --y [1]", '"--y"'),
        ("call flip --x [1] [2]", '"[2]"'),
        ("call flip --x [1] --x [2]", "--x"),
        ("call flip --x [1] --axes 0.5", "--axes"),
        ("call flip --x [1] --axes 99999999999999999999", "64-bit"),
        ("call flip --x [1] --timeout -1", "positive"),
        ("call flip --x [1] --priority now", "--priority"),
        ("call flip --x [1] --if-version 1", "each --out"),
        ("call flip --x [1] --lease 5", "--keep"),
        ("call flip --x missing.npy", 'no file "missing.npy"'),
        ("rm", "HANDLE"),
    ],
)
def test_bad_usage(offline, words, cause):
    assert cause in offline.error(*words.split())


def test_server_errors_show_their_code(ctl):
    assert "INVALID_ARGUMENT: Mm:" in ctl.error("call", "mm", "--a", "[[1,2]]", "--b", "[[1,2]]")
    assert "NOT_FOUND" in ctl.error("get", "0" * 32)
    assert "RESOURCE_EXHAUSTED" in ctl.error("call", "bincount", "--x", f"[{2**45}]")


def test_unreachable_and_silent_servers(offline):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{port.getsockname()[1]}"
        assert f"cannot reach tensord at {address}" in offline.error("ls", "--address", address)
        port.listen()
        assert "no answer" in offline.error("ls", "--address", address, "--timeout", 0.2)


def test_address_goes_anywhere(offline, cli_server):
    flag = ["--address", cli_server.address]
    call = ["call", "flip", "--x", "[1]"]
    for position in (0, 1, 2, 4):
        assert offline(*call[:position], *flag, *call[position:]) == "int64 [1]\n[1]\n"


def test_every_op_has_help_whose_example_runs(ctl, offline):
    names = [line.split()[0] for line in ctl("ops").splitlines()[1:]]
    assert names == offline("call", "--help").split("Ops:")[1].split()
    assert len(names) == len(ctl.json("ops")["ops"])
    for name in names:
        example = shlex.split(offline("call", name, "--help").split("Example:")[1])
        assert example[:3] == ["tensorctl", "call", name]
        assert ctl.json(*example[1:])["outputs"]
    assert "Default: 100." in offline("call", "histc", "-h")


def test_info(ctl):
    info = ctl.json("info")
    assert info["devices"][0]["name"] == "cpu"
    assert re.search(rf"^version +{info['version']}$", ctl("info"), re.MULTILINE)
    (unusable,) = info["unusable_devices"]
    assert f"not used: {unusable['reason']}" in ctl("info")


def test_put_copies_a_handle(ctl):
    x = ctl("put", "[1,2]").strip()
    copy = ctl("put", x, "--device", "cpu").strip()
    ctl("rm", x)
    assert ctl.call("flip", "--x", copy, "--allow-tf32")["values"] == [2, 1]


def test_handles_outlive_the_process(ctl):
    x = ctl("put", "float32:[1,2]", "--lease", 600).strip()
    flipped = ctl("call", "flip", "--x", x, "--keep").strip()
    assert ctl.call("flip", "--x", flipped)["values"] == [1, 2]
    assert ctl.handles() == {x, flipped}
    assert re.search(rf"{x} +float32 \[2\] +8 B +1 +cpu +10m", ctl("ls"))
    assert ctl("get", flipped) == "float32 [2]\n[2 1]\n"
    assert "f" * 32 in ctl.error("rm", x, "f" * 32, flipped)
    assert not ctl.handles()


def test_out_and_if_version(ctl):
    x = "1" * 32
    assert ctl("put", "[1,2]", "--handle", x) == x + "\n"
    add = ["broadcast_add", "--x", x, "--y", 10, "--out", x, "--if-version", 1]
    assert ctl.call(*add)["version"] == 2
    assert "ABORTED" in ctl.error("call", *add)
    assert ctl.echo(x)["values"] == [11, 12]
    ctl("put", "[5,6]", "--out", x)
    assert ctl.echo(x)["values"] == [5, 6]


def test_a_handle_that_cannot_be_printed_is_released(ctl):
    with open("/dev/full", "w") as full:
        assert "cannot write" in ctl.error("put", "[1]", stdout=full)
    assert not ctl.handles()


def test_a_closed_pipe_is_quiet(ctl):
    reader, writer = os.pipe()
    os.close(reader)
    done = ctl.run("ops", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize("shape", [(), (7,), (3, 4), (2, 2, 3), (2000,), (40, 50), (11, 12, 13)])
def test_integers_print_as_in_numpy(ctl, shape):
    x = np.arange(np.prod(shape, dtype=int)).reshape(shape) - 3
    np.save("x.npy", x)
    assert ctl("call", "flip", "--x", "x.npy").split("\n", 1)[1] == f"{np.flip(x)}\n"


def test_other_displays(ctl):
    def show(operand):
        return ctl("get", ctl("put", operand).strip())

    assert show("float32:[0.1,NaN,-Infinity,1e20]") == "float32 [4]\n[  0.1   nan  -inf 1e+20]\n"
    assert show("bfloat16:[0.1,100]") == "bfloat16 [2]\n[0.1 100]\n"
    assert show("[1-2j]") == "complex128 [1]\n[1-2j]\n"
    assert show("[[],[]]") == "int64 [2,0]\n[]\n"
    assert show(SPARSE) == "coo int64 [2,3], 2 entries\n(0, 1)  4\n(1, 2)  -1\n"
    assert "output 1: int64 [1,1]" in ctl(
        "call", "meshgrid", "--tensors", "[1]", "--tensors", "[2]"
    )
    np.save("deep.npy", np.zeros((2,) * 20, np.int8))
    assert len(show("deep.npy")) < 20_000


def through_grpcurl(ctl, *words):
    command = ctl("call", *words, "--print-request")
    done = subprocess.run(["sh"], input=command, capture_output=True, text=True)
    return json.loads(done.stdout)["outputs"] if done.returncode == 0 else done.stderr


def test_printed_requests_run_in_grpcurl(ctl):
    (exact,) = through_grpcurl(ctl, "flip", "--x", f"[{2**63 - 1},-1]")
    assert list(exact["dense"].values())[-1] == ["-1", str(2**63 - 1)]
    (special,) = through_grpcurl(ctl, "flip", "--x", "float16:[NaN,0.5]", "--axes", "[]")
    assert special["dense"] == {"dtype": "DTYPE_FLOAT16", "shape": ["2"], "values": ["NaN", 0.5]}
    (kept,) = through_grpcurl(ctl, "to_dense", "--x", SPARSE, "--keep", "--timeout", 100)
    assert ctl.echo(kept["resident"]["handle"])["values"] == [0, 4, 0, 0, 0, -1]
    assert "a$HOME" in through_grpcurl(ctl, "flip", "--x", "[1]", "--device", "'a$HOME")


@pytest.mark.parametrize("size", [30_000, 300_000])
def test_long_printed_requests_run_in_grpcurl(ctl, size):
    np.save("x.npy", np.random.default_rng(1).random(size))
    (kept,) = through_grpcurl(ctl, "flip", "--x", "x.npy", "--keep")
    ctl("get", kept["resident"]["handle"], "-o", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), np.load("x.npy")[::-1])


def test_unix_sockets(make_ctl, start_server, tmp_path_factory):
    ctl = make_ctl(start_server("--listen", f"unix:{tmp_path_factory.mktemp('s')}/s").address)
    assert ctl.call("flip", "--x", "[1,2]")["values"] == [2, 1]
    assert through_grpcurl(ctl, "flip", "--x", "[1.5,2]")[0]["dense"]["values"] == [2, 1.5]
