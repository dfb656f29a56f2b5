"""Errors, deadlines and Ctrl-C."""

import pickle
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from client_helpers import PATIENCE_SECONDS, handles, memory_used, python_process, wait_until

import tensord

# Squaring an integer matrix of this shape takes many seconds.
SLOW = (5000, 5000)


def test_an_error_has_a_code_and_a_reason_and_pickles(client):
    with pytest.raises(tensord.Error, match=r"^Mm: .*\[2,3\]") as caught:
        client.mm(np.zeros((2, 3)), np.zeros((2, 3)))
    assert caught.value.code == grpc.StatusCode.INVALID_ARGUMENT
    assert caught.value.reason == "SHAPE_MISMATCH"
    for error in (caught.value, tensord.ArgumentError("wrong")):
        twin = pickle.loads(pickle.dumps(error))
        assert (type(twin), twin.args, vars(twin)) == (type(error), error.args, vars(error))


def test_options_reach_the_server(client):
    assert client.flip([1, 2], device="cpu", priority="high", timeout=np.inf).tolist() == [2, 1]
    for call in (client.flip, client.put):
        with pytest.raises(tensord.Error, match="cuda:99") as caught:
            call([1], device="cuda:99")
        assert caught.value.reason == "NO_SUCH_DEVICE"


@pytest.mark.parametrize("size", [1, 10**6], ids=["inline", "streamed"])
def test_an_unreachable_server_gives_one_line(size):
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistened.getsockname()[1]}"
        with tensord.connect(address) as client, pytest.raises(tensord.Error) as caught:
            client.flip(np.zeros(size))
    assert caught.value.code == grpc.StatusCode.UNAVAILABLE
    assert str(caught.value).startswith(f"cannot reach tensord at {address} (")
    assert "\n" not in str(caught.value) and caught.value.__suppress_context__


def test_a_client_finds_a_restarted_server(start_server, tmp_path_factory):
    address = f"unix:{tmp_path_factory.mktemp('s')}/socket"
    first = start_server("--listen", address)
    with tensord.connect(address) as client:
        x = client.put([1])
        first.stop()
        start_server("--listen", address)

        def handle_is_unknown():
            with pytest.raises(tensord.Error) as caught:
                x.numpy()
            return caught.value.code == grpc.StatusCode.NOT_FOUND

        wait_until(handle_is_unknown)


def test_loopback_ignores_a_proxy(server, monkeypatch):
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{unlistened.getsockname()[1]}")
        for name in ("no_proxy", "no_grpc_proxy"):
            monkeypatch.delenv(name, raising=False)
        with tensord.connect(server.address) as client:
            assert client.flip([1, 2]).tolist() == [2, 1]


@pytest.fixture
def idle(start_server):
    """A client of a server that no other test uses."""
    with tensord.connect(start_server().address) as client:
        yield client


def test_a_timeout_covers_the_whole_call_and_leaves_nothing(idle):
    x = np.broadcast_to(np.int64(3), SLOW)
    for timeout in (0, 0.02, 0.5):
        with (
            tensord.connect(idle.address, timeout=timeout) as hasty,
            pytest.raises(tensord.Error, match="timeout") as caught,
        ):
            hasty.mm(x, x, keep=True)
        assert caught.value.code == grpc.StatusCode.DEADLINE_EXCEEDED
        wait_until(lambda: memory_used(idle) == 0 and not handles(idle))


@pytest.mark.parametrize("keep", [True, False])
@pytest.mark.parametrize("op", ["diag", "meshgrid"])
def test_results_whose_answer_is_lost_are_released(idle, monkeypatch, op, keep):
    x = np.ones(3000)  # The results are too large to come inline.
    bystander = idle.put([1])
    with tensord.connect(idle.address) as client:
        connection = client._session.connection
        made = []

        def lose_the_answer(*request):
            monkeypatch.undo()
            connection.call(*request)
            made.extend(handles(idle) - {bystander.handle})
            raise KeyboardInterrupt

        monkeypatch.setattr(connection, "call", lose_the_answer)
        with pytest.raises(KeyboardInterrupt):
            getattr(client, op)([x, x] if op == "meshgrid" else x, keep=keep)
        assert len(made) == (2 if op == "meshgrid" else 1)
        wait_until(lambda: handles(idle) == {bystander.handle})


def test_close_ends_a_running_call(idle):
    x = idle.put(np.broadcast_to(np.int64(3), SLOW))
    resting = memory_used(idle)
    with ThreadPoolExecutor(1) as pool, tensord.connect(idle.address) as other:
        call = pool.submit(other.mm, x, x)
        wait_until(lambda: memory_used(idle) > resting)
    assert call.exception(PATIENCE_SECONDS).reason == "CLIENT_CLOSED"
    wait_until(lambda: memory_used(idle) == resting)


