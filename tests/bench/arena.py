"""Checks a case against the peers, then times tensord and each of them on it in turn."""

import contextlib
import statistics
from dataclasses import dataclass, field

import tensord

from . import verdicts
from .cases import Case
from .peers import LIBRARIES, PEERS
from .peers.runner import Trial
from .processes import Worker, installed, start_tensord
from .report import Section, figure, ms
from .resident import ChainCall, DeviceTime, ResidentCall, sample_round_trip
from .settings import Settings, progress


@dataclass(frozen=True)
class Effort:
    rounds: int
    seconds_per_turn: float
    # An idiom that is this many times slower than the best of all peers stops after one turn.
    give_up_ratio: float


QUICK = Effort(rounds=2, seconds_per_turn=0.015, give_up_ratio=1.5)
SWEEP = Effort(rounds=3, seconds_per_turn=0.025, give_up_ratio=1.5)
TABLE = Effort(rounds=5, seconds_per_turn=0.1, give_up_ratio=3)

# The same, within one peer, and on a first call, which may have warmed up or compiled something.
OWN_GIVE_UP_RATIO = 1.5
FIRST_CALL_GIVE_UP_SECONDS = 0.25

ROUND_TRIP_SECONDS = 0.01


@dataclass
class Measurement:
    """Medians, in seconds."""

    case: Case
    device: DeviceTime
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

    @property
    def device_speedup(self) -> float:
        return self.speedup if self.case.in_place else self.peer_seconds / self.device.seconds

    def our_cells(self) -> list[str]:
        device = "" if self.case.in_place else ms(self.device.seconds)
        return [device, ms(self.ours), ms(self.net)]


class Arena(contextlib.ExitStack):
    """A server and the peers' processes, of which one runs at a time."""

    def __init__(self, settings: Settings, section: Section, peers=LIBRARIES):
        super().__init__()
        self._peers = peers
        self._settings = settings
        self._section = section
        self._workers = {}

    def __enter__(self):
        super().__enter__()
        self.server = self.enter_context(start_tensord())
        self.client = self.enter_context(tensord.connect(self.server.address))
        return self

    def start_peers(self) -> bool:
        """Returns whether there are any."""
        for name in self._peers:
            if self._settings.wants_peer(name) and installed(PEERS[name].packages):
                self._workers[name] = self.enter_context(Worker("peers.runner:Runner", name))
        self._forget()  # which also waits until every peer has started
        return bool(self._workers)

    def measure_all(self, selected: list[Case], effort: Effort) -> list[Measurement]:
        self.start_peers()
        measurements = []
        for number, case in enumerate(selected, 1):
            try:
                found = self.measure(case, QUICK if self._settings.quick else effort)
            except tensord.Error as error:
                self.fault(f"{case.title}: {error}")
                continue
            ratio = f", {figure(found.speedup)}x" if found.peers else ""
            progress(f"[{number}/{len(selected)}] {case.title}: {ms(found.net)} ms{ratio}")
            measurements.append(found)
        return measurements

    def fault(self, message: str) -> None:
        progress(f"FAULT {message}")
        self._section.faults.append(message)

    def _ask(self, peer: str, method: str, *arguments: object):
        with self._workers[peer].turn() as worker:
            return worker.call(method, *arguments)

    def _forget(self) -> None:
        for peer in self._workers:
            self._ask(peer, "forget")

    def measure(self, case: Case, effort: Effort, every_idiom_must_agree=True) -> Measurement:
        self._forget()
        ours, on_device, round_trips = [], [], []
        kind = ChainCall if case.op == "chain" else ResidentCall
        with kind(self.client, case, self._settings.seed) as call:
            theirs = {idiom: [] for idiom in self._check(case, call, every_idiom_must_agree)}
            running = list(theirs)
            for _ in range(effort.rounds):
                ours += call.sample(effort.seconds_per_turn)
                on_device.append(call.time_on_device(effort.seconds_per_turn / 2))
                round_trips += sample_round_trip(self.client, case.in_place, ROUND_TRIP_SECONDS)
                for peer, idiom in running:
                    theirs[peer, idiom] += self._ask(peer, "sample", idiom, effort.seconds_per_turn)
                medians = {key: statistics.median(times) for key, times in theirs.items()}
                running = _contenders(medians, effort.give_up_ratio)
        device = sorted(on_device, key=lambda time: time.seconds)[(len(on_device) - 1) // 2]
        found = Measurement(case, device, *map(statistics.median, (ours, round_trips)))
        for (peer, idiom), seconds in sorted(medians.items(), key=lambda item: item[1]):
            found.peers.setdefault(peer, (seconds, idiom))
            self._note(f"{peer}, {idiom}: {ms(seconds)} ms")
        return found

    def _check(self, case: Case, call: ResidentCall, every_idiom_must_agree: bool) -> list:
        """Compares our result with that of every idiom, and returns those worth timing."""
        if not self._workers:
            return []
        arguments, result = call.operands(), call.fetch()
        first_calls, mismatches = {}, []
        for peer in self._workers:
            trials: list[Trial] = self._ask(peer, "try_idioms", case.op, arguments, result)
            for trial in trials:
                if trial.mismatch:
                    mismatches.append(f"{peer}, {trial.idiom} disagrees: {trial.mismatch}")
                elif trial.seconds is None:
                    self._note(f"{peer}, {trial.idiom}: unsupported: {trial.unsupported:.150}")
                else:
                    first_calls[peer, trial.idiom] = trial.seconds
        for mismatch in mismatches:
            report = self.fault if every_idiom_must_agree or not first_calls else self._note
            report(f"{case.title}: {mismatch}")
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
