"""Times what saves round trips and passes over memory: programs, pipelines, search and merging."""

import asyncio
import contextlib
import statistics
import time
from collections import defaultdict

import numpy as np

import tensord
import tensord.aio

from . import cases, verdicts
from .arena import TABLE, Arena
from .dependent_peers import STEPS
from .peers import PEERS
from .processes import BenchError, Worker, installed, start_tensord
from .report import Section, figure, ms, table
from .settings import Settings, progress
from .wire import Contender, NativeClient

CALLERS = 64
SEARCHED_SHAPE = (2**19, 128)
TENSORFLOW = "TensorFlow remote eager, Python"
PIPELINE = "**A pipeline, Python**"
PROGRAM = "**A compiled function, Python**"


def _raced(settings: Settings, section: Section, selected: list, peer: str, target: float) -> list:
    selected = [case for case in selected if settings.wants_row(f"{case.op} {case.title}")]
    if not selected:
        return []
    with Arena(settings, section, [peer]) as arena:
        measurements = arena.measure_all(selected, TABLE)
    rows = []
    for found in measurements:
        theirs, verdict = ["", ""], ["", "", "no peer"]
        if found.peers:
            theirs = [f"{PEERS[peer].title}: `{found.peers[peer][1]}`", ms(found.peer_seconds)]
            verdict = [
                f"{figure(found.speedup)}x",
                f"{target:g}x",
                verdicts.at_least(found.speedup, target),
            ]
        rows.append([found.case.title, *theirs, *found.our_cells(), *verdict])
    return rows


def _start_dependent(stack: contextlib.ExitStack, settings: Settings) -> list[Contender]:
    own = stack.enter_context
    server = own(start_tensord())
    titles = {"Calls": "A call for each op, Python", "Pipeline": PIPELINE, "Compiled": PROGRAM}
    contenders = [
        Contender(title, own(Worker(f"dependent_peers:{kind}", server.address)), server)
        for kind, title in titles.items()
    ]
    contenders += [
        Contender(f"A {kind}, C++", own(NativeClient(kind, server.address)), server)
        for kind in ("pipeline", "program")
    ]
    if settings.wants_peer("tensorflow") and installed(("tensorflow",)):
        peer = own(Worker("wire_peers:TensorflowServer"))
        address = peer.call("get_address")
        peer.require_loopback()
        contenders.append(
            Contender(TENSORFLOW, own(Worker("dependent_peers:Tensorflow", address)), peer)
        )
    for contender in contenders:
        contender.call("prepare", "small")
        contender.client.require_loopback()
    return contenders


def _dependent_table(settings: Settings) -> str:
    times = defaultdict(list)
    with contextlib.ExitStack() as stack:
        contenders = _start_dependent(stack, settings)
        for _ in range(2 if settings.quick else 7):
            for contender in contenders:
                times[contender.title] += contender.call("sample", 0.1)
    step = {title: statistics.median(seen) / STEPS for title, seen in times.items()}
    targets = {
        PROGRAM: [
            f"at most {verdicts.STEP_SECONDS * 1e6:g} µs",
            verdicts.at_most(step[PROGRAM], verdicts.STEP_SECONDS),
        ]
    }
    if TENSORFLOW in step:
        least = verdicts.DEPENDENT_OPS_OVER_TENSORFLOW
        targets[PIPELINE] = [
            f"{least:g}x",
            verdicts.at_least(step[TENSORFLOW] / step[PIPELINE], least),
        ]
    rows = [
        [
            title,
            f"{figure(seconds * 1e6)} µs",
            f"{figure(step[TENSORFLOW] / seconds)}x" if TENSORFLOW in step else "",
            *targets.get(title, ["", ""]),
        ]
        for title, seconds in step.items()
    ]
    return table([f"{STEPS} dependent ops", "Each", "Speedup", "Target", "Verdict"], rows)


async def _rate(call, queries: np.ndarray, expected: list, seconds: float) -> float:
    """Calls a second, while each caller makes one after another."""
    start = time.perf_counter()

    async def caller(query, wanted) -> int:
        calls = 0
        while time.perf_counter() < start + seconds:
            if not np.allclose(await call(query), wanted, atol=1e-3):
                raise BenchError("a concurrent call gave another result than the same call alone")
            calls += 1
        return calls

    return sum(await asyncio.gather(*map(caller, queries, expected))) / (
        time.perf_counter() - start
    )


async def _merging_rows(address: str, settings: Settings) -> list[list[str]]:
    rng = np.random.default_rng(settings.seed)
    async with tensord.aio.connect(address) as c:
        x = await c.put(rng.standard_normal(SEARCHED_SHAPE, np.float32))
        weights = await c.put(rng.standard_normal((4096, 4096), np.float32))

        async def search(query, merge):
            return (await c.search(x, query, keep=False, merge=merge))[0]

        async def mv(vector, merge):
            return await c.mv(weights, vector, keep=False, merge=merge)

        rows = []
        for title, call, size, target in [
            ("search, 2^19 rows of 128", search, 128, verdicts.MERGED_OVER_UNMERGED),
            ("mv, 4096^2", mv, 4096, None),
        ]:
            progress(f"merging: {title}")
            queries = rng.standard_normal((CALLERS, size), np.float32)
            expected = [await call(query, False) for query in queries]
            rates = {False: [], True: []}
            for _ in range(1 if settings.quick else 3):
                for merge, seen in rates.items():
                    seen.append(
                        await _rate(
                            lambda q, call=call, merge=merge: call(q, merge), queries, expected, 1
                        )
                    )
            alone, merged = map(statistics.median, rates.values())
            verdict = (
                [f"{target:g}x", verdicts.at_least(merged / alone, target)] if target else ["", ""]
            )
            rows.append(
                [title, figure(alone), figure(merged), f"{figure(merged / alone)}x", *verdict]
            )
        return rows


def run(settings: Settings) -> Section:
    section = Section()
    rows = _raced(settings, section, cases.FUSED, "torch", verdicts.FUSED_CHAIN)
    rows += _raced(settings, section, cases.SEARCH, "faiss", verdicts.SWEEP)
    if rows:
        header = [
            "Work",
            "Peer",
            "Its time",
            "Device",
            "Client",
            "Net",
            "Speedup",
            "Target",
            "Verdict",
        ]
        section.blocks.append(table(header, rows))
    if settings.wants_row("dependent ops"):
        section.blocks.append(_dependent_table(settings))
    if settings.wants_row("merging"):
        with start_tensord() as server:
            rows = asyncio.run(_merging_rows(server.address, settings))
        header = [
            f"{CALLERS} callers, calls a second",
            "Unmerged",
            "Merged",
            "Speedup",
            "Target",
            "Verdict",
        ]
        section.blocks.append(table(header, rows))
    return section
