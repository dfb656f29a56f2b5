"""Tensors as protobuf bytes.

A message is its fields one after another, so a request is joined from pieces. Elements then go
from the array into the request in one copy, where a message object would make three.
"""

import functools
import struct
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from google.protobuf import any_pb2

from ._arrays import Array
from ._dtypes import dtype_number, numpy_dtype
from ._errors import ArgumentError
from ._schema import field_number, pb
from ._sparse import Sparse, from_parts

# Each piece is bytes, or a flat array of them.
Pieces = list[Any]

HANDLE_DIGITS = 32

_DENSE = field_number(pb.Tensor, "dense")
_SPARSE = field_number(pb.Tensor, "sparse")
_DATA = field_number(pb.Dense, "data")
_OUTPUTS = field_number(pb.OpResult, "outputs")
_REF = field_number(pb.Tensor, "ref")
_STEP_OP = field_number(pb.Step, "op")
_STEP_REQUEST = field_number(pb.Step, "request")
_STEP_RESULTS = field_number(pb.Step, "results")
_ANY_VALUE = field_number(any_pb2.Any, "value")
_DOUBLE = struct.Struct("<d")

# Up to here, one more copy costs less than making a view of an array's bytes.
_QUICK_COPY_BYTES = 16 << 10
_LITTLE_ENDIAN = "<|=" if sys.byteorder == "little" else "<|"


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


@functools.lru_cache(maxsize=1024)
def field_head(number: int, size: int) -> bytes:
    """What comes before the `size` bytes of a message, string or bytes field."""
    return _varint(number << 3 | 2) + _varint(size)


def field(number: int, content: bytes) -> bytes:
    return field_head(number, len(content)) + content


def only_field(number: int, message: bytes) -> memoryview | None:
    """The content of field `number`, without a copy, if `message` holds nothing else."""
    for head_size in range(2, 8):
        size = len(message) - head_size
        if size >= 0 and message[head_size - 1] < 0x80:
            matches = message[:head_size] == field_head(number, size)
            return memoryview(message)[head_size:] if matches else None
    return None


def raw_bytes(array: Array) -> Array:
    """The elements as row-major little-endian bytes; a view where they already are."""
    elements = np.ascontiguousarray(array, numpy_dtype(dtype_number(array.dtype)))
    return elements.reshape(-1).view(np.uint8)


@functools.lru_cache(maxsize=1024)
def _dense_head(path: tuple[int, ...], dtype: np.dtype[Any], shape: Any, size: int) -> bytes:
    """All but the elements of a Dense that is nested in the fields `path`."""
    head: bytes = pb.Dense(dtype=dtype_number(dtype), shape=shape).SerializeToString()
    head += field_head(_DATA, size)
    for number in reversed(path):
        head = field_head(number, len(head) + size) + head
    return head


def encode_tensor(number: int, value: Array | Sparse) -> Pieces:
    """Field `number`, as a Tensor that holds `value` inline."""
    if isinstance(value, Sparse):
        return _encode_sparse(number, value)
    dtype, size = value.dtype, value.nbytes
    head = _dense_head((number, _DENSE), dtype, value.shape, size)
    quick = size <= _QUICK_COPY_BYTES and dtype.byteorder in _LITTLE_ENDIAN
    return [head, value.tobytes() if quick else raw_bytes(value)]


def _encode_sparse(number: int, value: Sparse) -> Pieces:
    pieces = [pb.Sparse(shape=value.shape).SerializeToString()]
    for name, part in value.parts().items():
        path = (field_number(pb.Sparse, name),)
        pieces += [_dense_head(path, part.dtype, part.shape, part.nbytes), raw_bytes(part)]
    size = sum(map(len, pieces))
    head = field_head(_SPARSE, size)
    return [field_head(number, len(head) + size), head, *pieces]


@functools.cache
def _handle_head(number: int) -> bytes:
    tensor = pb.Tensor(resident={"handle": "0" * HANDLE_DIGITS})
    return field(number, tensor.SerializeToString())[:-HANDLE_DIGITS]


def encode_handle(number: int, handle: str) -> bytes:
    """Field `number`, as a Tensor that refers to a resident one."""
    return _handle_head(number) + handle.encode()


def encode_ref(number: int, name: str) -> bytes:
    """Field `number`, as a Tensor that names a value of a program."""
    return field(number, field(_REF, name.encode()))


@functools.lru_cache(maxsize=256, typed=True)
def _encode_scalar(number: int, value: bool | int | float | complex) -> bytes:
    return field(number, pb.Tensor(scalar=scalar_message(value)).SerializeToString())


def encode_scalar(number: int, value: bool | int | float | complex) -> bytes:
    """Field `number`, as a Tensor that is a scalar."""
    if isinstance(value, int):
        return _encode_scalar(number, value)
    # These end the message. The cache would take -0.0 for 0.0.
    if isinstance(value, float):
        return _encode_scalar(number, 1.0)[: -_DOUBLE.size] + _DOUBLE.pack(value)
    return _encode_scalar.__wrapped__(number, value)


@functools.lru_cache(maxsize=1024)
def _step_head(rpc: str, size: int) -> bytes:
    value = field_head(_ANY_VALUE, size)
    return field(_STEP_OP, rpc.encode()) + field_head(_STEP_REQUEST, len(value) + size) + value


def encode_step(rpc: str, request: bytes, results: Iterable[str]) -> bytes:
    """A Step message."""
    names = [field(_STEP_RESULTS, name.encode()) for name in results]
    return b"".join((_step_head(rpc, len(request)), request, *names))


def scalar_message(value: bool | int | float | complex) -> Any:
    if isinstance(value, bool):
        return pb.Scalar(bool_value=value)
    if isinstance(value, float):
        return pb.Scalar(value=value)
    if isinstance(value, complex):
        return pb.Scalar(complex_value={"real": value.real, "imag": value.imag})
    if not -(2**63) <= value < 2**64:
        raise ArgumentError("the integer fits in neither int64 nor uint64; pass a float")
    return pb.Scalar(int_value=value) if value < 2**63 else pb.Scalar(uint_value=value)


def result_head(array: Array) -> bytes:
    """How an OpResult begins when its first output is inline, with this dtype and shape."""
    return _dense_head((_OUTPUTS, _DENSE), array.dtype, array.shape, array.nbytes)


def _decode_dense(dense: Any) -> Array:
    return np.ndarray(dense.shape[:], numpy_dtype(dense.dtype), dense.data).copy()


def decode_tensor(tensor: Any) -> Array | Sparse:
    """Reads an inline Tensor in the raw encoding."""
    if tensor.HasField("dense"):
        return _decode_dense(tensor.dense)
    sparse = tensor.sparse
    if sparse.HasField("row_offsets"):
        layout, parts = "csr", [sparse.row_offsets, sparse.columns, sparse.values]
    else:
        layout, parts = "coo", [sparse.indices, sparse.values]
    return from_parts(layout, [_decode_dense(part) for part in parts], sparse.shape)
