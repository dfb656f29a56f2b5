"""The targets, and the arithmetic that says whether one is met."""

GEOMETRIC_MEAN = 3.0
ROW = 2.0
ROW_AT_THE_LIMIT = 0.95
SWEEP = 1.0
# A case is a cliff where it is this many times slower than its neighbours, or than a peer.
CLIFF_OVER_NEIGHBOURS = 3.0
CLIFF_OVER_PEER = 1.5

SMALL_OP_OVER_FLOOR = {"C++": 1.15, "Python": 1.25}
SMALL_OP_WITH_TOKEN = 1.03
BULK_OVER_BEST_PEER = 2.0
BULK_OF_FLOOR = 0.85
LOADED_P99_SECONDS = 1e-3

FUSED_CHAIN = 5.0
DEPENDENT_OPS_OVER_TENSORFLOW = 15.0
STEP_SECONDS = 2e-6
MERGED_OVER_UNMERGED = 5.0

START_SECONDS = 0.3
IDLE_BYTES = 60e6
IDLE_CPU_SHARE = 0.005
INLINE_MEMORY_OVER_PAYLOAD = 2.0

# Two medians of a round trip differ by this much, so a smaller remainder is noise.
RESOLUTION_SECONDS = 10e-6


def net_seconds(measured: float, round_trip: float) -> float:
    return max(measured - round_trip, RESOLUTION_SECONDS)


def row_target(peer_seconds: float, limit_seconds: float) -> float:
    return ROW_AT_THE_LIMIT if peer_seconds <= 2 * limit_seconds else ROW


def at_least(value: float, target: float) -> str:
    return "met" if value >= target else "**missed**"


def at_most(value: float, target: float) -> str:
    return at_least(target, value)
