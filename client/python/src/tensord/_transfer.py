"""Moves tensors of any size to and from the server in chunks."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar

import grpc
import numpy as np

from . import _wire
from ._arrays import Array
from ._connection import TENSORS, Connection, Deadline
from ._dtypes import dtype_number, numpy_dtype
from ._errors import Error
from ._schema import LAYOUT_NAMES, LAYOUTS, field_number, pb
from ._sparse import Sparse, from_parts

T = TypeVar("T")

# What to store: a tensor, or the handle of one to copy.
Source: TypeAlias = Array | Sparse | str

# Each chunk of an upload costs a hand-off between threads, and 2 MiB beats 1 MiB by a sixth.
CHUNK_BYTES = 2 << 20

_UPLOAD_DATA = field_number(pb.UploadRequest, "data")
_DOWNLOAD_DATA = field_number(pb.DownloadResponse, "data")
_PUT_TENSOR = field_number(pb.PutRequest, "tensor")


@functools.cache
def _stop_heap_churn() -> None:
    """Frees one large block, untouched, as any program that uses large arrays soon does.

    glibc then raises its trim threshold. Until then it gives each chunk's memory back to the kernel
    and faults it in again, which slows a transfer by a fifth.
    """
    np.empty(16 << 20, np.uint8)


def store(connection: Connection, value: Source, options: Any, deadline: Deadline) -> Any:
    """Stores `value` as the StoreOptions say, and returns the Resident message."""
    if isinstance(value, str):
        request = pb.CopyRequest(handle=value, options=options).SerializeToString()
        response = connection.call(TENSORS + "Copy", request, deadline)
    elif value.nbytes <= CHUNK_BYTES:
        pieces = _wire.encode_tensor(_PUT_TENSOR, value)
        request = b"".join([*pieces, pb.PutRequest(options=options).SerializeToString()])
        response = connection.call(TENSORS + "Put", request, deadline)
    else:
        _stop_heap_churn()
        response = connection.send_stream(TENSORS + "Upload", _upload(value, options), deadline)
    return pb.Resident.FromString(response)


def _upload(value: Array | Sparse, options: Any) -> Iterator[bytes]:
    header = pb.UploadHeader(dtype=dtype_number(value.dtype), shape=value.shape, options=options)
    if isinstance(value, Sparse):
        *index_parts, values = value.parts().values()
        index_dtype = index_parts[0].dtype
        if any(part.dtype != index_dtype for part in index_parts):
            index_dtype = np.dtype(np.int64)
        header.layout, header.nnz = LAYOUTS[value.layout], value.nnz
        header.index_dtype = dtype_number(index_dtype)
        parts = [(part, index_dtype) for part in index_parts] + [(values, values.dtype)]
    else:
        parts = [(value, value.dtype)]
    yield pb.UploadRequest(header=header).SerializeToString()
    for part, dtype in parts:
        for block in _blocks(part):
            data: Any = _wire.raw_bytes(block.astype(dtype, copy=False))
            yield b"".join((_wire.field_head(_UPLOAD_DATA, len(data)), data))


def _blocks(array: Array) -> Iterator[Array]:
    """Views of at most a chunk each, in row-major order, so no strides force a whole copy."""
    if array.nbytes <= CHUNK_BYTES:
        yield array
        return
    if array.flags.c_contiguous:
        array = array.reshape(-1)
    rows = CHUNK_BYTES // (array.nbytes // len(array))
    if rows == 0:
        for row in array:
            yield from _blocks(row)
    else:
        for start in range(0, len(array), rows):
            yield array[start : start + rows]


def fetch(
    connection: Connection, resident: Any, deadline: Deadline, *, release: bool = False
) -> Array | Sparse:
    """Reads the tensor that a Resident message describes."""
    # A sparse tensor may have grown since it was described.
    if resident.size_bytes <= CHUNK_BYTES and resident.layout == LAYOUTS["dense"] and not release:
        request = pb.GetRequest(handle=resident.handle).SerializeToString()
        response = connection.call(TENSORS + "Get", request, deadline)
        return _wire.decode_tensor(pb.Tensor.FromString(response))
    request = pb.DownloadRequest(handle=resident.handle, release=release)
    return _download(connection, request, deadline, _read_tensor)


def _read_tensor(header: Any, chunks: Iterator[memoryview]) -> Array | Sparse:
    layout = LAYOUT_NAMES[header.layout]
    parts = [np.empty(shape, np.int64) for shape in _index_shapes(header)]
    parts.append(np.empty(header.nnz if parts else header.shape[:], numpy_dtype(header.dtype)))
    _fill(parts, chunks)
    return parts[0] if layout == "dense" else from_parts(layout, parts, header.shape)


def fetch_rows(connection: Connection, resident: Any, rows: range, deadline: Deadline) -> Array:
    """Reads consecutive rows of a dense tensor."""
    result = np.empty([len(rows), *resident.shape[1:]], numpy_dtype(resident.dtype))
    offset = rows.start * (resident.size_bytes // resident.shape[0]) if rows else 0
    request = pb.DownloadRequest(handle=resident.handle, offset=offset, length=result.nbytes)
    _download(connection, request, deadline, lambda _, chunks: _fill([result], chunks))
    return result


def _index_shapes(header: Any) -> list[tuple[int, ...]]:
    if header.layout == LAYOUTS["csr"]:
        return [(header.shape[0] + 1,), (header.nnz,)]
    return [(header.nnz, len(header.shape))] if header.layout == LAYOUTS["coo"] else []


def _download(
    connection: Connection,
    request: Any,
    deadline: Deadline,
    read: Callable[[Any, Iterator[memoryview]], T],
) -> T:
    """Returns what `read` makes of the header and the chunks of a download."""

    def read_stream(stream: Iterator[bytes]) -> T:
        first = pb.DownloadResponse.FromString(next(stream, b""))

        def chunks() -> Iterator[memoryview]:
            yield memoryview(first.data)
            for message in stream:
                data = _wire.only_field(_DOWNLOAD_DATA, message)
                yield data or memoryview(pb.DownloadResponse.FromString(message).data)

        if not first.HasField("header"):
            raise _wrong_length()
        return read(first.header, chunks())

    _stop_heap_churn()
    path = TENSORS + "Download"
    return connection.receive_stream(path, request.SerializeToString(), deadline, read_stream)


def _fill(parts: list[Array], chunks: Iterator[memoryview]) -> None:
    """Spreads a byte stream over `parts`; it must fill them exactly."""
    spaces = [part.reshape(-1).view(np.uint8).data for part in reversed(parts) if part.size]
    for chunk in chunks:
        while chunk:
            if not spaces:
                raise _wrong_length()
            space = spaces.pop()
            count = min(len(space), len(chunk))
            space[:count], chunk = chunk[:count], chunk[count:]
            if count < len(space):
                spaces.append(space[count:])
    if spaces:
        raise _wrong_length()


def _wrong_length() -> Error:
    return Error("Download: the stream does not match its header", grpc.StatusCode.DATA_LOSS)
