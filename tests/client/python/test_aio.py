import asyncio

import grpc
import numpy as np
import pytest
from client_helpers import handles, memory_used, paused, wait_until
from numpy.testing import assert_array_equal

import tensord
import tensord.aio

X = np.arange(6.0)
LARGE = np.arange(2.0**21)


@pytest.fixture
def own_server(start_server):
    return start_server("--memory-limit", "128MiB")


def in_a_loop(test):
    """Gives a coroutine a client and its server."""

    def run(own_server):
        async def main():
            async with tensord.aio.connect(own_server.address) as c:
                await test(c, own_server)

        asyncio.run(main())

    return run


@in_a_loop
async def test_ops_residents_and_operators(c, _):
    assert_array_equal(await c.flip(X), X[::-1])
    async with await c.put(X) as x:
        await c.add(x, 1, out=x)
        assert_array_equal(await (await (x * 2)).numpy(), 2 * X + 2)
        assert (await (await c.attach(x.handle)).refresh()).version == x.version == 2
        assert await (await (x @ x)).item() == 91
        with pytest.raises(tensord.ArgumentError, match="await"):
            bool(x)
    assert await c.list_tensors() == []


@in_a_loop
async def test_large_operands_and_results(c, _):
    assert_array_equal(await c.flip(LARGE), LARGE[::-1])
    assert_array_equal(await c.ger(LARGE[:1500], LARGE[:1500]), np.outer(*[LARGE[:1500]] * 2))
    assert await c.list_tensors() == []


@in_a_loop
async def test_many_calls_at_once(c, _):
    results = await asyncio.gather(*(c.add(X, n) for n in range(500)))
    assert_array_equal(results, X + np.arange(500)[:, None])


@in_a_loop
async def test_the_loop_runs_while_calls_wait(c, server):
    x = await c.put(X)
    with paused(server):
        calls = [c.flip(X), c.flip(LARGE), x.numpy(), c.compile(lambda x: x + 1)(X), c.info()]
        tasks = list(map(asyncio.ensure_future, calls))
        await asyncio.sleep(0.2)
        assert not any(task.done() for task in tasks)
    assert_array_equal((await asyncio.gather(*tasks))[3], X + 1)


@in_a_loop
async def test_errors_and_timeouts(c, server):
    with pytest.raises(tensord.Error) as caught:
        await c.matmul(X, X[:2])
    assert caught.value.reason == "SHAPE_MISMATCH"
    with paused(server), pytest.raises(tensord.Error) as caught:
        await c.flip(X, timeout=0.05)
    assert caught.value.code == grpc.StatusCode.DEADLINE_EXCEEDED


@in_a_loop
async def test_cancelling_a_task_cancels_its_call(c, server):
    x = await c.put(np.ones((2000, 2000), np.int64))
    endless = c.compile(lambda x: c.loop(10_000, lambda y: y @ x, x))
    with tensord.connect(server.address) as observer:
        resting = memory_used(observer)
        for call in (lambda: c.matmul(x, x), lambda: endless(x)):
            task = asyncio.ensure_future(call())
            await asyncio.to_thread(wait_until, lambda: memory_used(observer) > resting + 2**24)
            task.cancel()
            await asyncio.to_thread(wait_until, lambda: memory_used(observer) < resting + 2**24)
            assert handles(observer) == {x.handle}


@in_a_loop
async def test_dropped_tensors_make_room(c, _):
    x = await c.put(np.zeros(2**22))
    for _ in range(10):
        x = await (x + 1)
    assert_array_equal(await x.numpy(0, 1), [10])


@in_a_loop
async def test_compile_and_loop(c, _):
    assert_array_equal(await c.compile(lambda x: c.relu(x - 2) * 2)(X), np.maximum(X - 2, 0) * 2)
    assert_array_equal(await c.loop(5, lambda x: x * 2, X), 32 * X)


@in_a_loop
async def test_each_task_has_its_own_pipeline(c, _):
    async def count(start):
        async with c.pipeline():
            x = await c.put([start])
            for _ in range(3000 * start):
                x = await (x + 1)
            assert await c.add(1, 1, keep=False) == 2
        return await x.item()

    assert await asyncio.gather(*map(count, range(4))) == [0, 3001, 6002, 9003]
    with pytest.raises(tensord.Error, match="Matmul"):
        async with c.pipeline():
            await c.matmul(X, X[:2])


@in_a_loop
async def test_operators_that_nothing_could_await_are_refused(c, _):
    a, b = await c.put([1]), await c.put([2])
    assert not await (await (a == b)).item()
    with pytest.raises(tensord.ArgumentError, match="`is`"):
        [a, b].remove(b)
    with pytest.raises(tensord.ArgumentError, match="out=x"):
        a += 1


@in_a_loop
async def test_waiting_for_another_tasks_pipeline_leaves_the_loop_free(c, server):
    x, written = await c.put(X), asyncio.Event()

    async def read():
        await written.wait()
        return await c.add(x, 1, keep=False)

    reader = asyncio.ensure_future(read())
    async with c.pipeline():
        with paused(server):
            await c.add(x, 1, out=x)
            written.set()
            await asyncio.sleep(0.1)
        assert_array_equal(await reader, X + 2)
