""".npy and .safetensors files, against NumPy and the safetensors package, and the rules of -o."""

import io
import json
import os
import resource
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy

CODES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
COPY = ["call", "flip", "--axes", "[]", "--x"]
GRID = ["call", "meshgrid", "--tensors", "int8:[1,2,3]", "--tensors", "[4.5]"]


def sample(dtype, shape=(3, 35, 2, 33)):
    real, imag = np.random.default_rng(0).uniform(0, 100, (2, *shape))
    kind = np.dtype(dtype).kind
    return np.asarray({"c": real + 1j * imag, "b": real > 50}.get(kind, real)).astype(dtype)


def npy_bytes(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, **options)
    return file.getvalue()


def npy_with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data


def safetensors_with_header(header, data=b""):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def assert_survives(ctl, content, expected):
    Path("x.npy").write_bytes(content)
    ctl(*COPY, "x.npy", "-o", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), expected, strict=True)


@pytest.mark.parametrize("code", CODES)
def test_npy_in_each_byte_and_axis_order(ctl, code):
    x = sample(code)
    for byte_order in "<>":
        for order in "CF":
            assert_survives(ctl, npy_bytes(x.astype(x.dtype.newbyteorder(byte_order), order)), x)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (0,), (4, 0, 2), (5,), (1,) * 32])
def test_npy_versions_and_shapes(ctl, version, shape):
    x = sample("f4", shape)
    assert_survives(ctl, npy_bytes(x, version=version), x)


def test_npy_headers_of_other_writers(ctl):
    header = '{"shape":(2L,1L),"fortran_order" : True,"descr":"<i2"}\n'
    assert_survives(ctl, npy_with_header(header, b"\1\0\2\0"), np.array([[1], [2]], "i2"))


def test_npy_from_a_pipe_and_with_a_dtype(ctl):
    content = npy_bytes(np.array([1.0, 2.0]))
    assert ctl.echo("int8:-", input=content) == {"dtype": "int8", "shape": [2], "values": [1, 2]}


def header_of(shape):
    return npy_with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


def entry(**changes):
    return {"dtype": "U8", "shape": [2], "data_offsets": [0, 2], **changes}


BAD_FILES = [
    ("npy", npy_bytes(np.array(["a"])), '"<U1" is not supported'),
    ("npy", npy_bytes(np.array([None])), '"|O" is not supported'),
    ("npy", npy_bytes(np.zeros(1, "i4,f4")), "structured"),
    ("npy", npy_bytes(np.zeros(1, ml_dtypes.bfloat16)), ".safetensors"),
    ("npy", npy_bytes(np.zeros(1)) * 2, "one array"),
    ("npy", npy_bytes(np.zeros((1,) * 33)), "rank"),
    ("npy", header_of((2**40,)), "truncated"),
    ("npy", header_of((2**62, 2**62)), "overflows"),
    ("npy", header_of((-1,)), "negative"),
    ("npy", b"\x93NUMPY\2\0\xff\xff\xff\xff", "ends inside"),
    ("npy", b"\x93NUMPY\4\0\0\0\0\0", "version 4"),
    ("npy", b"", "empty"),
    ("npz", b"PK\3\4", "unzip"),
    ("mtx.gz", b"\x1f\x8b\x08", "gunzip"),
    ("csv", b"1,2\n", "not .npy"),
    ("safetensors", b"\xff" * 20, "header claims"),
    ("safetensors", safetensors_with_header([]), "not a JSON object"),
    ("safetensors", safetensors_with_header({}), "no tensors"),
    ("safetensors", safetensors_with_header({"a": 1}), "data_offsets"),
    ("safetensors", safetensors_with_header({"a": entry()}, b"1"), "truncated"),
    ("safetensors", safetensors_with_header({"a": entry()}, b"123"), "gap"),
    ("safetensors", safetensors_with_header({"a": entry(), "b": entry()}, b"12"), "overlap"),
    ("safetensors", safetensors_with_header({"a": entry(shape=[2**40])}, b"12"), "needs"),
    ("safetensors", safetensors_with_header({"a": entry(dtype="F8_E4M3")}, b"12"), "F8_E4M3"),
    ("safetensors", safetensors_with_header({"a": entry(data_offsets=[2, 0])}, b"12"), "start"),
]


