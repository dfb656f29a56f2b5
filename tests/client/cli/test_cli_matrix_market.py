"""Matrix Market files, against SciPy."""

from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

SYMMETRIC = "%%MatrixMarket matrix coordinate real symmetric\n% note\n2 2 2\n1 1 1.5\n2 1 -20\n"


def read(ctl, is_sparse=True):
    call = ["to_dense"] if is_sparse else ["flip", "--axes", "[]"]
    ctl("call", *call, "--x", "x.mtx", "-o", "x.npy")
    return np.load("x.npy")


def sample(field, symmetry):
    real, imag, mask = np.random.default_rng(0).normal(size=(3, 5, 5))
    values = {"integer": (real * 2**58).astype(int), "complex": real + 1j * imag}
    x = values.get(field, real) * (mask > 0)
    return {
        "general": x[:, :3],
        "symmetric": x + x.T,
        "skew-symmetric": x - x.T,
        "hermitian": x + x.conj().T,
    }[symmetry]


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("field", ["real", "integer", "complex"])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
def test_files_that_scipy_writes(ctl, is_sparse, field, symmetry):
    x = sample(field, symmetry)
    scipy.io.mmwrite("x.mtx", scipy.sparse.coo_array(x) if is_sparse else x, symmetry=symmetry)
    np.testing.assert_array_equal(read(ctl, is_sparse), x, strict=True)


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_patterns(ctl, symmetry):
    x = sample("real", symmetry)
    scipy.io.mmwrite("x.mtx", scipy.sparse.coo_array(x), field="pattern", symmetry=symmetry)
    np.testing.assert_array_equal(read(ctl), (x != 0).astype(float), strict=True)


@pytest.mark.parametrize(
    "text",
    [
        SYMMETRIC.replace("\n", "\r\n"),
        SYMMETRIC.replace("\n", "\r"),
        "\n" + SYMMETRIC.replace("\n", " \n\n  "),
        "\ufeff" + SYMMETRIC,
        SYMMETRIC.upper(),
        SYMMETRIC.replace(" ", "\t "),
        SYMMETRIC.strip(),
        SYMMETRIC[1:],
        SYMMETRIC.replace("1.5\n", "+.15D+01\n% more\n"),
        SYMMETRIC.replace("2 1 -20", "1 2 -2.e1"),
    ],
)
def test_files_as_people_save_them(ctl, text):
    Path("x.mtx").write_bytes(text.encode())
    assert read(ctl).tolist() == [[1.5, -20], [-20, 0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("coordinate real\n1 1 0", "line 1: expected"),
        ("coordinate quaternion general\n1 1 0", '"quaternion"'),
        ("array pattern general\n1 1", "pattern"),
        ("coordinate real general", "ends before"),
        ("coordinate real general\n2 2", "line 2: expected ROWS COLUMNS ENTRIES"),
        ("coordinate real general\n2 -2 0", "not a size"),
        ("coordinate real symmetric\n2 3 0", "square"),
        (f"coordinate real general\n2 2 {2**62}\n1 1 1", "truncated"),
        (f"array real symmetric\n{2**40} {2**40}\n1", "truncated"),
        ("coordinate real general\n2 2 2\n1 1 1.000000000", "after 1 of its 2"),
        ("coordinate real general\n2 2 1\n1 1 1\n2 2 2", "line 4: the file goes on"),
        ("coordinate real general\n2 2 1\n0 1 1", "count from 1"),
        ("coordinate real general\n2 2 1\n1 3 1", "2 by 2"),
        ("coordinate real general\r\n2 2 1\r\n1 1 1,5", 'line 3: "1,5"'),
        ("coordinate real general\n2 2 1\n1 1 1 2 3 4 5", "has 7"),
        ("coordinate integer general\n2 2 1\n1 1 0.5", "integer"),
        (f"coordinate integer general\n2 2 1\n1 1 {2**63}", "integer"),
        (f"coordinate integer skew-symmetric\n2 2 1\n2 1 {-(2**63)}", "negative"),
        ("coordinate real skew-symmetric\n2 2 1\n1 1 1", "diagonal"),
        ("coordinate real symmetric\n2 2 2\n2 1 1\n1 2 1", "both (2, 1) and (1, 2)"),
    ],
)
def test_bad_matrices(offline, text, cause):
    Path("x.mtx").write_bytes(b"%%MatrixMarket matrix " + text.encode())
    assert cause in offline.error("put", "x.mtx")


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f4", "f8", "c8"])
def test_scipy_reads_what_is_written(ctl, dtype):
    x = sample("complex", "general") if dtype == "c8" else abs(sample("real", "general")) * 40
    x = x.astype(dtype)
    np.save("x.npy", x)
    ctl("call", "flip", "--x", "x.npy", "-o", "y.mtx")
    np.testing.assert_array_equal(scipy.io.mmread("y.mtx", spmatrix=False), np.flip(x))
    for layout in ("coo", "csr"):
        ctl("call", "to_sparse", "--x", "x.npy", "--layout", layout, "-o", "y.mtx")
        np.testing.assert_array_equal(scipy.io.mmread("y.mtx", spmatrix=False).toarray(), x)


def test_a_vector_is_written_as_a_column(ctl):
    ctl("call", "flip", "--x", "[1,2]", "-o", "y.mtx")
    assert scipy.io.mmread("y.mtx").tolist() == [[2], [1]]


def test_huge_shapes_and_dtypes(ctl):
    Path("x.mtx").write_text(f"%%MatrixMarket matrix coordinate real general\n{2**62} 9 1\n5 9 2")
    expected = {"dtype": "float32", "shape": [2**62, 9], "indices": [[4, 8]], "values": [2]}
    assert ctl.call("sparse_reorder", "--x", "float32:x.mtx") == expected
