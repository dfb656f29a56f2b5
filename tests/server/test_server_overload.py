"""Floods of large messages against a real server with little memory."""

import concurrent.futures
import contextlib
import re
import socket
import struct
import time
import zlib
from collections import Counter
from pathlib import Path

import grpc
import numpy as np
import pytest

from tensord._schema import pb

MIB = 1 << 20
LIMIT = 64 * MIB
# What docs/server.md allows beside a limit this small.
ALLOWANCE = 512 * MIB
PATIENCE = 120
FLIP = "/tensord.v1.OpService/Flip"
HEALTH = "/grpc.health.v1.Health/Check"
SERVING = b"\x08\x01"


@pytest.fixture
def small(start_server):
    return start_server("--memory-limit", LIMIT)


def peak(server):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024


def connect(server):
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1)]
    return grpc.insecure_channel(server.address, options)


def flip_request(data):
    request = pb.FlipRequest(options=pb.CallOptions(max_inline_bytes=1 << 30))
    request.x.dense.MergeFrom(pb.Dense(dtype="DTYPE_UINT8", shape=[len(data)], data=data))
    return request.SerializeToString()


def flipped(response):
    return pb.OpResult.FromString(response).outputs[0].dense.data


def despite_shedding(channel, method, request):
    """A server that is short of memory may shed a call before it knows that the call is small."""
    call = channel.unary_unary(method)
    for _ in range(4):
        try:
            return call(request, timeout=PATIENCE)
        except grpc.RpcError as error:
            if "no room for more messages" not in error.details():
                raise
        time.sleep(0.2)
    return call(request, timeout=PATIENCE)


def check_service(server):
    """A newcomer's health check and small call."""
    with connect(server) as channel:
        assert despite_shedding(channel, HEALTH, b"") == SERVING
        assert flipped(despite_shedding(channel, FLIP, flip_request(b"ab"))) == b"ba"


def check_at_rest(server):
    deadline = time.monotonic() + PATIENCE
    with connect(server) as channel:
        while True:
            info = channel.unary_unary("/tensord.v1.AdminService/Info")(b"", timeout=PATIENCE)
            cpu = pb.InfoResponse.FromString(info).devices[0]
            if (cpu.memory_used_bytes, cpu.running_calls, cpu.waiting_calls) == (0, 0, 0):
                break
            assert time.monotonic() < deadline, cpu
            time.sleep(0.05)
    assert peak(server) <= LIMIT + ALLOWANCE


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


class Sender:
    """One call over bare HTTP/2. Unlike grpcio it shares one payload among hundreds of calls, and
    can stop in the middle of a message. It keeps to the server's flow-control windows."""

    DATA, HEADERS, RESET, SETTINGS, WINDOW_UPDATE = 0, 1, 3, 4, 8

    def __init__(self, address, path, encoding="identity"):
        host, port = address.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), timeout=PATIENCE)
        self.input = self.socket.makefile("rb")
        self.windows = [65535, 65535]  # of the connection and of the stream
        self.largest_frame = 16384
        self.answer = None
        fields = {
            ":method": "POST",
            ":scheme": "http",
            ":path": path,
            ":authority": "localhost",
            "te": "trailers",
            "content-type": "application/grpc",
            "grpc-encoding": encoding,
        }
        block = b"".join(
            b"\0" + b"".join(bytes([len(text)]) + text.encode() for text in field)
            for field in fields.items()
        )
        preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(self.SETTINGS, 0, 0)
        self.socket.sendall(preface + frame(self.HEADERS, 4, 1, block))

    def close(self):
        self.input.close()
        self.socket.close()

    def receive(self):
        head = self.input.read(9)
        kind, flags, stream = struct.unpack(">BBI", head[3:])
        payload = self.input.read(int.from_bytes(head[:3], "big"))
        if kind == self.WINDOW_UPDATE:
            self.windows[stream] += int.from_bytes(payload, "big")
        elif kind == self.SETTINGS and not flags:
            settings = dict(struct.iter_unpack(">HI", payload))
            self.windows[1] += settings.get(4, 65535) - 65535
            self.largest_frame = settings.get(5, self.largest_frame)
            self.socket.sendall(frame(self.SETTINGS, 1, 0))
        elif kind in (self.HEADERS, self.RESET):
            self.answer = payload

    def send(self, data):
        data = memoryview(data)
        while data and self.answer is None:
            size = min(len(data), self.largest_frame, *self.windows)
            if size <= 0:
                self.receive()
                continue
            self.socket.sendall(size.to_bytes(3, "big") + struct.pack(">BBI", self.DATA, 0, 1))
            self.socket.sendall(data[:size])
            self.windows = [window - size for window in self.windows]
            data = data[size:]

    def outcome(self):
        while self.answer is None:
            self.receive()
        words = re.search(rb"busy|never fit|not a valid|larger than max|split the", self.answer)
        return words[0].decode() if words else self.answer


