"""JSON literals and files."""

import json
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("literal", "dtype", "shape", "values"),
    [
        ("[[11]]", "int64", [1, 1], [11]),
        (" [1, 2.5]", "float64", [2], [1, 2.5]),
        ("[true,False]", "bool", [2], [True, False]),
        ("[]", "int64", [0], []),
        (f"[{2**63 - 1},{-(2**63)}]", "int64", [2], [2**63 - 1, -(2**63)]),
        (f"[1,{2**64 - 1}]", "uint64", [2], [1, 2**64 - 1]),
        ('[NaN,-Infinity,"inf",1e-400]', "float64", [4], ["NaN", "-Infinity", "Infinity", 0]),
        ('[1,2j,"1e-3-4e+2j"]', "complex128", [3], ["1+0j", "0+2j", "0.001-400j"]),
        ("float16:[0.1]", "float16", [1], [0.0999755859375]),
        ("uint8:7", "uint8", [], [7]),
        ("float64:-inf", "float64", [], ["-Infinity"]),
        ('{"dtype":"int8","values":[[1],[2.0]]}', "int8", [2, 1], [1, 2]),
        ('{"shape":[2.0,1],"values":[1,2]}', "int64", [2, 1], [1, 2]),
        ('{"dtype":"bool","shape":[0,3],"values":[]}', "bool", [0, 3], []),
    ],
)
def test_literals(ctl, literal, dtype, shape, values):
    assert ctl.echo(literal) == {"dtype": dtype, "shape": shape, "values": values}


@pytest.mark.parametrize(
    ("literal", "cause"),
    [
        ("[1,2", "not valid JSON"),
        ("[1]]", "not valid JSON"),
        ("[[1],[2,3]]", "ragged"),
        ("[1,[2]]", "ragged"),
        ("[null]", "null"),
        ("[one]", '"one" is not a number'),
        ("uint8:[256]", "uint8 cannot hold 256"),
        ("int32:[0.5]", "int32 cannot hold 0.5"),
        ("float32:[1j]", "float32 cannot hold"),
        ("int64:[9007199254740993.0]", "rounded"),
        (f"[{-(2**63) - 1}]", "does not fit 64 bits"),
        (f"[-1,{2**63}]", "uint64 cannot hold -1"),
        ("[" * 33 + "]" * 33, "rank"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ('{"dtype":"float","values":[1]}', "float32"),
        ('{"value":[1]}', 'unknown key "value"'),
        ('{"values":[1],"values":[2]}', "repeated"),
        ('{"shape":[3],"values":[1]}', "shape is [3]"),
        ('{"shape":[3,2],"values":[[1,2,3],[4,5,6]]}', "shape is [3,2]"),
        ('{"shape":[-1],"values":[1]}', "size"),
        (f'{{"shape":[{2**62},{2**62}],"values":[]}}', "overflows"),
        ('{"indices":[[0]],"values":[1]}', "shape"),
        ('{"shape":[2],"indices":[[2]],"values":[1]}', "outside"),
        ('{"shape":[1,2],"row_offsets":[0,2],"columns":[0],"values":[1]}', "row_offsets"),
    ],
)
def test_bad_literals(offline, literal, cause):
    line = offline.error("call", "flip", "--x", literal)
    assert "--x: " in line
    assert cause in line


def test_a_number_takes_its_dtype_from_the_tensor(ctl):
    assert ctl.call("broadcast_mul", "--x", "float16:[1]", "--y", 2.5)["dtype"] == "float16"
    assert ctl.json("put", 2.5)["outputs"][0]["shape"] == []


@pytest.mark.parametrize(
    "tensor",
    [
        {"dtype": "float32", "shape": [3], "values": [-0.0, "NaN", 2.0**-149]},
        {"dtype": "complex64", "shape": [2], "values": ["-0-0j", "nan-infj"]},
        {"dtype": "uint64", "shape": [], "values": [2**64 - 1]},
        {"dtype": "int8", "shape": [2**62, 2**62], "indices": [[2**61, 1]], "values": [3]},
        {"dtype": "float64", "shape": [2], "indices": [], "values": []},
        {
            "dtype": "bool",
            "shape": [2, 2],
            "row_offsets": [0, 0, 1],
            "columns": [1],
            "values": [True],
        },
    ],
)
def test_output_reads_back_exactly(ctl, tensor):
    first = ctl("get", ctl("put", json.dumps(tensor)).strip(), "--json")
    ctl("get", ctl("put", "-", input=first.encode()).strip(), "-o", "second.json")
    # As text, so that -0.0 differs from 0.
    assert json.dumps(json.loads(Path("second.json").read_text())["outputs"]) == json.dumps(
        [tensor]
    )


def test_files_with_several_outputs(ctl):
    ctl("call", "meshgrid", "--tensors", "[1,2]", "--tensors", "[3]", "-o", "grid.json")
    assert ctl.echo("grid.json:1")["values"] == [3, 3]
    assert "2 outputs" in ctl.error("put", "grid.json")
    assert "2 outputs" in ctl.error("put", "grid.json:2")


def test_kept_results_read_back_as_handles(ctl):
    kept = ctl("call", "flip", "--x", "[1,2]", "--keep", "--json")
    assert ctl.echo(kept)["values"] == [2, 1]


def test_files_from_windows(ctl):
    Path("x.json").write_text("[\r\n  1,\r\n  2\r\n]\r\n", encoding="utf-8-sig")
    assert ctl.echo("x.json")["values"] == [1, 2]
    Path("x.json").write_text("[1]", encoding="utf-16")
    assert "UTF-8" in ctl.error("put", "x.json")
