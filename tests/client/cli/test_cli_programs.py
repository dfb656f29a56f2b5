import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

EXAMPLE = Path(__file__).resolve().parents[3] / "client/examples/pagerank.json"
PROGRAM = {
    "steps": [
        {"op": "multiply", "request": {"a": "x", "b": "scale"}, "results": ["y"]},
        {"op": "Flip", "request": {"x": {"ref": "y"}, "axes": [0]}, "results": ["y"]},
        {"op": "cast", "request": {"x": "y", "dtype": "int8"}, "results": ["z"]},
    ],
    "outputs": ["y", "z"],
}
INPUTS = ["--input", "x=[1,2]", "--input", "scale=1.25"]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "program.json"
    path.write_text(json.dumps(PROGRAM))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_run_prints_each_output(ctl, file, encoding):
    file.write_text(json.dumps(PROGRAM, indent=1), encoding, newline="\r\n")
    outputs = ctl.json("run", file, *INPUTS)["outputs"]
    assert outputs == [ctl.echo("[2.5,1.25]"), ctl.echo("int8:[2,1]")]
    assert ctl.json("run", "-", *INPUTS, input=file.read_bytes())["outputs"] == outputs


def test_pagerank_from_files(ctl):
    moves = np.array([[0, 0, 1], [0.5, 0, 0], [0.5, 1, 0]])
    np.save("moves.npy", moves)
    ctl(
        "run",
        EXAMPLE,
        "--input",
        "moves=moves.npy",
        "--input",
        "teleport=[0.05,0.05,0.05]",
        "-o",
        "rank.npy",
    )
    assert_allclose(
        np.load("rank.npy"), np.linalg.solve(np.eye(3) - 0.85 * moves, [0.05] * 3), 1e-6
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "expected an object"),
        ("[" * 100_000, "JSON"),
        ('{"steps":[{"op":"nope"}]}', "steps[0]"),
        ('{"steps":[{"op":"exp","request":7}]}', "request must be an object"),
        ('{"steps":[{"repeat":3}]}', "not a program"),
        ('{"steps":[{"results":4,"values":{}}],"outputs":7}', "not a program"),
        ('{"step":[]}', "step"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_with_the_cause(offline, file, text, message):
    file.write_text(text)
    line = offline.error("run", file)
    assert "program.json" in line and message in line


def test_wrong_inputs(ctl, file):
    assert "--input scale=TENSOR" in ctl.error("run", file, *INPUTS[:2])
    assert "x, scale" in ctl.error("run", file, *INPUTS, "--input", "other=1")
    assert "twice" in ctl.error("run", file, *INPUTS, *INPUTS[:2])
    assert "steps[0]: Multiply" in ctl.error("run", file, *INPUTS[:2], "--input", "scale=[1,2,3]")
    file.write_text(json.dumps(PROGRAM), "utf-16")
    assert "UTF-16" in ctl.error("run", file, *INPUTS)


def test_bench_makes_the_inputs_that_are_not_given(ctl, file):
    output = ctl("bench", file, "--shape", "x=100x10", "--input", "scale=2", "--duration", "0.05")
    assert "[100,10]" in output.replace(" ", "")
