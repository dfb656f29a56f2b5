"""Times the wire: tensord, the peers and a bare gRPC echo, taking turns in rounds."""

import concurrent.futures
import contextlib
import os
import secrets
import statistics
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tensord

from . import verdicts
from .processes import (
    NATIVE,
    PEER_ENVIRONMENT,
    TENSORD,
    Process,
    Server,
    Worker,
    installed,
    start_tensord,
)
from .report import ABSENT, Section, figure, peak_memory, table
from .settings import Settings, progress
from .wire_peers import ELEMENTS

BULK_BYTES = 2 * 4 * ELEMENTS["bulk"]  # both directions count

# The key that --peers takes, then the title, the classes' prefix and the packages needed.
PEERS = {
    "torch-rpc": ("torch.distributed.rpc", "TorchRpc", ("torch",)),
    "grpcio": ("grpcio server calling PyTorch", "Grpcio", ("torch",)),
    "flight": ("Arrow Flight, Python", "Flight", ("pyarrow",)),
    "tensorflow": ("TensorFlow remote eager", "Tensorflow", ("tensorflow",)),
}
ROWS = {
    "small": "small op",
    "bulk": "bulk",
    "loaded": "p99 beside a long product",
    "flood": "p99 and share under a flood",
}
FLOOD_FACTOR = 8
TOKEN = "with a token"
TLS = "with a token and TLS"
SECONDS_PER_TURN = {"small": 0.1, "bulk": 0.2}
# The chunked floors receive while they send, which no op can. This one is shown, but not judged by.
HELD_FLOOR = "Floor, Python, 1 MiB chunks, send then receive"


class NativeClient(Process):
    """native/wire_client.cc, behind the methods of a Python client."""

    def __init__(self, kind: str, address: str, environment: dict[str, str] | None = None):
        super().__init__(NATIVE / "wire_client", kind, address, environment=environment)

    def call(self, method: str, argument: object) -> list[float]:
        argument = ELEMENTS[argument] if method == "prepare" else argument
        return [float(word) for word in self.ask(f"{method} {argument}").split()]


@dataclass
class Contender:
    title: str
    client: Worker | NativeClient
    server: Process
    works: tuple[str, ...] = ("small", "bulk")

    def call(self, method: str, argument: object) -> list[float]:
        with self.server.turn(), self.client.turn():
            return self.client.call(method, argument)


def _ours(language: str, guard: str = "") -> str:
    return f"tensord, {language}, {guard}" if guard else f"**tensord, {language}**"


def _floor(language: str, chunked: bool = False) -> str:
    return f"Floor, {language}, {'1 MiB chunks' if chunked else 'one message'}"


def _guarded_contenders(stack: contextlib.ExitStack, guard: str) -> list[Contender]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tensord-bench-")))
    (folder / "tokens").write_text(f"bench {secrets.token_hex(32)}")
    flags = ["--data-dir", folder, "--token-file", folder / "tokens"]
    server = stack.enter_context(start_tensord(*flags, *["--tls-name", "bench"] * (guard == TLS)))
    file = folder / "tensord.json"
    subprocess.run([TENSORD, "credentials", "--data-dir", folder, "-o", file], check=True)
    settings = {"TENSORD_CREDENTIALS": str(file)}
    native = stack.enter_context(NativeClient("tensord", server.address, settings))
    python = stack.enter_context(
        Worker("wire_peers:TensordClient", server.address, environment=PEER_ENVIRONMENT | settings)
    )
    works = ("small", "bulk") if guard == TLS else ("small",)
    return [
        Contender(_ours("C++", guard), native, server, works),
        Contender(_ours("Python", guard), python, server, works),
    ]


