"""The wide sweep: times every case on the device, then races as many as time allows with the peers.

A cliff is a case that is far slower than its neighbours in a series, or than the fastest peer.
"""

import dataclasses
import json
import statistics
import time
import zlib
from collections.abc import Iterable
from pathlib import Path

import tensord

from . import verdicts
from .arena import QUICK, Arena
from .cases import Case, M, N
from .processes import BenchError
from .report import Section, figure, ms, table
from .resident import DeviceTime, ResidentCall
from .settings import Settings, progress
from .wide_cases import Series, all_series

SECONDS_PER_CASE = 0.012
# Below this, a time is mostly the fixed cost of a call, and says nothing about the work.
SHORTEST_COMPARED_SECONDS = 50e-6
# The share of the time that is kept for the peers.
RACE_SHARE = 0.25
MOST_RACED_BYTES = 100e6
MOST_ROWS = 20


@dataclasses.dataclass
class Record:
    """What is known of one case."""

    title: str
    device: DeviceTime
    raced: bool = False
    # The fastest peer and its idiom, if any has the op, and our time in the same turns.
    peer: str = ""
    peer_seconds: float = 0
    our_seconds: float = 0


class Journal(dict[str, Record]):
    """Records by title. With a file, each is appended to it, and the last for a title counts."""

    def __init__(self, path: Path | None):
        self._path = path
        if path is None:
            return
        try:
            path.touch()
            for fields in map(json.loads, path.read_text().splitlines()):
                self[fields["title"]] = Record(
                    **fields | {"device": DeviceTime(**fields["device"])}
                )
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise BenchError(f"cannot use {path} as a journal: {error}") from None

    def add(self, record: Record) -> None:
        self[record.title] = record
        if self._path:
            with self._path.open("a") as file:
                print(json.dumps(dataclasses.asdict(record)), file=file)


def over_neighbours(series: Series, times: dict[str, DeviceTime]) -> dict[str, float]:
    """How many times the median of its series each case takes, for the same bytes or flops."""
    known = {case.title: times[case.title] for case in series.cases if case.title in times}
    known = {
        title: found
        for title, found in known.items()
        if found.seconds >= SHORTEST_COMPARED_SECONDS and found.limit > 0
    }
    if len(known) < 3:
        return {}
    usual_cost = statistics.median(found.seconds / found.limit for found in known.values())
    ratios = {title: found.seconds / found.limit / usual_cost for title, found in known.items()}
    if series.varies != "dtype":
        return ratios
    # A narrow dtype is no cliff for taking as long for each element as a wide one.
    usual_seconds = statistics.median(found.seconds for found in known.values())
    return {title: min(ratios[title], known[title].seconds / usual_seconds) for title in known}


def _is_huge(case: Case) -> bool:
    return (case.recipe.size or 0) > (4 * M if case.op.startswith("sparse_") else N)


def _can_race(case: Case, found: DeviceTime) -> bool:
    """The target against the peers starts at 2^20 elements, and NumPy has no bfloat16."""
    large_enough = (case.recipe.size or M) >= M
    return large_enough and found.size_bytes <= MOST_RACED_BYTES and case.recipe.dtype != "bfloat16"


def _fixed_shuffle(case: Case) -> int:
    return zlib.crc32(case.title.encode())


