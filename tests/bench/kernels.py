"""The kernel table and the sweep: ops on resident operands, beside each peer."""

import statistics

from . import cases, chart, verdicts
from .arena import SWEEP, TABLE, Arena, Measurement
from .cases import Case
from .peers import LIBRARIES, PEERS
from .processes import installed
from .report import ABSENT, Section, figure, ms, peak_memory, table
from .settings import Settings

CHART = "speedups.svg"
OUR_COLUMNS = ["Device", "Client", "Net"]


def _table_row(found: Measurement, peers: list[str]) -> list[str]:
    limit = found.device.limit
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
    with Arena(settings, section) as arena:
        measurements = arena.measure_all(selected, TABLE)
        memory = peak_memory(arena.server)
    if not measurements:
        return section
    peers = list(filter(settings.wants_peer, LIBRARIES))
    header = ["Work", *(PEERS[name].title for name in peers), "Limit", *OUR_COLUMNS]
    rows = [_table_row(found, peers) for found in measurements]
    largest = max((found.device for found in measurements), key=lambda time: time.size_bytes)
    notes = [
        f"Ceilings: {figure(largest.bytes_per_second / 1e9)} GB/s for a large copy, and "
        f"{figure(largest.flops_per_second / 1e9)} GFLOP/s.",
        memory,
    ]
    if speedups := [found.speedup for found in measurements if found.peers]:
        mean = statistics.geometric_mean(speedups)
        summary = f"Geometric mean of {len(speedups)} rows: **{figure(mean)}x**"
        if len(speedups) == len(cases.TABLE):
            verdict = verdicts.at_least(mean, verdicts.GEOMETRIC_MEAN)
            summary += f" (target {verdicts.GEOMETRIC_MEAN:g}x: {verdict})"
        notes.insert(0, f"{summary}.")
        bars = [(found.case.title, found.speedup) for found in measurements if found.peers]
        section.files[CHART] = chart.speedups(bars, mean)
    section.blocks += [table([*header, "Speedup", "Target", "Verdict"], rows), "\n".join(notes)]
    return section


def run_sweep(settings: Settings, swept: list[Case] = cases.SWEEP) -> Section:
    section = Section()
    selected = [case for case in swept if settings.wants_row(case.title)]
    if not selected:
        return section
    with Arena(settings, section) as arena:
        measurements = arena.measure_all(selected, SWEEP)
        memory = peak_memory(arena.server)
    measurements.sort(key=lambda found: found.speedup if found.peers else 0)
    raced = [found for found in measurements if found.peers]
    met = sum(found.speedup >= verdicts.SWEEP for found in raced)
    on_device = sum(found.device_speedup >= verdicts.SWEEP for found in raced)
    notes = [
        f"Of {len(selected)} cases, {met} are at least as fast as the fastest peer through the "
        f"server, and {on_device} on the device.",
        memory,
    ]
    if absent := [PEERS[name].title for name in LIBRARIES if not installed(PEERS[name].packages)]:
        notes.append(f"Peers that are {ABSENT}: {'; '.join(absent)}.")
    header = ["Case", "Fastest peer", "Its time", *OUR_COLUMNS, "Speedup", "Verdict"]
    section.blocks += ["\n".join(notes), table(header, list(map(_sweep_row, measurements)))]
    return section


def run_elementwise(settings: Settings) -> Section:
    return run_sweep(settings, cases.ELEMENTWISE)
