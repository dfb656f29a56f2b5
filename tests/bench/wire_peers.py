"""Both ends of each contender in the wire table. Every one lives in a process of its own.

A client sends a float32 vector and gets it back reversed; the floor gets the same bytes back.
"""

import collections
import concurrent.futures
import os
import socket
import tempfile

import numpy as np

from .timing import sample

ELEMENTS = {"small": 16, "bulk": 2**23}
CHUNK_BYTES = 2**20
HOST = "127.0.0.1"

UNLIMITED = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
TUNED = [
    *UNLIMITED,
    ("grpc.http2.max_frame_size", 2**24 - 1),
    ("grpc.http2.lookahead_bytes", 2**26),
    ("grpc.http2.bdp_probe", 0),
    ("grpc.enable_retries", 0),
    ("grpc.enable_channelz", 0),
]


class Server:
    address = ""

    def get_address(self) -> str:
        return self.address


class Client:
    """Subclasses define `flip`, on what `load` makes of a NumPy array."""

    def load(self, x):
        return x

    def is_right(self, x, result) -> bool:
        return np.array_equal(result, x[::-1])

    def prepare(self, work: str) -> None:
        x = np.random.default_rng(0).random(ELEMENTS[work], dtype=np.float32)
        self._operand = self.load(x)
        if not self.is_right(x, self.flip(self._operand)):
            raise ValueError(f"the {work} result is wrong")

    def sample(self, seconds: float) -> list[float]:
        return sample(lambda: self.flip(self._operand), seconds)


class TensordClient(Client):
    def __init__(self, address):
        import tensord

        self.flip = tensord.connect(address).flip


class EchoClient(Client):
    def __init__(self, address):
        import grpc

        self._channel = grpc.insecure_channel(address, TUNED)
        self.flip = self._channel.unary_unary("/Echo/Unary")

    def load(self, x):
        return x.tobytes()

    def is_right(self, x, result):
        return result == x.tobytes()


class ChunkedEchoClient(EchoClient):
    path = "/Echo/Stream"

    def __init__(self, address):
        super().__init__(address)
        stream = self._channel.stream_stream(self.path)
        self.flip = lambda chunks: stream(iter(chunks))

    def load(self, x):
        data = x.tobytes()
        return [data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES)]

    def is_right(self, x, result):
        return b"".join(result) == x.tobytes()

    def sample(self, seconds):
        # Drops each chunk as it arrives, so that the floor touches no fresh memory.
        return sample(lambda: collections.deque(self.flip(self._operand), maxlen=0), seconds)


class HeldEchoClient(ChunkedEchoClient):
    """Its chunks come back only after the last was sent."""

    path = "/Echo/Hold"


class GrpcioServer(Server):
    def __init__(self):
        import grpc
        import torch

        def flip(data, _context):
            return torch.frombuffer(data, dtype=torch.float32).flip(0).numpy().tobytes()

        methods = {"Flip": grpc.unary_unary_rpc_method_handler(flip)}
        self._server = grpc.server(
            concurrent.futures.ThreadPoolExecutor(os.cpu_count()),
            [grpc.method_handlers_generic_handler("Torch", methods)],
            options=TUNED,
        )
        self.address = f"{HOST}:{self._server.add_insecure_port(f'{HOST}:0')}"
        self._server.start()


class GrpcioClient(Client):
    def __init__(self, address):
        import grpc

        self._call = grpc.insecure_channel(address, TUNED).unary_unary("/Torch/Flip")

    def flip(self, x):
        return np.frombuffer(self._call(x.tobytes()), np.float32)


class FlightServer(Server):
    def __init__(self):
        import pyarrow as pa
        from pyarrow import flight

        class Flipper(flight.FlightServerBase):
            def do_action(self, _context, action):
                yield pa.py_buffer(np.frombuffer(action.body, np.float32)[::-1].copy())

            def do_exchange(self, _context, _descriptor, reader, writer):
                table = reader.read_all()
                writer.begin(table.schema)
                for batch in reversed(table.to_batches()):
                    writer.write_batch(pa.record_batch({"x": batch["x"].to_numpy()[::-1].copy()}))

        self._server = Flipper(f"grpc://{HOST}:0")
        self.address = f"grpc://{HOST}:{self._server.port}"


class FlightClient(Client):
    """An action is Flight's cheapest call, and an exchange of batches its fastest transfer."""

    def __init__(self, address):
        import pyarrow as pa
        from pyarrow import flight

        self._arrow, self._flight = pa, flight
        self._client = flight.connect(address, generic_options=TUNED)

    def flip(self, x):
        if x.nbytes < CHUNK_BYTES:
            (result,) = self._client.do_action(("flip", self._arrow.py_buffer(x)))
            return np.frombuffer(result.body, np.float32)
        table = self._arrow.table({"x": x})
        writer, reader = self._client.do_exchange(self._flight.FlightDescriptor.for_command("flip"))
        with writer:
            writer.begin(table.schema)
            writer.write_table(table, max_chunksize=CHUNK_BYTES // x.itemsize)
            writer.done_writing()
            return reader.read_all()["x"].to_numpy()


def _join_torch_rpc(name: str, rank: int, rendezvous: str) -> None:
    from torch.distributed import rpc

    # Left to choose, TensorPipe would use shared memory, and the table is about TCP.
    options = rpc.TensorPipeRpcBackendOptions(
        init_method=rendezvous, rpc_timeout=600, _transports=["uv"], _channels=["basic"]
    )
    rpc.init_rpc(name, rank=rank, world_size=2, rpc_backend_options=options)


class TorchRpcServer(Server):
    """The two ends meet through a file, since a TCP store listens on every interface."""

    def __init__(self):
        self.address = f"file://{tempfile.gettempdir()}/rendezvous"
        self._joining = concurrent.futures.ThreadPoolExecutor(1)
        self._joining.submit(_join_torch_rpc, "server", 0, self.address)


class TorchRpcClient(Client):
    def __init__(self, address):
        import torch

        _join_torch_rpc("client", 1, address)
        self.load = torch.from_numpy
        self.flip = lambda x: torch.distributed.rpc.rpc_sync("server", torch.flip, (x, [0]))


class TensorflowServer(Server):
    def __init__(self):
        import tensorflow as tf

        with socket.create_server((HOST, 0)) as probe:  # the cluster's description needs the port
            self.address = f"{HOST}:{probe.getsockname()[1]}"
        self._server = tf.distribute.Server({"worker": [self.address]}, protocol="grpc")


class TensorflowClient(Client):
    def __init__(self, address):
        import tensorflow as tf

        tf.config.experimental_connect_to_host(address)
        self._tf = tf

    def flip(self, x):
        # A new tensor each time, or the server would keep a mirror of it and nothing would travel.
        with self._tf.device("/job:localhost/task:0/cpu:0"):
            operand = self._tf.constant(x)
        with self._tf.device("/job:worker/task:0/cpu:0"):
            return self._tf.reverse(operand, [0]).numpy()
