"""What a run found, the targets, and the arithmetic that says whether each is met."""

import dataclasses
import statistics
from dataclasses import dataclass, field

from ..report import figure, table
from .cases import Group

PEERS = {"torch": "PyTorch", "cupy": "CuPy"}

COPY_SHARE = 0.8
GEOMETRIC_MEAN = 2.0
RATIOS = {Group.GEMM: 0.95, Group.FUSED: 3.0, Group.SEARCH: 1.0}


@dataclass
class Row:
    """Medians, in seconds."""

    title: str
    group: Group
    seconds: float
    size_bytes: int
    flops: float
    # By peer, then by idiom.
    idioms: dict[str, dict[str, float]] = field(default_factory=dict)

    def speedup(self, *peers: str) -> float | None:
        """Over the best idiom of these peers, or of all."""
        times = [t for peer in peers or PEERS for t in self.idioms.get(peer, {}).values()]
        return min(times) / self.seconds if times else None


@dataclass
class Outcome:
    name: str
    status: str
    detail: str


@dataclass
class Results:
    rehearsal: bool
    # The geometric mean has a verdict only over all of its rows.
    irregular_rows: int
    hardware: str = ""
    # By peer: what it is, or why it takes no part.
    peers: dict[str, str] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    # By row and peer: why none of its idioms ran.
    unsupported: dict[str, str] = field(default_factory=dict)
    # Bytes read and written, by contender.
    copy_gigabytes_per_second: dict[str, float] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def copy_share(self, row: Row) -> float | None:
        best = max(self.copy_gigabytes_per_second.values(), default=None)
        return best and row.size_bytes / row.seconds / 1e9 / best

    def outcomes(self) -> list[Outcome]:
        found = [Outcome("result", "failed", fault) for fault in self.faults]
        found += [Outcome(PEERS[peer], "skipped", why) for peer, why in self.absent.items()]
        found += [Outcome(name, "skipped", why) for name, why in self.unsupported.items()]
        return found if self.rehearsal else found + self._verdicts()

    def _verdicts(self) -> list[Outcome]:
        found = []
        for row in self.rows:
            if row.group is Group.STREAMING:
                share = self.copy_share(row)
                found.append(_verdict(row.title, share, COPY_SHARE, "of the copy bandwidth"))
            elif row.group in RATIOS:
                found.append(
                    _verdict(row.title, row.speedup(), RATIOS[row.group], "times the best peer")
                )
        count, mean = self._geometric_mean()
        if count == self.irregular_rows:
            return [*found, _verdict("geometric mean", mean, GEOMETRIC_MEAN, "times the best peer")]
        detail = f"only {count} of its {self.irregular_rows} rows were timed beside a peer"
        return [*found, Outcome("geometric mean", "skipped", detail)]

    def _geometric_mean(self, *peers: str) -> tuple[int, float | None]:
        speedups = [row.speedup(*peers) for row in self.rows if row.group is Group.IRREGULAR]
        speedups = list(filter(None, speedups))
        return len(speedups), statistics.geometric_mean(speedups) if speedups else None

    def _cells(self, row: Row) -> list[str]:
        peers = [row.idioms.get(peer) for peer in PEERS]
        times = [figure(min(idioms.values()) * 1e6) if idioms else "" for idioms in peers]
        speedup, share = row.speedup(), self.copy_share(row)
        ratios = [f"{figure(speedup)}x" if speedup else "", f"{share:.0%}" if share else ""]
        return [row.title, *times, figure(row.seconds * 1e6), *ratios]

    def __str__(self) -> str:
        header = ["Work (times in us)", *PEERS.values(), "tensord", "Speedup", "Of copy"]
        rates = self.copy_gigabytes_per_second.items()
        lines = [
            "REHEARSAL: tiny operands on the CPU, whatever the rows say. These are not GPU figures."
        ] * self.rehearsal
        lines += [
            f"{'; '.join([f'tensord on {self.hardware}', *self.peers.values()])}.",
            table(header, list(map(self._cells, self.rows))),
            f"Copies, in GB/s: {', '.join(f'{name} {figure(rate)}' for name, rate in rates)}.",
        ]
        for title, peers in [("the best peer", ()), *((PEERS[p], (p,)) for p in self.peers)]:
            count, mean = self._geometric_mean(*peers)
            if count:
                lines.append(f"Geometric mean of {count} irregular rows: {figure(mean)}x {title}.")
        return "\n".join(lines)

    def to_json(self) -> dict:
        outcomes = list(map(dataclasses.asdict, self.outcomes()))
        return dataclasses.asdict(self) | {"outcomes": outcomes, "table": str(self)}


def _verdict(name: str, value: float | None, target: float, unit: str) -> Outcome:
    if value is None:
        return Outcome(name, "skipped", "there is nothing to compare it with")
    status = "passed" if value >= target else "missed"
    return Outcome(name, status, f"{figure(value)} {unit}; the target is {target:g}")
