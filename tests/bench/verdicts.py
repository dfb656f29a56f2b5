"""The targets, and the arithmetic that says whether one is met."""

from dataclasses import dataclass

GEOMETRIC_MEAN = 3.0
ROW = 2.0
ROW_AT_THE_LIMIT = 0.95
SWEEP = 1.0

SMALL_OP_OVER_FLOOR = {"C++": 1.15, "Python": 1.25}
BULK_OVER_BEST_PEER = 2.0
BULK_OF_FLOOR = 0.85
LOADED_P99_SECONDS = 1e-3

START_SECONDS = 0.3
IDLE_BYTES = 60e6
IDLE_CPU_SHARE = 0.005
INLINE_MEMORY_OVER_PAYLOAD = 2.0

# Two medians of a round trip differ by this much, so a smaller remainder is noise.
RESOLUTION_SECONDS = 10e-6


@dataclass(frozen=True)
class Limits:
    bytes_per_second: float
    written_bytes_per_second: float
    flops_per_second: float

    def seconds(self, size_bytes: float, written_bytes: float, flops: float) -> float:
        """The least time that work with this much traffic and arithmetic can take."""
        return max(
            size_bytes / self.bytes_per_second,
            written_bytes / self.written_bytes_per_second,
            flops / self.flops_per_second,
        )


def net_seconds(measured: float, round_trip: float) -> float:
    return max(measured - round_trip, RESOLUTION_SECONDS)


def row_target(peer_seconds: float, limit_seconds: float) -> float:
    return ROW_AT_THE_LIMIT if peer_seconds <= 2 * limit_seconds else ROW


def at_least(value: float, target: float) -> str:
    return "met" if value >= target else "**missed**"


def at_most(value: float, target: float) -> str:
    return at_least(target, value)
