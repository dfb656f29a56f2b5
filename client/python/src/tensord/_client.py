"""The client object."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from . import _benchmark, _transfer
from ._call import Call
from ._catalog import CAST, as_str, snake_case
from ._compiled import Compiled, loop
from ._connection import ADMIN, TENSORS
from ._dtypes import DTYPE_NAMES
from ._endpoint import resolve
from ._errors import ArgumentError
from ._ops import Ops
from ._options import NO_OPTIONS, Options, option_fields, read_targets
from ._pipeline import Pipeline
from ._request import as_tensor
from ._resident import Resident, described, store
from ._schema import pb
from ._session import Session


class OpInfo(NamedTuple):
    """What a server can do with one op."""

    name: str
    rpc: str
    dtypes: tuple[str, ...]
    devices: tuple[str, ...]


class Client(Ops[list[Any]]):
    """A connection to one server, with a method for each op. Threads may share it.

    Every op takes these keyword-only options:
        device: "auto", "cpu" or "cuda:N". A named device is used, or the call fails.
        keep: Whether results stay on the server. By default they do if an operand is resident.
        out: Resident tensors to overwrite and return, one for each result. They may be operands.
        if_version: Fails with ABORTED unless `out` has this version; one for each tensor.
        priority: "low", "normal" or "high": the call's place among waiting calls.
        allow_tf32: Lets a GPU round the factors of float32 products to 10 bits, for speed.
        merge: False keeps the call from sharing a pass over a matrix with concurrent calls.
        lease: The lease of kept results, in seconds.
        timeout: Seconds for the whole call, transfers included.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        credentials: str | os.PathLike[str] | None = None,
        token: str | None = None,
        timeout: float | None = None,
    ) -> None:
        endpoint = resolve(as_str(address or ""), credentials, token)
        self._session = Session(endpoint, timeout, Ops, Call, Resident)

    @property
    def address(self) -> str:
        return self._session.connection.endpoint.address

    def put(
        self,
        x: Any,
        *,
        device: str | None = None,
        out: Resident | None = None,
        if_version: int | None = None,
        lease: float | None = None,
        timeout: float | None = None,
    ) -> Resident:
        """Copies a dense or sparse tensor of any size to the server: into `out`, or a new one.

        A tensor that is already on this server is copied there, as to another `device`.
        """
        session = self._session
        value: _transfer.Source
        try:
            if not isinstance(x, Resident):
                value, family = as_tensor(x)
            elif session.connection.endpoint.sees_tensors_of(x._session.connection.endpoint):
                value, family = x.handle, x._family
            else:
                value, family = as_tensor(Resident.numpy(x, timeout=timeout))
        except ArgumentError as error:
            raise ArgumentError(f"Put: x: {error}") from error.__cause__
        pipeline = session.recorder.get()
        if (
            isinstance(pipeline, Pipeline)
            and timeout is None
            and isinstance(value, np.ndarray)
            and value.nbytes <= _transfer.CHUNK_BYTES
        ):
            options = Options(device, keep=True, out=out, if_version=if_version, lease=lease)
            tensor: Resident = Pipeline.call(pipeline, CAST, (value, value.dtype), options)
            return tensor
        if isinstance(pipeline, Pipeline) and out is None:
            usual = pipeline.with_defaults(Options(device, lease=lease, timeout=timeout))
            device, lease, timeout = usual.device, usual.lease, usual.timeout
        deadline = session.begin(timeout)
        fields = option_fields(device=device, lease=lease)
        if out is None and if_version is None:
            return store(session, value, family, deadline, **fields)
        tensors, targets = read_targets(None if out is None else [out], if_version)
        storing = pb.StoreOptions(out=targets[0], **fields)
        message = session.allocate(
            None, lambda: _transfer.store(session.connection, value, storing, deadline)
        )
        return tensors[0]._update(message)

    def attach(self, handle: str, *, own: bool = False, timeout: float | None = None) -> Resident:
        """Returns a tensor that was made elsewhere. Dropping it releases it only with `own`."""
        message = self._session.request(TENSORS + "Describe", timeout, handle=as_str(handle))
        return described(self._session, message, owned=own)

    def compile(self, function: Callable[..., Any], **options: Any) -> Compiled:
        """Returns `function` as one that runs on the server, in one round trip. A decorator too.

        The function is traced: it runs on stand-ins for its tensors, once for each set of dtypes,
        shapes and other arguments. `options` are those of an op, and apply to what it returns.
        """
        return Compiled(self._session, function, NO_OPTIONS.changed(options))

    def loop(
        self,
        times: int,
        body: Callable[..., Any],
        *state: Any,
        until: Callable[..., Any] | None = None,
    ) -> Any:
        """Runs `state = body(*state)` on the server `times` times, and returns the last state.

        It ends early once `until(*state)` is true after a round. Both functions are traced once.
        """
        return loop(self.compile, self._session, times, body, state, until)

    def pipeline(self, **options: Any) -> AbstractContextManager[None]:
        """In its `with` block, this thread's ops return resident tensors at once, and run in order.

        Reading a result, any other call and the end of the block wait for them, and raise what one
        of them has failed with. `device`, `priority`, `allow_tf32`, `merge` and `lease` are options
        for every op, and `timeout` for each wait.
        """
        return Pipeline(self._session, options)

    def list_tensors(self, *, timeout: float | None = None) -> list[Resident]:
        """Lists the server's resident tensors, without owning or renewing them."""
        self._session.keeper.flush()
        tensors: list[Resident] = []
        token = ""
        while True:
            page = self._session.request(TENSORS + "List", timeout, page_token=token)
            tensors += (
                described(self._session, m, owned=False, renewed=False) for m in page.tensors
            )
            if not (token := page.next_page_token):
                return tensors

    def list_ops(self, *, timeout: float | None = None) -> list[OpInfo]:
        """Lists the server's ops, with the dtypes and devices of each."""
        return [
            OpInfo(
                snake_case(op.name),
                op.name,
                tuple(DTYPE_NAMES[dtype] for dtype in op.dtypes if dtype in DTYPE_NAMES),
                tuple(op.devices),
            )
            for op in self._session.request(ADMIN + "ListOps", timeout).ops
        ]

    def info(self, *, timeout: float | None = None) -> Any:
        """Returns the `InfoResponse` message: the server's version, devices, memory and limits."""
        self._session.keeper.flush()
        return self._session.request(ADMIN + "Info", timeout)

    def benchmark(
        self,
        op: str | Compiled,
        operands: _benchmark.Recipe | Mapping[str, Any] | None = None,
        *,
        device: str | None = None,
        max_seconds: float | None = None,
        min_runs: int | None = None,
        max_runs: int | None = None,
        tolerance: float | None = None,
        skip_ceilings: bool = False,
        allow_tf32: bool = False,
        priority: str | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Times an op or a compiled function on the server, and returns a `BenchmarkResponse`.

        `operands` is a `Recipe`, or the op's own arguments by name, which stay unchanged. The
        options are the fields of `BenchmarkRequest`.
        """
        fields = {
            "max_seconds": max_seconds,
            "min_runs": min_runs,
            "max_runs": max_runs,
            "tolerance": tolerance,
            "skip_ceilings": skip_ceilings,
            "allow_tf32": allow_tf32,
            **option_fields(device=device, priority=priority),
        }
        return _benchmark.benchmark(self._session, op, operands, timeout, fields)

    def make_operands(
        self,
        op: str,
        recipe: _benchmark.Recipe | None = None,
        *,
        device: str | None = None,
        lease: float | None = None,
        timeout: float | None = None,
    ) -> dict[str, Any]:
        """Returns an op's arguments by name, with the resident tensors that `recipe` describes."""
        return _benchmark.make_operands(
            self._session, op, recipe, timeout, device=device, lease=lease
        )

    def close(self) -> None:
        """Releases the tensors that this client owns, and cancels its running calls."""
        try:
            if isinstance(pipeline := self._session.recorder.get(), Pipeline):
                pipeline.settle()
        finally:
            self._session.keeper.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"tensord.Client({self.address!r})"


def connect(
    address: str | None = None,
    *,
    credentials: str | os.PathLike[str] | None = None,
    token: str | None = None,
    timeout: float | None = None,
) -> Client:
    """Returns a client, which connects at its first call.

    Args:
        address: "host:port" or "unix:PATH". Default: $TENSORD_ADDRESS, else the connection
            file's, else "localhost:50051".
        credentials: The path of a connection file, which `tensord credentials` writes. Default:
            $TENSORD_CREDENTIALS.
        token: Replaces the file's token. Default: $TENSORD_TOKEN. With no file, a token turns TLS
            on, unless the address is loopback or a Unix socket.
        timeout: The timeout, in seconds, of calls that name none. Default: no limit.
    """
    return Client(address, credentials=credentials, token=token, timeout=timeout)
