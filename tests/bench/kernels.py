"""Times ops on resident operands, in turn with each peer: the kernel table and the sweep."""

import contextlib
import statistics
from dataclasses import astuple, dataclass, field

import tensord

from . import cases, verdicts
from .operands import least_bytes
from .peers import PEERS
from .peers.runner import Trial
from .processes import NATIVE, Process, Worker, installed, start_tensord
from .report import ABSENT, Section, figure, ms, peak_memory, table
from .resident import ResidentCall, sample_round_trip
from .settings import Settings, progress


@dataclass(frozen=True)
class Effort:
    rounds: int
    seconds_per_turn: float
    # An idiom that is this many times slower than the best of all peers stops after one turn.
    give_up_ratio: float


QUICK = Effort(rounds=2, seconds_per_turn=0.03, give_up_ratio=1.5)
SWEEP = Effort(rounds=3, seconds_per_turn=0.04, give_up_ratio=2)
TABLE = Effort(rounds=5, seconds_per_turn=0.1, give_up_ratio=float("inf"))

# The same, within one peer, and on a first call, which may have warmed up or compiled something.
OWN_GIVE_UP_RATIO = 1.5
FIRST_CALL_GIVE_UP_SECONDS = 0.25

ROUND_TRIP_SECONDS = 0.02
UNCACHED_BYTES = 4 * cases.N


@dataclass
class Measurement:
    """Medians, in seconds."""

    case: cases.Case
    size_bytes: int
    written_bytes: int
    ours: float
    round_trip: float
    peers: dict[str, tuple[float, str]] = field(default_factory=dict)  # with the best idiom

    @property
    def net(self) -> float:
        return verdicts.net_seconds(self.ours, self.round_trip)

    @property
    def fastest_peer(self) -> str:
        return min(self.peers, key=self.peers.get)

    @property
    def peer_seconds(self) -> float:
        return self.peers[self.fastest_peer][0]

    @property
    def speedup(self) -> float:
        return self.peer_seconds / self.net

    def our_cells(self) -> list[str]:
        return [ms(self.ours), ms(self.net)]


class Arena(contextlib.ExitStack):
    """A server and the peers' processes, of which one runs at a time."""

    def __init__(self, settings: Settings, section: Section):
        super().__init__()
        self._settings = settings
        self._section = section
        self._workers = {}

    def measure_all(self, selected: list[cases.Case], effort: Effort) -> list[Measurement]:
        self.server = self.enter_context(start_tensord())
        self._client = self.enter_context(tensord.connect(self.server.address))
        for name, peer in PEERS.items():
            if self._settings.wants_peer(name) and installed(peer.packages):
                self._workers[name] = self.enter_context(Worker("peers.runner:Runner", name))
        measurements = []
        for number, case in enumerate(selected, 1):
            self._forget()  # which also waits until every peer has started
            try:
                found = self._measure(case, QUICK if self._settings.quick else effort)
            except tensord.Error as error:
                self._fault(f"{case.title}: {error}")
                continue
            ratio = f", {figure(found.speedup)}x" if found.peers else ""
            progress(f"[{number}/{len(selected)}] {case.title}: {ms(found.net)} ms{ratio}")
            measurements.append(found)
        return measurements

    def _fault(self, message: str) -> None:
        progress(f"FAULT {message}")
        self._section.faults.append(message)

    def _ask(self, peer: str, method: str, *arguments: object):
        with self._workers[peer].turn() as worker:
            return worker.call(method, *arguments)

    def _forget(self) -> None:
        for peer in self._workers:
            self._ask(peer, "forget")

    def _measure(self, case: cases.Case, effort: Effort) -> Measurement:
        arguments = case.make_arguments(self._settings.seed)
        ours, round_trips = [], []
        with ResidentCall(self._client, case, arguments) as call:
            result = call.fetch()
            theirs = {idiom: [] for idiom in self._check(case, arguments, result)}
            running = list(theirs)
            for _ in range(effort.rounds):
                ours += call.sample(effort.seconds_per_turn)
                round_trips += sample_round_trip(self._client, case.in_place, ROUND_TRIP_SECONDS)
                for peer, idiom in running:
                    theirs[peer, idiom] += self._ask(peer, "sample", idiom, effort.seconds_per_turn)
                medians = {key: statistics.median(times) for key, times in theirs.items()}
                running = _contenders(medians, effort.give_up_ratio)
        size_bytes = least_bytes([*arguments.values(), result])
        times = map(statistics.median, (ours, round_trips))
        found = Measurement(case, size_bytes, least_bytes(result), *times)
        for (peer, idiom), seconds in sorted(medians.items(), key=lambda item: item[1]):
            found.peers.setdefault(peer, (seconds, idiom))
            self._note(f"{peer}, {idiom}: {ms(seconds)} ms")
        return found

    def _check(self, case: cases.Case, arguments: dict, result: object) -> list[tuple[str, str]]:
        """Compares `result` with that of every idiom, and returns those worth timing."""
        if case.in_place:
            arguments = arguments | {"in_place": True}
        first_calls = {}
        for peer in self._workers:
            trials: list[Trial] = self._ask(peer, "try_idioms", case.op, arguments, result)
            for trial in trials:
                if trial.mismatch:
                    self._fault(f"{case.title}: {peer}, {trial.idiom} disagrees: {trial.mismatch}")
                elif trial.seconds is None:
                    self._note(f"{peer}, {trial.idiom}: unsupported: {trial.unsupported:.150}")
                else:
                    first_calls[peer, trial.idiom] = trial.seconds
        return [
            key
            for key, seconds in first_calls.items()
            if seconds <= _best_of(key[0], first_calls) + FIRST_CALL_GIVE_UP_SECONDS
        ]

    def _note(self, message: str) -> None:
        if self._settings.verbose:
            progress(f"    {message}")


