import inspect
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from client_helpers import handles, paused, python_process, run_python, wait_until
from numpy.testing import assert_array_equal

import tensord

X = np.arange(6.0)


@pytest.fixture
def own(start_server):
    """A client of a server with 64 MiB, which no other test uses."""
    with tensord.connect(start_server("--memory-limit", "64MiB").address) as client:
        yield client


def test_steps_do_not_wait_for_the_server(start_server):
    server = start_server()
    with tensord.connect(server.address) as client:
        x = client.put(X)
        with client.pipeline(), paused(server):
            for _ in range(1000):
                x = client.flip(x) + 1
        assert_array_equal(x.numpy(), X + 1000)


def test_steps_run_without_being_asked_for(server, client):
    x = client.put(X)
    with tensord.connect(server.address) as other, client.pipeline():
        seen = other.attach(x.handle)
        x += 1
        wait_until(lambda: seen.refresh().version == 2)


def test_only_the_results_still_held_outlive_the_block(own):
    with own.pipeline():
        x = own.put(X)
        for number in range(20_000):
            x = x + 1
            if number == 9:
                early = x
    assert (x.shape, x.version) == ((6,), 1)
    assert_array_equal([early.numpy(), x.numpy()], [X + 10, X + 20_000])
    held = {x.handle, early.handle}
    wait_until(lambda: handles(own) == held)
    del x, early
    wait_until(lambda: not handles(own))


def test_dropped_results_and_operands_make_room_for_later_steps(own):
    block, index = np.ones(2**20), np.zeros(1, int)
    with own.pipeline():
        x = own.put(block)
        for number in range(100):
            x = own.scatter_add(x, 0, index, 1) + (block if number % 5 == 0 else 0)
        assert x.numpy(0, 2).tolist() == [121, 21]


def test_an_array_may_change_after_its_step(client):
    array = np.zeros(100_000)
    with client.pipeline():
        results = []
        for number in range(3):
            array[:] = number
            results.append(client.add(array, 0))
    assert [set(result.numpy()) for result in results] == [{0}, {1}, {2}]


def test_other_calls_come_after_the_steps_before_them(client):
    x = client.put(np.zeros(2**19))
    with client.pipeline():
        before = x + 1
        client.put(np.full(2**19, 5.0), out=x)
        after = x + 1
        x *= 2
        assert x.version == 3
        assert_array_equal(client.add(x, 1, keep=False), 11)
        last = x + 1
        x.release()
    assert [result.numpy(0, 1)[0] for result in (before, after, last)] == [1, 6, 11]


def test_an_operand_that_is_dropped_lives_until_its_step(client):
    operands = [client.put(np.ones(2**18)) for _ in range(5)]
    with client.pipeline():
        total = operands.pop()
        while operands:
            total = total + operands.pop()
            client._session.keeper.flush()
    assert_array_equal(total.numpy(), 5)


def test_a_failure_names_its_line_and_stops_the_steps_after_it(client):
    counter = client.put([0])
    with client.pipeline():
        counter += 1
        good = client.add(X, 1)
        bad = client.gather(good, 0, [99])
        line = inspect.currentframe().f_lineno - 1
        counter += 10
        later = good * 2
        with pytest.raises(tensord.Error) as caught:
            good.numpy()
        counter += 100
    assert caught.value.reason == "INDEX_OUT_OF_RANGE"
    assert str(caught.value).startswith("Gather") and str(caught.value).endswith(
        f"{__file__}:{line})"
    )
    assert_array_equal(good.numpy(), X + 1)
    assert (counter.item(), counter.version) == (101, 3)
    for result in (bad, later):
        with pytest.raises(tensord.Error, match="Gather"):
            result + 1


def test_the_end_of_the_block_raises_a_failure_that_nothing_has_read(client):
    with pytest.raises(tensord.Error, match="Matmul"), client.pipeline():
        client.matmul(X, X[:2])


def test_the_steps_before_an_exception_take_effect(client):
    x = client.put(X)
    with pytest.raises(KeyError), client.pipeline():
        x += 1
        raise KeyError
    assert_array_equal(x.numpy(), X + 1)


