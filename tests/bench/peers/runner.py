"""Checks and times the idioms of one peer, inside that peer's process."""

import dataclasses
import importlib
import time

import numpy as np

from ..compare import op_difference
from ..operands import Rows, Sparse
from ..timing import sample


@dataclasses.dataclass
class Trial:
    """How one idiom did: its time, or why it has none."""

    idiom: str
    seconds: float | None = None
    unsupported: str | None = None
    mismatch: str | None = None


def _aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, in the huge pages that NumPy asks for."""
    memory = np.empty(array.nbytes + 64, np.uint8)
    start = -memory.ctypes.data % 64
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


class Runner:
    def __init__(self, peer: str):
        self._peer = importlib.import_module(f"{__package__}.{peer}_ops")
        self._calls = {}

    def forget(self) -> None:
        self._calls = {}

    def try_idioms(self, op: str, arguments: dict, ours: object) -> list[Trial]:
        """Runs each idiom, compares its result with `ours`, and keeps it for `sample`."""
        trials = []
        if op not in self._peer.OPS:
            return trials
        for idiom, call in self._idioms(op, arguments, trials):
            try:
                start = time.perf_counter()
                result = call()
                seconds = time.perf_counter() - start
            except Exception as error:  # each library has its own types for a missing kernel
                trials.append(Trial(idiom, unsupported=_first_line(error)))
                continue
            mismatch = op_difference(op, ours, self._unload(result))
            trials.append(Trial(idiom, None if mismatch else seconds, mismatch=mismatch))
            self._calls[idiom] = call
        return trials

    def sample(self, idiom: str, seconds: float) -> list[float]:
        return sample(self._calls[idiom], seconds)

    def _idioms(self, op: str, arguments: dict, trials: list[Trial]):
        """Ends early, and says so in `trials`, if the peer cannot hold such operands."""
        try:
            loaded = {name: self._load(value) for name, value in arguments.items()}
            yield from self._peer.OPS[op](**loaded)
        except Exception as error:
            trials.append(Trial("the operands", unsupported=_first_line(error)))

    def _load(self, value):
        match value:
            case np.ndarray():
                return self._peer.load(_aligned(value))
            case Rows():
                return Rows(self._load(value.ids), value.width)
            case Sparse():
                return dataclasses.replace(value, values=_aligned(value.values))
            case list():
                return [self._load(item) for item in value]
        return value

    def _unload(self, result):
        if type(result) in (list, tuple):
            return [self._peer.unload(item) for item in result]
        return self._peer.unload(result)