def _start_contenders(stack: contextlib.ExitStack, server: Server, peers: list) -> list[Contender]:
    own = stack.enter_context
    echo = own(Server(NATIVE / "echo_server"))

    def python(prefix: str, address: str) -> Worker:
        return own(Worker(f"wire_peers:{prefix}Client", address))

    def native(kind: str, address: str) -> NativeClient:
        return own(NativeClient(kind, address))

    contenders = [
        Contender(_ours("C++"), native("tensord", server.address), server),
        Contender(_floor("C++"), native("echo", echo.address), echo),
        Contender(_floor("C++", True), native("chunked-echo", echo.address), echo, ("bulk",)),
        Contender(_ours("Python"), python("Tensord", server.address), server),
        Contender(_floor("Python"), python("Echo", echo.address), echo),
        Contender(_floor("Python", True), python("ChunkedEcho", echo.address), echo, ("bulk",)),
        Contender(HELD_FLOOR, python("HeldEcho", echo.address), echo, ("bulk",)),
        *_guarded_contenders(stack, TOKEN),
        *_guarded_contenders(stack, TLS),
    ]
    for title, prefix, _ in peers:
        progress(f"starting {title}")
        peer = own(Worker(f"wire_peers:{prefix}Server"))
        address = peer.call("get_address")
        peer.require_loopback()
        contenders.append(Contender(title, python(prefix, address), peer))
    # Once it has answered, a contender has opened all its sockets, and is paused.
    for contender in contenders:
        contender.call("prepare", "small")
        contender.server.require_loopback()
        contender.client.require_loopback()
    return contenders


def _medians(contenders: list[Contender], work: str, rounds: int) -> dict[str, float]:
    entered = [contender for contender in contenders if work in contender.works]
    for contender in entered:
        contender.call("prepare", work)
    times = defaultdict(list)
    for number in range(rounds):
        progress(f"[{number + 1}/{rounds}] {ROWS[work]}")
        for contender in entered:
            # A peer whose single call outlasts its turn is no rival, and would fill the run.
            seen = times[contender.title]
            if len(seen) < 3 or min(seen) < SECONDS_PER_TURN[work]:
                seen += contender.call("sample", SECONDS_PER_TURN[work])
    return {title: statistics.median(seen) for title, seen in times.items()}


@contextlib.contextmanager
def _products(address: str, size: int, calls: int, priority: str) -> Iterator[list[float]]:
    """Keeps `calls` products going on one connection, and gives the times at which they end."""
    stop = threading.Event()
    ends: list[float] = []
    with tensord.connect(address) as c, concurrent.futures.ThreadPoolExecutor(calls) as pool:
        matrix = c.put(np.random.default_rng(0).random((size, size), dtype=np.float32))

        def multiply():
            while not stop.is_set():
                c.mm(matrix, matrix, priority=priority).release()
                ends.append(time.perf_counter())

        loops = [pool.submit(multiply) for _ in range(calls)]
        try:
            yield ends
        finally:
            stop.set()
        for loop in loops:
            loop.result()


def _p99(native: Contender, seconds: float) -> float:
    native.client.call("prepare", "small")
    return float(np.percentile(native.client.call("sample", seconds), 99))


def _loaded_row(native: Contender, seconds: float) -> list[str]:
    progress(ROWS["loaded"])
    server = native.server
    with server.turn(), native.client.turn(), _products(server.address, 4096, 1, "normal"):
        return _p99_row("beside a long product", _p99(native, seconds))


def _flood_rows(native: Contender, seconds: float) -> list[list[str]]:
    progress(ROWS["flood"])
    address = native.server.address
    # With fewer calls than two for each worker, a caller would at times have none waiting.
    light_calls = 2 * min(len(os.sched_getaffinity(0)), 16)
    with (
        native.server.turn(),
        native.client.turn(),
        _products(address, 1024, FLOOD_FACTOR * light_calls, "high") as flood,
    ):
        p99 = _p99(native, seconds)
        with _products(address, 1024, light_calls, "normal") as light:
            start = time.perf_counter()
            time.sleep(seconds)
            counts = [sum(end > start for end in ends) for ends in (light, flood)]
    title = (
        f"A caller's share of products, beside one with {FLOOD_FACTOR} times the calls, all high"
    )
    return [
        _p99_row("under a flood of products", p99),
        [title, f"{counts[0] / sum(counts):.0%}", "none", ""],
    ]


