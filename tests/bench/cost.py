"""Measures what the server costs: its start, its idling, and the memory of large inline calls."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import grpc
import numpy as np
from google.protobuf.message_factory import GetMessageClass

import tensord

from . import verdicts
from .processes import BenchError, Server, start_tensord
from .report import Section, figure, megabytes, ms, table
from .schema import op_service
from .settings import Settings, progress
from .wire_peers import UNLIMITED


def _first_answer(server: Server) -> None:
    _flip_by_client(server.address, np.arange(3))


def _start(settings: Settings) -> list[list[str]]:
    times = []
    for _ in range(3 if settings.quick else 9):
        started = time.perf_counter()
        with start_tensord() as server:
            _first_answer(server)
            times.append(time.perf_counter() - started)
    seconds, target = statistics.median(times), verdicts.START_SECONDS
    verdict = verdicts.at_most(seconds, target)
    return [["Start to first answer", f"{ms(seconds)} ms", f"{ms(target)} ms", verdict]]


def _idle(settings: Settings) -> list[list[str]]:
    seconds = 2 if settings.quick else 10
    with start_tensord() as server:
        _first_answer(server)
        time.sleep(0.2)
        before = server.cpu_seconds()
        time.sleep(seconds)
        share = (server.cpu_seconds() - before) / seconds
        memory = server.memory("VmRSS")
    most_memory, most_cpu = verdicts.IDLE_BYTES, verdicts.IDLE_CPU_SHARE
    sizes = map(megabytes, (memory, most_memory))
    return [
        ["Idle memory", *sizes, verdicts.at_most(memory, most_memory)],
        [
            "Idle CPU, of one core",
            f"{share:.2%}",
            f"{most_cpu:.1%}",
            verdicts.at_most(share, most_cpu),
        ],
    ]


def _flip_by_client(address: str, x: np.ndarray) -> np.ndarray:
    with tensord.connect(address) as client:
        return client.flip(x)


def _flip_in_one_message(address: str, x: np.ndarray) -> np.ndarray:
    method = op_service().methods_by_name["Flip"]
    request = GetMessageClass(method.input_type)(
        x={"dense": {"dtype": "DTYPE_FLOAT32", "shape": x.shape, "data": x.tobytes()}},
        options={"max_inline_bytes": 2 * x.nbytes},
    )
    with grpc.insecure_channel(address, UNLIMITED) as channel:
        reply = channel.unary_unary("/tensord.v1.OpService/Flip")(request.SerializeToString())
    result = GetMessageClass(method.output_type).FromString(reply)
    return np.frombuffer(result.outputs[0].dense.data, x.dtype)


def _inline(flip: Callable, mebibytes: int, how: str, settings: Settings) -> list[list[str]]:
    x = np.random.default_rng(settings.seed).random(mebibytes << 18, dtype=np.float32)
    with start_tensord() as server:
        _first_answer(server)
        idle = server.memory("VmRSS")
        for _ in range(3):  # what one call leaves behind counts against the next
            if not np.array_equal(flip(server.address, x), x[::-1]):
                raise BenchError(f"the flip of {mebibytes} MiB {how} is wrong")
        growth = server.memory("VmHWM") - idle
    ratio, target = growth / (2 * x.nbytes), verdicts.INLINE_MEMORY_OVER_PAYLOAD
    title = f"Peak memory over idle, flip of {mebibytes} MiB {how}"
    measured = f"{megabytes(growth)}, {figure(ratio)}x operand and result"
    return [[title, measured, f"{target:g}x", verdicts.at_most(ratio, target)]]


MEASURES = {
    "start": _start,
    "idle": _idle,
    "inline, one message": partial(_inline, _flip_in_one_message, 60, "in one message"),
    "inline, streamed": partial(_inline, _flip_by_client, 256, "from Python, streamed"),
}


def run(settings: Settings) -> Section:
    rows = []
    for name in filter(settings.wants_row, MEASURES):
        progress(name)
        rows += MEASURES[name](settings)
    return Section([table(["", "Measured", "At most", "Verdict"], rows)] if rows else [])
