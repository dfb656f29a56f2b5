"""tensord's side of a case: its operands on the server, and the two ways to time a call on them."""

import contextlib
import dataclasses
import functools
import statistics

import numpy as np

import tensord

from .cases import Case
from .operands import Rows, Sparse
from .peers.elementwise import CHAINS
from .timing import sample

FIRST_RUNS = 3


@dataclasses.dataclass(frozen=True)
class DeviceTime:
    """What the server's Benchmark says of a case."""

    seconds: float
    size_bytes: int
    flops: float
    # The device's ceilings: for a copy of as many bytes, and for multiply-adds.
    bytes_per_second: float
    flops_per_second: float

    @property
    def limit(self) -> float:
        """The least time that work with this much traffic and arithmetic can take."""
        return max(self.size_bytes / self.bytes_per_second, self.flops / self.flops_per_second)


def download(value):
    """An operand or a result, with its tensors on the host."""
    if isinstance(value, list):
        return list(map(download, value))
    if isinstance(value, tensord.Resident):
        value = value.numpy()
    if not isinstance(value, tensord.Sparse):
        return value
    indices = value.indices
    rising = bool((np.diff(np.ravel_multi_index(tuple(indices.T), value.shape)) > 0).all())
    return Sparse(value.shape, indices, value.values, value.layout, rising)


def for_peers(arguments: dict, whole_slices: bool) -> dict:
    """The server's operands in the form that the peers take."""
    loaded = {name: download(value) for name, value in arguments.items()}
    if whole_slices:
        index = loaded["index"]
        loaded["index"] = Rows(np.ascontiguousarray(index[:, 0]), index.shape[1])
    return loaded


def _release(value: object) -> None:
    if isinstance(value, list):
        for item in value:
            _release(item)
    elif isinstance(value, tensord.Resident):
        value.release()


class ResidentCall(contextlib.AbstractContextManager):
    def __init__(self, client: tensord.Client, case: Case, seed: int):
        self._client = client
        self._case = case
        self._recipe = dataclasses.replace(case.recipe, seed=seed)
        self._release_result = (lambda result: None) if case.in_place else _release
        self._arguments = self._make()

    def __exit__(self, failure, *_) -> None:
        # After a failure the server may be gone, and a second error would hide the first.
        with contextlib.suppress(*([tensord.Error] if failure else [])):
            _release(list(self._arguments.values()))

    def operands(self) -> dict:
        """Downloads the arguments. An update in place changes them, so this comes first."""
        in_place = {"in_place": True} if self._case.in_place else {}
        return for_peers(self._arguments, self._recipe.whole_slices) | in_place

    def fetch(self):
        """Makes the call once, and downloads the result."""
        result = self._call()
        value = download(result)
        self._release_result(result)
        return value

    def sample(self, seconds: float) -> list[float]:
        """Times calls from the client."""
        return sample(self._call, seconds, before=self._unsort, release=self._release_result)

    def time_on_device(self, seconds: float) -> DeviceTime:
        """Never in place, since a benchmark leaves its operands as they are."""
        if self._case.sorts:
            times = []
            while len(times) < FIRST_RUNS and sum(times) < 10 * seconds:
                self._unsort()
                response = self._benchmark(max_seconds=1e-6, max_runs=1)
                times.append(response.timing.first_nanos / 1e9)
        else:
            response = self._benchmark(max_seconds=seconds, tolerance=0)
            times = [response.timing.median_nanos / 1e9]
        return DeviceTime(
            statistics.median_low(times),
            response.bytes,
            response.flops,
            response.ceilings.copy_at_size_gigabytes_per_second * 1e9,
            response.ceilings.fma_gigaflops_per_second * 1e9,
        )

    def _benchmark(self, **limits):
        op = self._case.op
        return self._client.benchmark(op, self._arguments, device="cpu", min_runs=1, **limits)

    def _call(self):
        out = {"out": self._arguments["x"]} if self._case.in_place else {}
        return getattr(self._client, self._case.op)(**self._arguments, **out)

    def _unsort(self) -> None:
        """The server remembers a tensor's sorted form, so each timed call gets a new tensor."""
        if self._case.sorts:
            _release(list(self._arguments.values()))
            self._arguments = self._make()

    def _make(self) -> dict:
        def make(recipe: tensord.Recipe) -> dict:
            return self._client.make_operands(self._case.op, recipe, device="cpu")

        arguments = make(self._recipe)
        if self._case.y_dtype:
            other = make(dataclasses.replace(self._recipe, dtype=self._case.y_dtype))
            arguments["y"], other["y"] = other["y"], arguments["y"]
            _release(list(other.values()))
        # A shift would turn integers into floats.
        if self._case.shift and next(iter(arguments.values())).dtype.kind not in "biu":
            first = next(iter(arguments))
            with arguments[first] as unshifted:
                arguments[first] = unshifted + self._case.shift
        # It only says how many bins the indices are drawn from; the op is left to find that.
        arguments.pop("minlength", None)
        return arguments


class ChainCall(ResidentCall):
    """One of CHAINS, as a compiled function."""

    def __init__(self, client: tensord.Client, case: Case, seed: int):
        self._function = compile_chain(client, case)
        super().__init__(client, case, seed)

    def operands(self) -> dict:
        return {**super().operands(), **self._recipe.parameters}

    def _benchmark(self, **limits):
        return self._client.benchmark(
            self._function, self._arguments, device="cpu", min_runs=1, **limits
        )

    def _call(self):
        return self._function(**self._arguments)

    def _make(self) -> dict:
        return make_chain_operands(self._client, self._recipe, "cpu")


def compile_chain(client: tensord.Client, case: Case) -> tensord.Compiled:
    return client.compile(functools.partial(CHAINS[case.recipe.parameters["formula"]], client))


def make_chain_operands(client: tensord.Client, recipe: tensord.Recipe, device: str) -> dict:
    made = client.make_operands("add", dataclasses.replace(recipe, parameters={}), device=device)
    return {"x": made["a"], "y": made["b"]}


def sample_round_trip(client: tensord.Client, in_place: bool, seconds: float) -> list[float]:
    """Times a call that is made like a case's, and has next to nothing to compute."""
    with ResidentCall(client, Case("flip", x=[4], in_place=in_place), seed=0) as call:
        return call.sample(seconds)