def _p99_row(setting: str, p99: float) -> list[str]:
    target = verdicts.LOADED_P99_SECONDS
    cells = [f"{p99 * 1e6:.0f} µs", f"at most {target * 1e6:.0f} µs"]
    return [f"Small op from C++ {setting}, p99", *cells, verdicts.at_most(p99, target)]


def _ratio_row(title: str, ratio: float, target: float, most: bool = False) -> list[str]:
    verdict = (verdicts.at_most if most else verdicts.at_least)(ratio, target)
    return [title, f"{figure(ratio)}x", f"at {'most' if most else 'least'} {target:g}x", verdict]


def _target_rows(small: dict, bulk: dict) -> list[list[str]]:
    rows = []
    for language, target in verdicts.SMALL_OP_OVER_FLOOR.items() if small else ():
        ratio = small[_ours(language)] / small[_floor(language)]
        rows.append(_ratio_row(f"Small op from {language}, of the floor", ratio, target, most=True))
        ratio = small[_ours(language, TOKEN)] / small[_ours(language)]
        title = f"Small op from {language} with a token, of one without"
        rows.append(_ratio_row(title, ratio, verdicts.SMALL_OP_WITH_TOKEN, most=True))
    if peers := [bulk[title] for title, *_ in PEERS.values() if title in bulk]:
        ratio = min(peers) / bulk[_ours("C++")]
        title = "Bulk rate from C++, of the best peer"
        rows.append(_ratio_row(title, ratio, verdicts.BULK_OVER_BEST_PEER))
    if bulk:
        ratio = min(bulk[_floor("Python")], bulk[_floor("Python", True)]) / bulk[_ours("Python")]
        title = "Bulk rate from Python, of the better floor"
        rows.append(_ratio_row(title, ratio, verdicts.BULK_OF_FLOOR))
        ratio = bulk[HELD_FLOOR] / bulk[_ours("Python")]
        title = "Bulk rate from Python, of the send-then-receive floor"
        rows.append([title, f"{figure(ratio)}x", "none", ""])
    return rows


def run(settings: Settings) -> Section:
    wanted = [work for work, title in ROWS.items() if settings.wants_row(title)]
    if not wanted:
        return Section()
    peers = [peer for key, peer in PEERS.items() if settings.wants_peer(key)]
    present = [peer for peer in peers if installed(peer[2]) and {"small", "bulk"} & set(wanted)]
    rounds = 3 if settings.quick else 10
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(start_tensord())
        contenders = _start_contenders(stack, server, present)
        small = _medians(contenders, "small", 2 * rounds) if "small" in wanted else {}
        bulk = _medians(contenders, "bulk", rounds) if "bulk" in wanted else {}
        loaded = [_loaded_row(contenders[0], 0.4 * rounds)] if "loaded" in wanted else []
        loaded += _flood_rows(contenders[0], 0.4 * rounds) if "flood" in wanted else []
        memory = peak_memory(server)
    rows = [
        [
            title,
            f"{small[title] * 1e6:.0f} µs" if title in small else "",
            f"{figure(BULK_BYTES / bulk[title] / 1e9)} GB/s" if title in bulk else "",
        ]
        for title in (contender.title for contender in contenders)
        if title in small | bulk
    ]
    rows += [[title, ABSENT, ABSENT] for title, _, packages in peers if not installed(packages)]
    blocks = [table(["", "Small op, round trip", "32 MiB there and back"], rows)] if rows else []
    targets = table(["", "Measured", "Target", "Verdict"], _target_rows(small, bulk) + loaded)
    return Section([*blocks, targets, memory])