def prefix(length, compressed=False):
    return struct.pack(">BI", compressed, length)


def flood(server, count, path, parts, encoding="identity", stall=False):
    """Counts the outcomes of `count` connections, while checking that others are served."""
    with contextlib.ExitStack() as stack:

        def call():
            sender = Sender(server.address, path, encoding)
            stack.callback(sender.close)
            for part in parts:
                sender.send(part)
            return "stalled" if stall else sender.outcome()

        with concurrent.futures.ThreadPoolExecutor(count) as pool:
            calls = [pool.submit(call) for _ in range(count)]
            while concurrent.futures.wait(calls, timeout=0.2).not_done:
                check_service(server)
        check_service(server)
        if stall:
            data = bytes(8 * MIB) + b"a"
            with connect(server) as channel:
                response = despite_shedding(channel, FLIP, flip_request(data))
            assert flipped(response) == data[::-1]
    check_at_rest(server)
    return Counter(call.result() for call in calls)


@pytest.mark.parametrize("connections", [1, 16])
def test_a_burst_of_calls_that_each_fit_alone_succeeds(small, connections):
    data = np.random.default_rng(0).bytes(24 * MIB)
    request = flip_request(data)
    with contextlib.ExitStack() as stack:
        channels = [stack.enter_context(connect(small)) for _ in range(connections)]
        calls = [
            channels[i % connections].unary_unary(FLIP).future(request, timeout=PATIENCE)
            for i in range(16)
        ]
        check_service(small)
        assert all(flipped(call.result()) == data[::-1] for call in calls)
    check_at_rest(small)


@pytest.mark.parametrize("path", [FLIP, HEALTH, "/tensord.v1.TensorService/Upload"])
def test_hundreds_of_connections_send_the_largest_request(small, path):
    request = flip_request(bytes(63 * MIB)) if path == FLIP else b"\xff" * (63 * MIB)
    outcomes = flood(small, 200, path, [prefix(len(request)), request])
    assert set(outcomes) <= {"busy", "never fit", "not a valid"}


def test_requests_that_inflate_a_thousandfold(small):
    request = zlib.compress(flip_request(bytes(63 * MIB)), wbits=31)
    outcomes = flood(small, 12, FLIP, [prefix(len(request), True), request], "gzip")
    assert set(outcomes) == {"never fit"}


def test_senders_that_stall_in_a_message_block_nobody(small):
    flood(small, 60, FLIP, [prefix(63 * MIB), bytes(30 * MIB)], stall=True)


def test_a_message_far_over_the_limit_is_not_buffered(small):
    outcomes = flood(small, 2, FLIP, [prefix(2047 * MIB), *[bytes(23 * MIB)] * 89])
    assert set(outcomes) <= {"busy", "larger than max"}


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_compressed_requests(server, compression):
    with connect(server) as channel:
        flip = channel.unary_unary(FLIP)
        for repeats in (100, 1_000_000):
            data = np.random.default_rng(0).integers(0, 4, repeats, np.uint8).tobytes()
            assert flipped(flip(flip_request(data), compression=compression)) == data[::-1]
        with pytest.raises(grpc.RpcError) as refusal:
            flip(flip_request(bytes(65 * MIB)), compression=compression)
        assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_corrupt_compressed_request_is_refused(small):
    request = zlib.compress(flip_request(bytes(1000)))[:-5]
    with contextlib.closing(Sender(small.address, FLIP, "deflate")) as sender:
        sender.send(prefix(len(request), True) + request)
        assert b"not valid gzip" in sender.outcome()