def _best_of(peer: str, times: dict[tuple[str, str], float]) -> float:
    return min(seconds for (name, _), seconds in times.items() if name == peer)


def _contenders(medians: dict[tuple[str, str], float], give_up_ratio: float) -> list:
    return [
        key
        for key, seconds in medians.items()
        if seconds <= OWN_GIVE_UP_RATIO * _best_of(key[0], medians)
        and seconds <= give_up_ratio * min(medians.values())
    ]


def measure_limits() -> verdicts.Limits:
    with Process(NATIVE / "limits") as program:
        return verdicts.Limits(*map(float, program.read_line().split()))


def _table_row(found: Measurement, peers: list[str], limits: verdicts.Limits) -> list[str]:
    # A result that fits the cache need not reach memory.
    written = found.written_bytes if found.written_bytes >= UNCACHED_BYTES else 0
    limit = limits.seconds(found.size_bytes, written, found.case.flops)
    cells = [found.case.title]
    for name in peers:
        if name in found.peers:
            cells.append(ms(found.peers[name][0]))
        else:
            cells.append("" if installed(PEERS[name].packages) else ABSENT)
    cells += [ms(limit), *found.our_cells()]
    if not found.peers:
        return [*cells, "", "", "no peer"]
    target = verdicts.row_target(found.peer_seconds, limit)
    verdict = verdicts.at_least(found.speedup, target)
    return [*cells, f"{figure(found.speedup)}x", f"{target:g}x", verdict]


def _sweep_row(found: Measurement) -> list[str]:
    if not found.peers:
        return [found.case.title, "", "", *found.our_cells(), "", "no peer"]
    seconds, idiom = found.peers[found.fastest_peer]
    verdict = verdicts.at_least(found.speedup, verdicts.SWEEP)
    peer = [f"{found.fastest_peer}: `{idiom}`", ms(seconds)]
    return [found.case.title, *peer, *found.our_cells(), f"{figure(found.speedup)}x", verdict]


def run_table(settings: Settings) -> Section:
    section = Section()
    selected = [case for case in cases.TABLE if settings.wants_row(case.title)]
    if not selected:
        return section
    before = measure_limits()
    with Arena(settings, section) as arena:
        measurements = arena.measure_all(selected, TABLE)
        memory = peak_memory(arena.server)
    # A limit that noise has lowered would ease the targets, so the better of two readings counts.
    after = measure_limits()
    limits = verdicts.Limits(*map(max, astuple(before), astuple(after)))
    peers = list(filter(settings.wants_peer, PEERS))
    header = ["Work", *(PEERS[name].title for name in peers), "Limit", "tensord", "Net"]
    rows = [_table_row(found, peers, limits) for found in measurements]
    notes = [
        f"Limits: {figure(limits.bytes_per_second / 1e9)} GB/s, "
        f"{figure(limits.written_bytes_per_second / 1e9)} GB/s for writes alone, and "
        f"{figure(limits.flops_per_second / 1e9)} GFLOP/s.",
        memory,
    ]
    if speedups := [found.speedup for found in measurements if found.peers]:
        mean = statistics.geometric_mean(speedups)
        summary = f"Geometric mean of {len(speedups)} rows: **{figure(mean)}x**"
        if len(speedups) == len(cases.TABLE):
            verdict = verdicts.at_least(mean, verdicts.GEOMETRIC_MEAN)
            summary += f" (target {verdicts.GEOMETRIC_MEAN:g}x: {verdict})"
        notes.insert(0, f"{summary}.")
    section.blocks += [table([*header, "Speedup", "Target", "Verdict"], rows), "\n".join(notes)]
    return section


def run_sweep(settings: Settings) -> Section:
    section = Section()
    selected = [case for case in cases.SWEEP if settings.wants_row(case.title)]
    if not selected:
        return section
    with Arena(settings, section) as arena:
        measurements = arena.measure_all(selected, SWEEP)
        memory = peak_memory(arena.server)
    measurements.sort(key=lambda found: found.speedup if found.peers else 0)
    speedups = [found.speedup for found in measurements if found.peers]
    met = sum(speedup >= verdicts.SWEEP for speedup in speedups)
    notes = [f"{met} of {len(selected)} cases are at least as fast as the fastest peer.", memory]
    if absent := [peer.title for peer in PEERS.values() if not installed(peer.packages)]:
        notes.append(f"Peers that are {ABSENT}: {'; '.join(absent)}.")
    header = ["Case", "Fastest peer", "Its time", "tensord", "Net", "Speedup", "Verdict"]
    section.blocks += ["\n".join(notes), table(header, list(map(_sweep_row, measurements)))]
    return section