@pytest.mark.parametrize(("suffix", "content", "cause"), BAD_FILES, ids=[c[2] for c in BAD_FILES])
def test_bad_files(offline, suffix, content, cause):
    Path(f"x.{suffix}").write_bytes(content)
    line = offline.error("put", f"x.{suffix}")
    assert f"x.{suffix}: " in line
    assert cause in line


@pytest.mark.parametrize("suffix", ["npy", "safetensors"])
def test_truncated_files_are_refused(offline, suffix):
    x = sample("i2", (3,))
    content = npy_bytes(x) if suffix == "npy" else safetensors.numpy.save({"x": x})
    for size in [*range(14), *range(14, len(content), 9), len(content) - 1]:
        Path(f"x.{suffix}").write_bytes(content[:size])
        assert f"x.{suffix}: " in offline.error("put", f"x.{suffix}")


@pytest.mark.parametrize("dtype", [*CODES[:-1], ml_dtypes.bfloat16])
def test_safetensors_dtypes(ctl, dtype):
    content = safetensors.numpy.save({"0": sample(dtype, (3, 5))}, metadata={"a": "[{:"})
    Path("x.safetensors").write_bytes(content)
    ctl(*COPY, "x.safetensors", "-o", "y.safetensors")
    written = Path("y.safetensors").read_bytes()
    assert safetensors.deserialize(written) == safetensors.deserialize(content)


def test_safetensors_names(ctl):
    tensors = {"dense/kernel:0": np.array([1]), "é": np.array(2), "none": np.zeros((0, 2))}
    safetensors.numpy.save_file(tensors, "a:b.safetensors")
    for name, tensor in tensors.items():
        output = ctl.echo(f"a:b.safetensors:{name}")
        assert (output["shape"], output["values"]) == (list(tensor.shape), tensor.ravel().tolist())
    assert "FILE:NAME" in ctl.error("put", "a:b.safetensors")
    assert '"none"' in ctl.error("put", "a:b.safetensors:other")


def test_several_outputs(ctl):
    ctl(*GRID, "-o", "both.safetensors")
    ctl(*GRID, "-o", "part{}.npy")
    ctl(*GRID, "-o", "a.npy", "-o", "b.npy")
    both = safetensors.numpy.load_file("both.safetensors")
    for i, expected in enumerate(np.meshgrid(np.int8([1, 2, 3]), [4.5], indexing="ij")):
        for found in (both[str(i)], np.load(f"part{i}.npy"), np.load("ab"[i] + ".npy")):
            np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([*COPY, "[1]", "-o", "y.csv"], "must end in"),
        ([*COPY, "[1]", "-o", "nowhere/y.npy"], "cannot create"),
        ([*COPY, "[1]", "-o", "y.npy", "--keep"], "--keep"),
        ([*COPY, "[1]", "-o", "y.npy", "-o", "z.npy"], "one result"),
        ([*GRID, "-o", "y.npy"], "{}"),
        ([*GRID, "-o", "y.npy", "-o", "y.npy"], "twice"),
    ],
)
def test_bad_outputs_are_refused_without_a_server(offline, words, cause):
    assert cause in offline.error(*words)
    assert not os.listdir()


@pytest.mark.parametrize(
    ("operand", "name", "cause"),
    [
        ("bfloat16:[1]", "y.npy", "bfloat16"),
        ("[1j]", "y.safetensors", "complex128"),
        ("[[[1]]]", "y.mtx", "matrices"),
        ('{"shape":[1],"indices":[],"values":[]}', "y.npy", "to_dense"),
    ],
)
def test_what_a_format_cannot_hold(ctl, operand, name, cause):
    Path(name).write_text("old")
    assert cause in ctl.error("get", ctl("put", operand).strip(), "-o", name)
    assert Path(name).read_text() == "old"


def test_a_failed_write_keeps_every_old_file(ctl):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (140, 140))

    for name in ("a.npy", "b.npy"):
        Path(name).write_text("old")
    assert "b.npy" in ctl.error(*GRID, "-o", "a.npy", "-o", "b.npy", preexec_fn=limit_files)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {
        "a.npy": "old",
        "b.npy": "old",
    }


def test_the_output_may_be_the_input_or_a_link(ctl):
    np.save("x.npy", [1, 2])
    Path("x.npy").chmod(0o640)
    Path("link.npy").symlink_to("x.npy")
    ctl("call", "flip", "--x", "x.npy", "-o", "link.npy")
    assert np.load("x.npy").tolist() == [2, 1]
    assert Path("link.npy").is_symlink()
    assert Path("x.npy").stat().st_mode & 0o777 == 0o640
