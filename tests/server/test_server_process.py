"""The tensord process: flags, addresses, signals and memory."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import grpc
import numpy as np
import pytest

import tensord
from tensord._schema import pb

BINARY = Path(__file__).resolve().parents[2] / "build/bin/tensord"
MIB = 1 << 20


def refusal(*flags):
    """What a server that must not start says."""
    run = subprocess.run([BINARY, *flags], capture_output=True, text=True, timeout=120)
    assert run.returncode in (1, 2)
    assert run.stdout == ""
    return run.stderr


def flips(address):
    with tensord.connect(address) as client:
        return client.flip(np.array([1, 2])).tolist() == [2, 1]


def call(server, method, request):
    with grpc.insecure_channel(
        server.address, [("grpc.max_receive_message_length", -1)]
    ) as channel:
        return channel.unary_unary(f"/tensord.v1.{method}")(request.SerializeToString())


def info(server):
    return pb.InfoResponse.FromString(call(server, "AdminService/Info", pb.InfoRequest()))


def memory(server, field):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * 1024


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


def test_flags_reach_the_server(start_server):
    server = start_server("--threads", 3, "--grain", 1, "--memory-limit", "512MiB", "--lease", 1.5)
    described = info(server)
    assert described.devices[0].threads == 3
    assert described.devices[0].memory_limit_bytes == 512 * MIB
    assert described.default_lease_seconds == 1.5
    assert flips(server.address)


def test_defaults_follow_the_affinity_and_the_machine(start_server):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        server = start_server()
    finally:
        os.sched_setaffinity(0, allowed)
    device = info(server).devices[0]
    assert device.threads == 1
    assert 0 < device.memory_limit_bytes < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("--threads", "0", "--threads"),
        ("--grain", "-1", "--grain"),
        ("--memory-limit", "lots", "--memory-limit"),
        ("--memory-limit", "512", "--memory-limit"),
        ("--memory-limit", "-1GiB", "--memory-limit"),
        ("--spin", "-1", "--spin"),
        ("--lease", "0", "--lease"),
        ("--lease", "nan", "--lease"),
        ("--listen", "50051", "HOST:PORT"),
        ("--listen", "localhost:65536", "HOST:PORT"),
        ("--listen", "unix:", "path"),
        ("--listen", "unix:/" + "x" * 200, "path"),
        ("--grace", "nan", "--grace"),
        ("--tls-name", "host:50051", "without a port"),
        ("--tls-name", "a,URI:b", "--tls-name"),
        ("--tls-cert", "own.pem", "--tls-key"),
    ],
)
def test_a_bad_flag_is_named(flag, value, words):
    assert words in refusal("--listen", "127.0.0.1:0", f"{flag}={value}")


def test_every_flag_is_a_variable(start_server, monkeypatch, tmp_path_factory, data_dir):
    usage = subprocess.run([BINARY, "--help"], capture_output=True, text=True).stdout
    flags = set(re.findall(r"^ +--([a-z-]+)", usage, re.MULTILINE)) - {"help", "version"}
    # A value that no flag takes shows that each variable is read.
    for flag in flags - {"data-dir", "plugin"}:
        with monkeypatch.context() as patch:
            patch.setenv(f"TENSORD_{flag.upper().replace('-', '_')}", "?")
            assert refusal(*["--listen=127.0.0.1:0"] * (flag != "listen")), flag

    monkeypatch.setenv("TENSORD_THREADS", "3")
    monkeypatch.setenv("TENSORD_MEMORY_LIMIT", "64MiB")
    monkeypatch.setenv("TENSORD_REQUIRE_DEVICE", "false")
    monkeypatch.setenv("TENSORD_PORT", "tcp://192.0.2.1:50051")  # Kubernetes sets such names.
    device = info(start_server("--threads", 5)).devices[0]
    assert (device.threads, device.memory_limit_bytes) == (5, 64 * MIB)
    monkeypatch.setenv("TENSORD_LISTEN", "127.0.0.1:0, 50051")
    assert "cannot listen on 50051" in refusal()
    monkeypatch.setenv("TENSORD_THREADS", "many")
    assert "$TENSORD_THREADS" in refusal()


def test_an_empty_path_does_not_turn_the_tokens_off(monkeypatch):
    assert "--token-file" in refusal("--listen", "127.0.0.1:0", "--token-file", "")
    monkeypatch.setenv("TENSORD_TOKEN_FILE", "")
    assert "$TENSORD_TOKEN_FILE" in refusal("--listen", "127.0.0.1:0")


def test_tells_systemd_when_it_is_ready(start_server, monkeypatch, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("unix") / "s")
    monkeypatch.setenv("NOTIFY_SOCKET", path)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path)
        start_server()
        assert systemd.recv(100) == b"READY=1"


def test_a_port_in_use_is_one_clear_line(server):
    port = server.address.rpartition(":")[2]
    for address in (server.address, f"localhost:{port}"):
        [line] = refusal("--listen", address).splitlines()
        assert f"cannot listen on {address}: the address is already in use" in line
    assert flips(server.address)


def test_localhost_is_not_half_bound():
    try:
        other = socket.create_server(("::1", 0), family=socket.AF_INET6)
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with other:
        assert "already in use" in refusal("--listen", f"localhost:{other.getsockname()[1]}")


def test_serves_every_listener(start_server, tmp_path_factory):
    path = tmp_path_factory.mktemp("unix") / "s"
    server = start_server("--listen", "localhost:0", "--listen", f"unix:{path}")
    assert flips(server.address.replace("127.0.0.1", "localhost"))
    assert flips(f"unix:{path}")
    server.stop()
    assert not path.exists()


def test_takes_over_only_a_dead_unix_socket(start_server, tmp_path_factory):
    path = tmp_path_factory.mktemp("unix") / "s"
    first = start_server("--listen", f"unix:{path}")
    assert "already in use" in refusal("--listen", f"unix:{path}")
    assert flips(first.address)
    first.process.kill()
    first.process.wait()
    assert flips(start_server("--listen", f"unix:{path}").address)

    notes = path.with_name("notes")
    notes.write_text("keep")
    assert "not a socket" in refusal("--listen", f"unix:{notes}")
    assert notes.read_text() == "keep"
    assert "No such file" in refusal("--listen", f"unix:{path.parent}/missing/s")


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_quietly_despite_an_open_stream(start_server, capfd, stop):
    server = start_server()
    capfd.readouterr()
    with grpc.insecure_channel(server.address) as channel:
        watch = channel.unary_stream("/grpc.health.v1.Health/Watch")(b"")
        assert next(watch) == b"\x08\x01"  # status: SERVING
        server.process.send_signal(stop)
        assert next(watch) == b"\x08\x02"  # NOT_SERVING
        assert server.process.wait(120) == 0
    assert capfd.readouterr().err == ""
    assert flips(start_server("--listen", server.address).address)


def test_sigterm_drains_running_calls_and_refuses_new_ones(start_server):
    server = start_server("--grace", 120)
    kept = pb.Resident.FromString(
        call(server, "TensorService/Put", pb.PutRequest(tensor={"dense": {"values": [7]}}))
    )
    finish = threading.Event()

    def upload():
        yield pb.UploadRequest(header=pb.UploadHeader(dtype="DTYPE_UINT8", shape=[MIB]))
        finish.wait()
        yield pb.UploadRequest(data=bytes(MIB))

    with grpc.insecure_channel(server.address) as channel:
        send = channel.stream_unary(
            "/tensord.v1.TensorService/Upload", pb.UploadRequest.SerializeToString
        )
        running = send.future(upload())
        try:
            assert eventually(lambda: info(server).devices[0].memory_used_bytes >= MIB)
            server.process.terminate()
            check = channel.unary_unary("/grpc.health.v1.Health/Check")
            assert eventually(lambda: check(b"") == b"\x08\x02")
            with pytest.raises(grpc.RpcError, match="the server is stopping"):
                info(server)
            fetched = call(server, "TensorService/Get", pb.GetRequest(handle=kept.handle))
            assert pb.Tensor.FromString(fetched).dense.data == np.float64(7).tobytes()
        finally:
            finish.set()
        assert pb.Resident.FromString(running.result()).size_bytes == MIB
    assert server.process.wait(60) == 0


def test_blas_starts_no_threads(start_server):
    server = start_server("--threads", 1)
    with tensord.connect(server.address) as client:
        assert (client.mm(np.ones((500, 500)), np.ones((500, 500))) == 500).all()

    def threads_named(name):
        count = 0
        for path in Path(f"/proc/{server.pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # It has just ended.
                count += (path / "comm").read_text().strip() == name
        return count

    # A thread carries the name of the one that started it, until it takes its own.
    assert eventually(lambda: threads_named("tensord") == 1)
    assert eventually(lambda: threads_named("tensord-runner") <= 3)


@pytest.mark.parametrize("encoding", ["raw", "lists"])
@pytest.mark.parametrize("op", ["Flip", "Histc"])
def test_a_large_inline_call_takes_twice_its_tensors(start_server, op, encoding):
    server = start_server("--threads", 2)
    values = np.arange(40 * MIB // 8, dtype=np.float64)
    request = getattr(pb, f"{op}Request")()
    request.options.max_inline_bytes = 64 * MIB
    request.x.dense.values.append(1)
    call(server, f"OpService/{op}", request)
    request.x.dense.Clear()
    if encoding == "raw":
        request.x.dense.MergeFrom(
            pb.Dense(dtype="DTYPE_FLOAT64", shape=values.shape, data=values.tobytes())
        )
    else:
        request.x.dense.values.extend(values.tolist())
    before = memory(server, "VmRSS")
    tensors = values.nbytes + len(call(server, f"OpService/{op}", request))
    # Threads, code pages and whole huge pages add a little, whatever the size.
    assert memory(server, "VmHWM") - before <= 2 * tensors + 12 * MIB


@pytest.mark.slow
def test_returns_its_memory_when_idle(start_server):
    server = start_server()
    request = pb.PutRequest()
    request.tensor.dense.MergeFrom(
        pb.Dense(dtype="DTYPE_INT8", shape=[60 * MIB], data=bytes(60 * MIB))
    )
    request.options.lease_seconds = 1
    call(server, "TensorService/Put", request)
    assert memory(server, "VmHWM") > 120 * MIB
    assert eventually(lambda: memory(server, "VmRSS") < 60e6)


@pytest.mark.slow
def test_streams_past_2_gib_and_2_to_the_31_elements(start_server):
    server = start_server("--memory-limit", "3GiB")
    chunks = 2050

    def chunk(i):
        return i.to_bytes(4, "little") * (MIB // 4)

    def upload():
        yield pb.UploadRequest(header=pb.UploadHeader(dtype="DTYPE_UINT8", shape=[chunks * MIB]))
        yield from (pb.UploadRequest(data=chunk(i)) for i in range(chunks))

    service = "/tensord.v1.TensorService"
    with grpc.insecure_channel(server.address) as channel:
        stored = channel.stream_unary(
            f"{service}/Upload", pb.UploadRequest.SerializeToString, pb.Resident.FromString
        )(upload())
        download = channel.unary_stream(
            f"{service}/Download",
            pb.DownloadRequest.SerializeToString,
            pb.DownloadResponse.FromString,
        )
        whole = download(pb.DownloadRequest(handle=stored.handle))
        assert sum(part.data == chunk(i) for i, part in enumerate(whole)) == chunks
        [tail] = download(pb.DownloadRequest(handle=stored.handle, offset=2049 * MIB, length=4))
        assert tail.data == chunk(2049)[:4]
    assert memory(server, "VmHWM") < (chunks + 200) * MIB
