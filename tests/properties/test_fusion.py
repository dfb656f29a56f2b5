"""Random programs give the same bits step by step, compiled and pipelined."""

import os

import numpy as np
import pytest
from drawing import ALL_DTYPES, FLOATS, Draw
from record import assert_same
from records_elementwise import RECORDS

import tensord

SEED = int(os.environ.get("TENSORD_TEST_SEED", "0"))
ELEMENTWISE = {op: len(r.arguments.args[0]) for op, r in RECORDS.items() if op != "cast"}
COMMON = ["add", "subtract", "multiply", "where", "maximum"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(scope="module")
def fine_server(start_session_server):
    return start_session_server("--grain", 64, "--threads", 3)


def draw_step(d, values):
    """An op, the positions of its tensors among `values`, and its other arguments."""

    def pick():
        return max(len(values) - d.pick([1, 1, 1, 2, 3, d.int(1, len(values))]), 0)

    x = pick()
    if d.chance(0.7):
        op = d.pick(COMMON if d.chance(0.4) else list(ELEMENTWISE))
        tensors = [x, pick(), pick()][: ELEMENTWISE[op]]
        return (
            (op, tensors[:-1], [d.pick([2, -1.5, True])])
            if tensors[1:] and d.chance(0.2)
            else (op, tensors, [])
        )
    rank = values[x].ndim
    return d.pick(
        [
            ("cast", [x], [d.pick(ALL_DTYPES + FLOATS)]),
            ("flip", [x], [d.axes(rank)]),
            ("flip", [x], [d.axes(rank)]),
            ("broadcast_add", [x, pick()], [d.axes(rank)]),
            ("broadcast_copy", [x, pick()], [d.axes(rank)]),
            ("diag", [x], [d.int(-1, 1)]),
            ("ger", [x, pick()], []),
            ("matmul", [x, pick()], []),
            ("cross", [x, pick()], []),
            ("nonzero", [x], []),
            ("histc", [x], [values[x].shape[-1] if rank else 3, -2, 2]),
            ("scatter_add", [x], [0, np.zeros((1,) * rank, int), 1]),
            ("gather", [x], [0, np.zeros((1,) * rank, int)]),
        ]
    )


def run_step(client, values, step):
    op, tensors, rest = step
    return getattr(client, op)(*(values[position] for position in tensors), *rest)


def draw_program(client, seed):
    """Inputs, valid steps, and the values that a call for each step gives."""
    d = Draw([SEED, seed], np.dtype("float32"), flavour="special")
    side = d.pick([3, 3, 8, 33, 130])
    shapes = [(side, side), (side,), (side, 1), (), (2, side, side)]
    inputs = []
    for _ in range(d.int(1, 4)):
        d.dtype = d.pick(FLOATS * 3 + ALL_DTYPES)
        inputs.append(d.dense(d.pick(shapes), summed=False))
    values, steps = list(inputs), []
    for _ in range(d.pick([3, 10, 30, 200 if side < 33 else 30])):
        step = draw_step(d, values)
        if step[0] in ("nonzero", "ger", "diag") and values[step[1][0]].size > 1000:
            continue
        try:
            result = run_step(client, values, step)
        except tensord.Error:
            continue
        if result.size < 100_000:
            values.append(result)
            steps.append(step)
    outputs = [len(values) - 1, *(d.int(0, len(values) - 1) for _ in range(d.int(0, 2)))]
    return inputs, steps, outputs, [values[position] for position in outputs]


@pytest.mark.parametrize("batch", range(8))
def test_random_programs(fine_server, batch):
    with tensord.connect(fine_server.address) as client:
        for seed in range(25 * batch, 25 * batch + 25):
            inputs, steps, outputs, expected = draw_program(client, seed)

            def function(*values, steps=steps, outputs=outputs):
                values = list(values)
                for step in steps:
                    values.append(run_step(client, values, step))
                return [values[position] for position in outputs]

            try:
                assert_same(client.compile(function)(*inputs), expected)
                residents = [client.put(x) for x in inputs]
                with client.pipeline():
                    results = function(*residents)
                assert_same([result.numpy() for result in results], expected)
                assert_same([x.numpy() for x in residents], inputs)
            except (AssertionError, tensord.Error) as error:
                error.add_note(
                    f"seed {seed}: {[(x.dtype, x.shape) for x in inputs]} {steps} {outputs}"
                )
                raise


@pytest.mark.parametrize("seed", range(12))
def test_a_loop_gives_the_bits_of_its_rounds(fine_server, seed):
    d = Draw([SEED, seed], FLOATS[seed % 4], flavour="rough")
    side, times = d.pick([2, 40]), d.pick([1, 2, 7, 300])
    with tensord.connect(fine_server.address) as c:
        matrix = c.put((d.dense((side, side)) / side).astype(d.dtype))

        def body(x, y):
            return y, c.tanh(c.flip(x) * 0.5 + (matrix @ y if seed % 3 else y))

        start = state = c.put(d.dense((side,))), c.put(d.dense((side,)))
        for _ in range(times):
            state = body(*state)
        assert_same([x.numpy() for x in c.loop(times, body, *start)], [x.numpy() for x in state])


def test_writing_a_fused_result_over_its_own_input(client):
    x = np.arange(100_000.0)
    resident = client.put(x)
    client.compile(lambda x: client.flip(x) * 2 + x, out=resident)(resident)
    assert_same(resident.numpy(), x[::-1] * 2 + x)
