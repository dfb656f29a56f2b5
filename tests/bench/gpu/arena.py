"""Checks a case, then times the server and the peers on it in turn."""

import contextlib
import statistics

import tensord

from ..cases import Case
from ..compare import op_difference
from ..processes import BenchError, Server, Worker, installed
from ..resident import compile_chain, download, for_peers, make_chain_operands
from ..settings import progress
from .cases import Group, shrunk
from .results import PEERS, Results, Row

ROUNDS = 3
COPIED_BYTES = 1 << 30
PEER_ENVIRONMENT = {
    # PyTorch before 2.10 counts cuBLAS as deterministic only with this.
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "CUPY_CACHE_IN_MEMORY": "1",
    "CUPY_TF32": "0",
}


class Arena(contextlib.ExitStack):
    def __init__(self, results: Results, device: str):
        super().__init__()
        self._results = results
        self._device = device
        self._seconds_per_turn = 0.01 if results.rehearsal else 0.15
        self._workers: dict[str, Worker] = {}

    def start(self, server_command: list[str]) -> None:
        server = self.enter_context(Server(*server_command, "--listen", "127.0.0.1:0"))
        self.callback(lambda: progress(server.last_messages()))
        self._client = self.enter_context(tensord.connect(server.address, timeout=120))
        devices = {device.name: device.description for device in self._client.info().devices}
        self._results.hardware = devices[self._device]
        for peer in PEERS:
            stands_in = self._results.rehearsal and peer == "cupy"
            if installed(("scipy" if stands_in else peer,)):
                self._start_peer(peer)
            else:
                self._results.absent[peer] = "it is not installed"

    def _start_peer(self, peer: str) -> None:
        arguments = ("gpu.runner:GpuRunner", peer, self._results.rehearsal)
        worker = self.enter_context(Worker(*arguments, environment=PEER_ENVIRONMENT))
        try:
            self._results.peers[peer] = worker.call("describe")
            self._workers[peer] = worker
        except BenchError as error:
            progress(str(error))
            self._results.absent[peer] = f"it did not start: {str(error).strip().splitlines()[-1]}"

    def _ask(self, peer: str, what: str, method: str, *arguments):
        """A peer that fails gives None and starts again, so that only this figure is lost."""
        try:
            return self._workers[peer].call(method, *arguments)
        except BenchError as error:
            progress(str(error))
            self._results.faults.append(f"{what}: {PEERS[peer]} failed; the log says how")
            del self._workers[peer]
            self._start_peer(peer)
            return None

    def measure_copy(self) -> None:
        """By each contender, so that a slow copy of ours cannot flatter the shares."""
        size_bytes = COPIED_BYTES >> 10 if self._results.rehearsal else COPIED_BYTES
        rates = self._results.copy_gigabytes_per_second
        for peer in list(self._workers):
            if times := self._ask(peer, "copy", "sample_copy", size_bytes, self._seconds_per_turn):
                rates[peer] = 2 * size_bytes / statistics.median(times) / 1e9
        # Reversing two rows is a plain copy of each.
        recipe = tensord.Recipe(shapes={"x": [2, size_bytes // 8]}, parameters={"axes": [0]})
        try:
            rates["tensord"] = self._benchmark("flip", recipe).gigabytes_per_second
        except tensord.Error as error:
            self._results.faults.append(f"copy: {error}")

    def measure(self, group: Group, case: Case) -> Row | None:
        """Returns None if the server's CPU gives another result than its GPU."""
        recipe = shrunk(case.recipe) if self._results.rehearsal else case.recipe
        if case.op == "chain":
            arguments = make_chain_operands(self._client, recipe, self._device)
            work, extra = compile_chain(self._client, case), recipe.parameters
            results = [work.options(device=device)(**arguments) for device in (self._device, "cpu")]
        else:
            arguments = self._client.make_operands(case.op, recipe, device=self._device)
            arguments.pop("minlength", None)  # As in the CPU's table, bincount finds it.
            work, extra, call = case.op, {}, getattr(self._client, case.op)
            results = [call(**arguments, device=device) for device in (self._device, "cpu")]
        result, on_cpu = download(results)
        if mismatch := op_difference(case.op, result, on_cpu):
            self._results.faults.append(f"{case.title}: the CPU disagrees: {mismatch}")
            return None
        idioms = self._agreeing_idioms(
            case, for_peers(arguments, recipe.whole_slices) | extra, result
        )
        return self._time(group, case, work, arguments, idioms)

    def _agreeing_idioms(self, case: Case, arguments: dict, result) -> list[tuple[str, str]]:
        idioms = []
        for peer in list(self._workers):
            self._workers[peer].call("forget")
            trials = self._ask(peer, case.title, "try_idioms", case.op, arguments, result)
            for trial in trials or []:
                name = f"{case.title}: {PEERS[peer]}, {trial.idiom}"
                if trial.mismatch:
                    self._results.faults.append(f"{name} disagrees: {trial.mismatch}")
                elif trial.seconds is None:
                    progress(f"{name} is unsupported: {trial.unsupported:.300}")
                else:
                    idioms.append((peer, trial.idiom))
            if trials and all(trial.unsupported is not None for trial in trials):
                self._results.unsupported[f"{case.title}: {PEERS[peer]}"] = trials[0].unsupported
        return idioms

    def _benchmark(self, op: str | tensord.Compiled, operands):
        limits = {"max_seconds": self._seconds_per_turn, "tolerance": 0, "skip_ceilings": True}
        return self._client.benchmark(op, operands, device=self._device, **limits)

    def _time(
        self, group: Group, case: Case, work, arguments: dict, idioms: list[tuple[str, str]]
    ) -> Row:
        ours, theirs, failed = [], {key: [] for key in idioms}, set()
        for _ in range(ROUNDS):
            response = self._benchmark(work, arguments)
            ours.append(response.timing.median_nanos / 1e9)
            for peer, idiom in idioms:
                if peer in failed:
                    continue
                if times := self._ask(peer, case.title, "sample", idiom, self._seconds_per_turn):
                    theirs[peer, idiom].append(statistics.median(times))
                else:
                    failed.add(peer)
        row = Row(case.title, group, statistics.median(ours), response.bytes, response.flops)
        for (peer, idiom), medians in theirs.items():
            if peer not in failed:
                row.idioms.setdefault(peer, {})[idiom] = statistics.median(medians)
        return row
