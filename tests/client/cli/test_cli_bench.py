"""`tensorctl bench` against a real server. Times are only ever bounded from below."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import time

import numpy as np
import pytest

QUICK = ("--duration", 0.01)
SMALL = ("--size", 1000, *QUICK)
PATIENCE = 120


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def shapes(case):
    return {operand["name"]: operand["shape"] for operand in case["device"]["operands"]}


@contextlib.contextmanager
def under_load(ctl, *words):
    """Yields a bench of flip, once the server holds results beside its one operand."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # The time on the device ends early, at the server's limit of runs.
    with ctl.start("bench", "flip", "--size", 8, *words, **pipes) as process:
        try:
            wait_until(lambda: len(ctl.handles()) > 1 or process.poll() is not None)
            yield process
        finally:
            process.kill()


def test_one_op_tells_where_the_time_goes(ctl):
    table = ctl("bench", "mm", *SMALL, "--operands", "resident,inline", "--json", "report.json")
    for word in ["ceilings", "GB/S", "OF FMA", "P99", "WIRE", "QUEUE", "COPY", "COMPUTE", "inline"]:
        assert word in table
    with open("report.json") as file:
        report = json.load(file)
    assert (report["format"], report["format_version"]) == ("tensorctl-bench", 1)
    platform = report["hosts"][0]["platform"]
    assert platform["hardware"] == ctl.json("info")["devices"][0]["description"]
    assert platform["build"]
    (case,) = report["cases"]
    (m, k), (_, n) = shapes(case).values()
    assert case["device"]["flops"] == 2 * m * k * n
    assert [load["level"]["operands"] for load in case["loads"]] == ["resident", "inline"]
    for load in case["loads"]:
        assert load["answered"] >= 3
        assert not load["errors"]
        latency = list(load["latency"].values())
        assert latency == sorted(latency)
        assert load["split"]["wire_nanos"] > 0 < load["split"]["compute_nanos"]
    assert not ctl.handles()


def test_the_suite_runs_every_op_both_ways(ctl):
    report = ctl.json("bench", "--size", 300, "--duration", 0.001, "--operands", "resident,inline")
    assert len(report["cases"]) == len(ctl.json("ops")["ops"])
    for case in report["cases"]:
        assert [(load["errors"], case["error"]) for load in case["loads"]] == [({}, "")] * 2
    assert not ctl.handles()


def test_the_suite_leaves_out_ops_that_lack_the_dtype(ctl):
    words = ("--size", 300, "--duration", 0.001, "--device-only", "--dtype", "complex64")
    cases = {case["op"]: case for case in ctl.json("bench", *words)["cases"]}
    assert cases["mm"]["device"]
    assert not cases["histc"]["device"]
    assert "complex64" in cases["histc"]["note"]


def test_sweeps_combine(ctl):
    sweeps = ("--size", "16:256", "--dtype", "int8,float64", "--concurrency", "1:4", "--rate", 500)
    cases = ctl.json("bench", "flip", *sweeps, *QUICK)["cases"]
    made = [case["device"]["operands"][0] for case in cases]
    assert [(x["dtype"], np.prod(x["shape"])) for x in made] == [
        (dtype, size) for dtype in ["int8", "float64"] for size in [16, 64, 256]
    ]
    levels = [(load["level"]["concurrency"], load["level"]["rate"]) for load in cases[0]["loads"]]
    assert levels == [(1, 0), (2, 0), (4, 0), (0, 500)]


def test_flags_shape_the_operands(ctl):
    def run(*words):
        (case,) = ctl.json("bench", *words, *QUICK)["cases"]
        return case

    assert shapes(run("mm", "--shape", "3x4", "--shape", "b=4,5")) == {"a": [3, 4], "b": [4, 5]}
    assert run("histc", "--size", 99, "--bins", 7)["device"]["results"][0]["shape"] == [7]
    sparse = run("to_dense", "--shape", "100x100", "--density", 0.1, "--sparse-layout", "coo")
    (x,) = sparse["device"]["operands"]
    assert (x["layout"], x["nnz"]) == ("coo", 1000)
    reset = run("sparse_reset_shape", "--shape", "5x5", "--size", 4, "--op-shape", "6,7")
    assert reset["device"]["results"][0]["shape"] == [6, 7]
    assert list(shapes(run("scatter", "--size", 99, "--src", 2.5))) == ["x", "index"]


def test_own_operands_are_used_and_the_rest_are_made_to_fit(ctl):
    np.save("a.npy", np.ones((6, 9)))
    handle = ctl("put", "float64:[1,2,3,4,5,6,7,8,9]").strip()
    for more in [(), ("--b", handle)]:
        words = ("--a", "a.npy", *more, "--operands", "resident,inline", *QUICK)
        (case,) = ctl.json("bench", "mv", *words)["cases"]
        assert shapes(case) == {"a": [6, 9], "b": [9]}
        assert {operand["dtype"] for operand in case["device"]["operands"]} == {"float64"}
        assert len(case["loads"]) == 2
    assert ctl.handles() == {handle}


def test_large_inline_operands_are_streamed(ctl):
    words = ("--size", "2M", "--operands", "inline", "--concurrency", 2, *QUICK)
    (load,) = ctl.json("bench", "flip", *words)["cases"][0]["loads"]
    assert not load["errors"]
    assert load["interference"]["other_calls"] == 0
    assert not ctl.handles()