def test_a_result_outlasts_its_lease_while_it_is_held(client):
    with client.pipeline(lease=1):
        x = client.add(X, 1)
        time.sleep(1.5)
        y = x + 1
    assert_array_equal(y.numpy(), X + 2)
    assert x.lease == 1


def test_the_block_is_one_threads_but_its_results_are_anyones(client):
    with ThreadPoolExecutor(1) as thread, client.pipeline():
        x = client.add(X, 1)
        assert isinstance(thread.submit(client.add, X, 1).result(), np.ndarray)
        assert_array_equal(thread.submit(lambda: (x * 2).numpy()).result(), 2 * X + 2)


def test_many_threads_each_with_a_pipeline(client):
    def count(start):
        with client.pipeline():
            x = client.put([start])
            for _ in range(500):
                x = x + 1
            return x.item()

    before = threading.active_count()
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(count, range(32))) == list(range(500, 532))
    wait_until(lambda: threading.active_count() <= before + 1)


def test_a_timeout_ends_the_stream_and_later_steps_open_another(start_server):
    server = start_server()
    with tensord.connect(server.address) as client, client.pipeline():
        x = client.put(X)
        assert x.shape == (6,)
        with paused(server), pytest.raises(tensord.Error) as caught:
            (x + 1).numpy(timeout=0.2)
        assert caught.value.code == grpc.StatusCode.DEADLINE_EXCEEDED
        assert_array_equal((x + 2).numpy(), X + 2)


def test_a_killed_client_leaves_no_result(own):
    source = """
        with c.pipeline():
            held = [c.add([1], n) for n in range(10)]
            sys.stdin.readline()
            os._exit(0)
    """
    with python_process(own.address, source) as process:
        wait_until(lambda: len(handles(own)) == 10)
        print(file=process.stdin, flush=True)
    wait_until(lambda: not handles(own))


def test_ctrl_c_cancels_the_steps_and_the_client_goes_on(own):
    source = """
        import signal, threading
        x = c.put(np.ones((600, 600)) / 600)
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            with c.pipeline():
                y = x
                while True:
                    y = y @ x
        except KeyboardInterrupt:
            print(c.add(1, 2))
    """
    assert run_python(own.address, source) == "3\n"
    wait_until(lambda: not handles(own))


def test_an_unreachable_server_is_named(tmp_path):
    client = tensord.connect(f"unix:{tmp_path}/none")
    with client, pytest.raises(tensord.Error, match="cannot reach"), client.pipeline():
        client.add(X, 1)


def test_unknown_options_are_refused(client):
    with pytest.raises(tensord.ArgumentError, match="keep"):
        client.pipeline(keep=True)


def test_a_failure_that_another_thread_meets_reaches_the_block_too(client):
    total = client.put(np.zeros(2))
    with ThreadPoolExecutor(1) as thread, client.pipeline():
        total += 1
        total += np.ones(5)
        assert thread.submit(lambda: total.shape).exception().reason == "SHAPE_MISMATCH"
        with pytest.raises(tensord.Error, match="Add"):
            total += 10
    assert_array_equal(total.numpy(), 1)


def test_two_pipelines_write_the_same_tensors_in_opposite_orders(client):
    tensors = [client.put([0]), client.put([0])]

    def count(order):
        with client.pipeline():
            for x in tensors[::order] * 700:
                x += 1

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(count, [1, -1]))
    assert [x.item() for x in tensors] == [1400, 1400]


def test_its_options_reach_the_calls_that_are_not_steps(client):
    with client.pipeline(lease=77):
        x = client.put(np.zeros(2**19))
        results = [x, client.add(x, 1, timeout=100), client.compile(lambda x: x + 1)(x)]
    assert [result.lease for result in results] == [77] * 3


def test_closing_the_client_waits_for_the_steps(server, client):
    x, other = client.put(X), tensord.connect(server.address)
    with other.pipeline():
        other.add(x, 1, out=other.attach(x.handle))
        other.close()
    assert_array_equal(x.numpy(), X + 1)