class WideSweep:
    def __init__(self, arena: Arena, settings: Settings):
        self._started = time.monotonic()
        self._arena = arena
        self._settings = settings
        self._journal = Journal(settings.journal)
        self._series = all_series({op.name: op.dtypes for op in arena.client.list_ops()})
        every = {case.title: case for series in self._series for case in series.cases}
        self.cases = [case for case in every.values() if settings.wants_row(case.title)]
        self._too_large: list[str] = []

    def run(self) -> None:
        wants_peers = self._settings.peers != frozenset()
        waiting = [case for case in self.cases if case.title not in self._journal]
        waiting.sort(key=lambda case: (_is_huge(case), _is_huge(case) and _fixed_shuffle(case)))
        self._visit(waiting, self._time, 1 - RACE_SHARE if wants_peers else 1)
        steep = self._steep()
        waiting = [case for case in self._raceable() if not self._journal[case.title].raced]
        waiting.sort(key=lambda case: (case.title not in steep, _fixed_shuffle(case)))
        if waiting and wants_peers and self._arena.start_peers():
            self._visit(waiting, self._race, 1)

    def report(self) -> list[str]:
        records = [self._journal[case.title] for case in self.cases if case.title in self._journal]
        steep = self._steep()
        raced = {r.title: r.peer_seconds / r.our_seconds for r in records if r.peer}
        lost = {title for title, speedup in raced.items() if speedup * verdicts.CLIFF_OVER_PEER < 1}
        notes = [
            f"{len(records)} of {len(self.cases)} cases were timed, and {len(steep)} of them cost "
            f"at least {verdicts.CLIFF_OVER_NEIGHBOURS:g} times as much as their neighbours."
        ]
        if raced:
            notes.append(
                f"Of the {len(self._raceable())} that can be raced with a peer, {len(raced)} were: "
                f"{sum(speedup >= verdicts.SWEEP for speedup in raced.values())} are at least as "
                f"fast, and {len(lost)} take over {verdicts.CLIFF_OVER_PEER:g} times as long. The "
                f"geometric mean is {figure(statistics.geometric_mean(raced.values()))}x."
            )
        notes += self._left_out()
        # Those that a peer beats come first, since they show that better can be done.
        cliffs = sorted(lost, key=raced.get) + sorted(steep.keys() - lost, key=steep.get)[::-1]
        shown = cliffs if self._settings.verbose else cliffs[:MOST_ROWS]
        if len(shown) < len(cliffs):
            notes.append(f"These are the worst {len(shown)} of {len(cliffs)}; `-v` lists all.")
        header = ["Case", "Device", "Over neighbours", "Fastest peer", "Its time", "Speedup"]
        rows = [_row(self._journal[title], steep.get(title)) for title in shown]
        return ["\n".join(notes), *([table(header, rows)] if rows else [])]

    def _visit(self, cases: list[Case], step, share: float) -> None:
        for number, case in enumerate(cases, 1):
            if time.monotonic() - self._started > share * self._settings.seconds:
                return
            try:
                step(case)
            except tensord.Error as error:
                if error.reason in ("TOO_LARGE", "MEMORY_FULL"):
                    self._too_large.append(case.title)
                else:
                    self._arena.fault(f"{case.title}: {error}")
            if self._settings.verbose or number % 100 == 0:
                progress(f"[{number}/{len(cases)}] {case.title}")

    def _time(self, case: Case) -> None:
        with ResidentCall(self._arena.client, case, self._settings.seed) as call:
            self._journal.add(Record(case.title, call.time_on_device(SECONDS_PER_CASE)))

    def _race(self, case: Case) -> None:
        # Peers differ among themselves in how narrow dtypes wrap and round.
        found = self._arena.measure(case, QUICK, every_idiom_must_agree=False)
        # A single short timing may have been disturbed, so the better one stays.
        device = min(found.device, self._journal[case.title].device, key=lambda time: time.seconds)
        record = Record(case.title, device, raced=True, our_seconds=found.device.seconds)
        if found.peers:
            record.peer_seconds, idiom = found.peers[found.fastest_peer]
            record.peer = f"{found.fastest_peer}: `{idiom}`"
        self._journal.add(record)

    def _raceable(self) -> list[Case]:
        timed = (case for case in self.cases if case.title in self._journal)
        return [case for case in timed if _can_race(case, self._journal[case.title].device)]

    def _steep(self) -> dict[str, float]:
        times = {title: record.device for title, record in self._journal.items()}
        return {
            title: ratio
            for series in self._series
            for title, ratio in over_neighbours(series, times).items()
            if ratio >= verdicts.CLIFF_OVER_NEIGHBOURS and self._settings.wants_row(title)
        }

    def _left_out(self) -> Iterable[str]:
        if self._too_large:
            yield f"Too large for this machine: {'; '.join(self._too_large)}."
        known = self._journal.keys() | self._too_large
        missing = [case for case in self.cases if case.title not in known]
        if huge := sorted({case.op for case in missing if _is_huge(case)}):
            yield f"Time ran out before the largest size of {', '.join(huge)}."
        if others := sum(not _is_huge(case) for case in missing):
            yield f"{others} smaller cases were not reached; `--seconds` gives more time."


def _row(record: Record, ratio: float | None) -> list[str]:
    cells = [record.title, ms(record.device.seconds), f"{figure(ratio)}x" if ratio else ""]
    if not record.peer:
        return [*cells, "none has it" if record.raced else "", "", ""]
    speedup = record.peer_seconds / record.our_seconds
    return [*cells, record.peer, ms(record.peer_seconds), f"{figure(speedup)}x"]


def run(settings: Settings) -> Section:
    section = Section()
    with Arena(settings, section) as arena:
        sweep = WideSweep(arena, settings)
        if sweep.cases:
            sweep.run()
            section.blocks += sweep.report()
    return section