def interrupted(statement):
    """A program that outlives Ctrl-C, so that only a cancel can end its call on the server."""
    return f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            while True:
                {statement}
        except KeyboardInterrupt:
            print("interrupted")
            input()
        assert c.flip([1, 2]).tolist() == [2, 1]
    """


def interrupt(process):
    process.send_signal(signal.SIGINT)
    assert process.stdout.readline() == "interrupted\n"


def test_ctrl_c_cancels_the_call_on_the_server(idle):
    x = idle.put(np.broadcast_to(np.int64(3), SLOW))
    resting = memory_used(idle)
    statement = f"x = c.attach({x.handle!r}); c.mm(x, x, out=x)"
    with python_process(idle.address, interrupted(statement)) as process:
        wait_until(lambda: memory_used(idle) > resting)
        interrupt(process)
        wait_until(lambda: memory_used(idle) == resting)
        assert x.refresh().version == 1
        print(file=process.stdin)


@pytest.mark.parametrize(
    ("statement", "bytes_by_then"),
    [
        ("c.put(np.broadcast_to(1.0, 2**26)).release()", 1),
        (f"x = np.broadcast_to(3, {SLOW}); c.mm(x, x)", 8 * SLOW[0] * SLOW[1] * 3 // 2),
        ("c.diag(np.ones(8000))", None),
    ],
    ids=["upload", "compute", "download"],
)
def test_ctrl_c_releases_temporaries(idle, statement, bytes_by_then):
    with python_process(idle.address, interrupted(statement)) as process:
        wait_until(lambda: memory_used(idle) >= bytes_by_then if bytes_by_then else handles(idle))
        interrupt(process)
        wait_until(lambda: memory_used(idle) == 0 and not handles(idle))
        print(file=process.stdin)


def assert_leaves_one_tensor(idle, source):
    """Runs a program that says when it is done, and then waits for a line."""
    with python_process(idle.address, source) as process:
        assert process.stdout.readline() == "done\n"
        wait_until(lambda: len(handles(idle)) == 1)
        print(file=process.stdin)


@pytest.mark.parametrize(
    "statement",
    [
        "c.flip(x, keep=False)",
        "c.meshgrid([x, x])",
        "c.put(np.zeros(300_000))",
        "c.put([[1], [2]]).numpy(1)",
        "with tensord.connect() as other: other.put([1])",
    ],
    ids=["inline", "kept", "upload", "download", "first call and close"],
)
def test_ctrl_c_at_each_step_blocks_no_thread_and_leaks_nothing(idle, statement):
    source = f"""
        import gc, itertools, signal, threading, time
        x = c.put([1, 2])

        def work():
            {statement}

        def interrupt_at(step):
            # Python runs handlers as a function starts and after a built-in one returns.
            def profile(frame, event, _):
                nonlocal step
                if event in ("call", "c_return") and (step := step - 1) < 0:
                    sys.setprofile(None)
                    signal.raise_signal(signal.SIGINT)

            try:
                sys.setprofile(profile)
                work()
                sys.setprofile(None)
            except KeyboardInterrupt as interrupt:
                return interrupt
            assert step >= 0 or in_finalizer, "the interrupt was lost"
            return step < 0

        def note_finalizer(unraisable):
            assert unraisable.exc_type is KeyboardInterrupt, unraisable
            in_finalizer.append(unraisable.exc_type)

        sys.unraisablehook = note_finalizer  # Python itself drops an interrupt there.
        work()
        gc.freeze()
        for step in itertools.count():
            in_finalizer = []
            # Held, as a prompt holds its last exception.
            if not (interrupt := interrupt_at(step)):
                break
            assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
            other_thread = threading.Thread(target=x.numpy)
            other_thread.start()
            other_thread.join()
            del interrupt
            x.numpy()
            gc.collect()
        assert step > 50
        while threading.active_count() > 2:  # This thread and the keeper.
            time.sleep(0.01)
        print("done")
        input()
    """
    assert_leaves_one_tensor(idle, source)


def test_interrupts_at_random_moments_block_no_thread_and_leak_nothing(idle):
    source = """
        import itertools, random, signal, threading
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        lost = []
        sys.unraisablehook = lost.append  # Python drops an interrupt that lands in a finalizer.
        x = c.put([1, 2])
        for _ in range(200):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 3e-3))
                for keep in itertools.cycle([False, True]):
                    c.flip(x, keep=keep)
                    c.meshgrid([x, x], keep=keep)
                    if lost:
                        raise lost.pop().exc_type
            except KeyboardInterrupt:
                pass
        threading.Thread(target=lambda: print("done" if x.numpy().all() else "")).start()
        input()
    """
    assert_leaves_one_tensor(idle, source)


def test_a_handler_that_raises_nothing_runs_at_once_and_cancels_nothing(idle):
    x = idle.put(np.broadcast_to(np.int64(3), SLOW))
    resting = memory_used(idle)
    source = f"""
        import signal
        def warn(*_):
            signal.signal(signal.SIGINT, signal.default_int_handler)
            print("interrupted")
        signal.signal(signal.SIGINT, warn)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        x = c.attach({x.handle!r})
        try:
            while True:
                c.mm(x, x, out=x)
        except SystemExit:
            assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    """
    with python_process(idle.address, source) as process:
        wait_until(lambda: memory_used(idle) > resting)
        interrupt(process)
        process.terminate()
    assert x.refresh().version == 1