def test_hosts_stand_side_by_side(ctl, cli_server, start_server):
    addresses = [cli_server.address, start_server("--memory-limit", "64MiB").address]
    words = [word for address in addresses for word in ("--address", address)]
    table = ctl("bench", "nonzero", *words, *SMALL, "--operands", "resident", "--json", "r.json")
    rows = [line.split() for line in table.splitlines() if line.startswith("nonzero")]
    assert [row[2:4] for row in rows] == [[address, "cpu"] for address in addresses] * 2
    with open("r.json") as file:
        first, second = json.load(file)["cases"]
    # The number of results depends on the data.
    assert first["device"]["results"] == second["device"]["results"]


def test_a_stall_shows_in_an_open_loop(make_ctl, start_server):
    server = start_server("--memory-limit", "64MiB")
    ctl = make_ctl(server.address)
    load = ("--rate", 200, "--max-outstanding", 2, "--warmup", 0, "--duration", 2, "--json")
    with under_load(ctl, *load) as process:
        os.kill(server.pid, signal.SIGSTOP)
        try:
            time.sleep(1.1)
        finally:
            os.kill(server.pid, signal.SIGCONT)
        output, _ = process.communicate(timeout=PATIENCE)
    (load,) = json.loads(output)["cases"][0]["loads"]
    assert load["answered"] + load["unsent"] == 400
    if load["latency"]["max_nanos"] < 1e9:
        pytest.skip("this test was too slow to stop the server during the load")
    # Only two of the 400 requests were in flight, too few to reach p99 by themselves.
    assert load["latency"]["p99_nanos"] > 0.5e9


@pytest.mark.parametrize("load", [("--concurrency", 8), ("--rate", 300)])
def test_ctrl_c_leaves_nothing_behind(ctl, load):
    with under_load(ctl, *load, "--duration", 1, "--warmup", 3000, "--csv", "out.csv") as process:
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors) == (-signal.SIGINT, b"tensorctl: interrupted\n")
    assert b"On the device" in output
    assert not os.listdir()
    wait_until(lambda: not ctl.handles())


def test_other_calls_are_reported(ctl):
    with under_load(ctl, "--rate", 1000, "--duration", 0.01, "--warmup", 3000) as other:

        def is_marked():
            (case,) = ctl.json("bench", "flip", "--size", 8, "--concurrency", 1, *QUICK)["cases"]
            return case["loads"][0]["interference"]["other_calls"] > 0

        wait_until(is_marked)
        other.terminate()
        other.wait(PATIENCE)


def test_progress_shows_on_a_terminal(ctl):
    reader, terminal = pty.openpty()
    done = ctl.run("bench", "flip", *SMALL, stderr=terminal)
    shown = os.read(reader, 1 << 16)
    os.close(terminal)
    os.close(reader)
    assert done.returncode == 0
    assert b"[1/1] flip size=1000: on the device" in shown


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("mm --device cuda:77", "cuda:77"),
        ("mm --size 2^44", "RESOURCE_EXHAUSTED"),
        ("mm --shape 3x4 --shape 5x6", "[3,4]"),
        ("mm --shape z=3x4", "z"),
        ("mm --shape 1 --shape 1 --shape 1", "more shapes than mm has operands"),
        ("histc --dtype complex64 --size 9", "complex64"),
        ("flip --x [1] --size 9", "--size is for operands to make"),
        ("flip --x missing.npy", "there is no file"),
        ("mm mmm", "did you mean"),
        ("histc mm --bins 3", "--bins needs one op"),
        ("--shape 3x4", "--shape needs one op"),
        ("mm --concurrency 0", "--concurrency"),
        ("mm --poisson", "needs --rate"),
        ("mm --json --csv", "only one"),
        ("mm --json a --csv ./a", "named twice"),
    ],
)
def test_a_mistake_gives_one_line(ctl, words, expected):
    assert expected in ctl.error("bench", *words.split())
    assert not ctl.handles()
    assert not os.listdir()


def test_an_unreachable_server_gives_one_line(offline):
    assert "cannot reach tensord" in offline.error("bench", "mm", "--json", "out.json")
    assert not os.listdir()


def test_outputs_are_checked_before_the_server_is_called(offline):
    assert "none/out.html: cannot create" in offline.error("bench", "--html", "none/out.html")


def test_a_size_that_does_not_fit_keeps_the_rest_of_a_sweep(ctl):
    done = ctl.run("bench", "--json", "flip", "--size", "2^44,8", *QUICK)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    failed, measured = json.loads(done.stdout)["cases"]
    assert failed["error"]
    assert measured["loads"]


def test_results_that_cannot_all_stay_resident_are_refused(make_ctl, start_server):
    ctl = make_ctl(start_server("--memory-limit", "32MiB").address)
    done = ctl.run("bench", "flip", "--size", "256K", "--concurrency", "64,2", *QUICK, "--json")
    assert done.returncode == 1
    assert b"65 sets of results need 66 MiB" in done.stderr
    assert len(json.loads(done.stdout)["cases"][0]["loads"]) == 1


def test_a_server_that_dies_is_a_failure(make_ctl, start_server):
    server = start_server("--memory-limit", "32MiB")
    ctl = make_ctl(server.address)
    with under_load(ctl, "diag", "mm", "mv", "--rate", 100, "--duration", 1) as process:
        server.process.kill()
        server.process.wait()
        output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 1
    assert b"On the device" in output
    (line,) = errors.splitlines()
    assert b"cannot reach tensord" in line
