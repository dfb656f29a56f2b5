"""tensord's side of a case: a call from the Python client, on resident operands."""

import contextlib

import numpy as np

import tensord

from .cases import Case
from .operands import Rows, Sparse
from .timing import sample


def _release(value: object) -> None:
    if isinstance(value, list):
        for item in value:
            _release(item)
    elif isinstance(value, tensord.Resident):
        value.release()


def _download(result):
    if isinstance(result, list):
        return list(map(_download, result))
    value = result.numpy()
    if isinstance(value, tensord.Sparse):
        return Sparse(value.shape, value.indices, value.values)
    return value


def _is_unsorted(value: object) -> bool:
    return isinstance(value, Sparse) and not value.canonical


class ResidentCall(contextlib.AbstractContextManager):
    def __init__(self, client: tensord.Client, case: Case, arguments: dict):
        self._client = client
        self._method = getattr(client, case.op)
        self._unsorted = {name: value for name, value in arguments.items() if _is_unsorted(value)}
        self._arguments = {name: self._put(value) for name, value in arguments.items()}
        self._release_result = _release
        if case.in_place:
            self._arguments["out"] = self._arguments["x"]
            self._release_result = lambda result: None

    def __exit__(self, failure, *_) -> None:
        # After a failure the server may be gone, and a second error would hide the first.
        if failure is None:
            _release(list(self._arguments.values()))

    def fetch(self):
        """Makes the call once, and downloads the result."""
        result = self._call()
        value = _download(result)
        self._release_result(result)
        return value

    def sample(self, seconds: float) -> list[float]:
        return sample(self._call, seconds, before=self._unsort, release=self._release_result)

    def _call(self):
        return self._method(**self._arguments)

    def _unsort(self) -> None:
        """The server remembers a tensor's sorted form, so each timed call gets a new tensor."""
        for name, value in self._unsorted.items():
            self._arguments[name].release()
            self._arguments[name] = self._put(value)

    def _put(self, value):
        match value:
            case np.ndarray():
                return self._client.put(value)
            case Rows():
                return self._client.put(value.expanded())
            case Sparse(layout="csr"):
                parts = (value.row_offsets(), value.indices[:, 1], value.values)
                return self._client.put(tensord.Sparse.csr(*parts, value.shape))
            case Sparse():
                return self._client.put(tensord.Sparse(value.indices, value.values, value.shape))
            case list():
                return [self._put(item) for item in value]
        return value


def sample_round_trip(client: tensord.Client, in_place: bool, seconds: float) -> list[float]:
    """Times a call that is made like a case's, and has next to nothing to compute."""
    arguments = {"x": np.zeros(4, np.float32)}
    with ResidentCall(client, Case("flip", in_place=in_place), arguments) as call:
        return call.sample(seconds)
