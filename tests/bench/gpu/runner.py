"""Checks and times one peer on the GPU, inside that peer's process."""

import importlib

from ..peers.runner import Runner
from ..timing import sample


class GpuRunner(Runner):
    """Like the server, it times each call on the host's clock until the device has finished."""

    def __init__(self, peer: str, rehearsal: bool):
        self._peer = importlib.import_module(f"{__package__}.{peer}_peer").Peer(rehearsal)
        self.forget()

    def describe(self) -> str:
        return self._peer.description

    def sample(self, idiom: str, seconds: float) -> list[float]:
        return self._sample(self._calls[idiom], seconds)

    def sample_copy(self, size_bytes: int, seconds: float) -> list[float]:
        return self._sample(self._peer.copier(size_bytes), seconds)

    def _sample(self, call, seconds: float) -> list[float]:
        synchronize = self._peer.synchronize

        def finished():
            result = call()
            synchronize()
            return result

        return sample(finished, seconds)
