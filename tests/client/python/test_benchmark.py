"""Client.benchmark: its figures against sums done by hand, its limits and its errors."""

import numpy as np
import pytest
from client_helpers import memory_used, wait_until

import tensord
from tensord import Recipe

ONCE = {"max_seconds": 0, "max_runs": 1, "skip_ceilings": True, "device": "cpu"}


def shaped(dtype=None, parameters=None, **shapes):
    return Recipe(shapes=shapes, dtype=dtype, parameters=parameters or {})


@pytest.mark.parametrize(
    ("op", "recipe", "size", "flops"),
    [
        ("flip", shaped("int16", x=[10, 7]), 2 * 70 * 2, 0),
        ("histc", shaped(parameters={"bins": 9}, x=[1000]), 1000 * 4 + 9 * 8, 0),
        ("broadcast_add", shaped(x=[30, 5]), 3 * 150 * 4, 150),
        ("broadcast_add", shaped("int64", {"y": 2}, x=[30]), 2 * 30 * 8, 30),
        ("broadcast_mul", shaped("complex64", {"axes": [1]}, x=[30, 5]), 305 * 8, 6 * 150),
        ("broadcast_copy", shaped(parameters={"axes": [0]}, x=[30, 5]), (30 + 150) * 4, 0),
        ("gather", shaped(x=[1000], index=[10]), 10 * (4 + 8 + 4), 0),
        ("scatter_add", shaped(x=[10], index=[100]), 2 * 10 * 4 + 100 * (8 + 4), 100),
        ("diag", shaped(x=[50, 50]), 2 * 50 * 4, 0),
        ("mm", shaped(a=[8, 64], b=[64, 10]), (512 + 640 + 80) * 4, 2 * 8 * 64 * 10),
        ("mv", shaped("complex128", a=[8, 64]), (512 + 64 + 8) * 16, 8 * 512),
        ("ger", shaped(a=[6], b=[7]), (6 + 7 + 42) * 4, 42),
        ("addbmm", shaped(a=[3, 4, 5], b=[3, 5, 6]), (60 + 90 + 2 * 24) * 4, 2 * 3 * 4 * 5 * 6),
        ("cross", shaped(a=[10, 3]), 3 * 30 * 4, 9 * 10),
        ("dynamic_partition", shaped(data=[20, 3]), 2 * 60 * 4 + 20 * 8, 0),
        (
            "sparse_dense_matmul",
            Recipe(shapes={"a": [10, 20], "b": [20, 4]}, density=0.5),
            11 * 8 + 100 * (8 + 4) + (80 + 40) * 4,
            2 * 100 * 4,
        ),
        ("to_dense", Recipe(shapes={"x": [10, 20]}, density=0.1, layout="coo"), 20 * 20 + 800, 0),
    ],
)
def test_bytes_and_flops(client, op, recipe, size, flops):
    for operands in (recipe, client.make_operands(op, recipe, device="cpu")):
        report = client.benchmark(op, operands, **ONCE)
        assert (report.bytes, report.flops) == (size, flops)
        assert report.gigabytes_per_second == size / report.timing.median_nanos
        assert report.gigaflops_per_second == flops / report.timing.median_nanos


def test_describes_what_ran(client):
    recipe = Recipe(shapes={"x": [6, 9]}, size=12, layout="coo", parameters={"keep_dims": True})
    report = client.benchmark("sparse_reduce_sum", recipe, **ONCE | {"min_runs": 4, "max_runs": 4})
    (x,), (result,) = report.operands, report.results
    assert (x.name, x.shape, x.nnz, x.size_bytes) == ("x", [6, 9], 12, 12 * 20)
    assert (result.name, result.shape) == ("outputs[0]", [6, 1])
    assert list(report.parameters["axes"]) == [-1] and report.parameters["keep_dims"] is True
    info, timing = client.info(), report.timing
    assert report.platform.hardware == info.devices[0].description
    assert report.platform.version == info.version and report.platform.build
    assert (timing.runs, timing.warmup_runs, timing.stable) == (4, 1, False)
    assert 0 < timing.min_nanos <= timing.median_nanos <= timing.max_nanos


def test_shares_of_the_ceilings(client):
    options = ONCE | {"skip_ceilings": False}
    product = client.benchmark("mm", Recipe(size=400, dtype="float64"), **options)
    ceilings = product.ceilings
    assert tensord._dtypes.DTYPE_NAMES[ceilings.fma_dtype] == "float64"
    assert 0 < ceilings.copy_gigabytes_per_second <= ceilings.copy_at_size_gigabytes_per_second
    assert product.fma_share == product.gigaflops_per_second / ceilings.fma_gigaflops_per_second
    assert product.copy_share == (
        product.gigabytes_per_second / ceilings.copy_at_size_gigabytes_per_second
    )

    again = client.benchmark("mm", Recipe(size=400, dtype="float64"), **options).ceilings
    assert again == ceilings or ceilings.disturbed


def test_says_when_operands_were_cached(client):
    def cached(op, **recipe):
        return client.benchmark(op, Recipe(size=4096, **recipe), **ONCE).timing.operands_cached

    assert cached("sparse_add", unsorted=True) and cached("gather", whole_slices=True)
    assert not (cached("sparse_add") or cached("sparse_reorder") or cached("gather"))


def test_own_operands_stay_as_they_are_and_nothing_is_left(start_server):
    with tensord.connect(start_server().address) as client:
        x = client.put(np.arange(8.0), device="cpu")
        used = memory_used(client)
        # The index goes inline, and the source is large enough to be uploaded.
        arguments = {"x": x, "axis": 0, "index": [1, 1, 5], "src": np.ones(2**20)}
        report = client.benchmark("scatter_add", arguments, **ONCE)
        assert [operand.shape for operand in report.operands] == [[8], [3], [2**20]]
        client.benchmark("sparse_add", Recipe(size=1000, unsorted=True), **ONCE)
        with pytest.raises(tensord.Error, match="index holds 9"):
            client.benchmark("scatter_add", arguments | {"index": [9]}, **ONCE)
        assert x.refresh().version == 1 and x.numpy().tolist() == list(range(8))
        wait_until(lambda: memory_used(client) == used)
        assert client.info().resident_tensors == 1


def test_a_deadline_frees_its_memory(start_server):
    with tensord.connect(start_server().address) as client:
        with pytest.raises(tensord.Error) as error:
            client.benchmark("mm", max_seconds=60, tolerance=0, device="cpu", timeout=0.3)
        assert error.value.code.name == "DEADLINE_EXCEEDED"
        wait_until(lambda: memory_used(client) == 0)


@pytest.mark.parametrize(
    ("op", "operands", "options", "message"),
    [
        ("mm", shaped(a=[8, 64], b=[32, 10]), {}, r"a's columns \(64\) must equal b's rows \(32\)"),
        ("mm", shaped(a=[8]), {}, r"a is \[8\]; it must have rank 2"),
        ("mm", shaped(x=[8, 8]), {}, 'shapes names "x", but the operands are a, b'),
        ("mm", shaped(a=[-1, 8]), {}, "a: .*negative"),
        ("mm", shaped("bool"), {}, "dtype is bool; Mm takes integer"),
        ("mm", shaped(parameters={"bins": 3}), {}, 'names "bins", but Mm takes a, b'),
        ("mm", shaped(parameters={"options": 3}), {}, 'names "options"'),
        ("mm", Recipe(size=0), {}, "size is 0; it must be at least 1"),
        ("mm", Recipe(size=2**40), {}, "the operands: .* TiB"),
        ("histc", shaped(parameters={"bins": 0.5}), {}, "parameters.bins: it must be an integer"),
        ("histc", shaped(parameters={"bins": 0}), {}, "bins is 0; it must be at least 1"),
        ("gather", Recipe(size=300, index_dtype="uint8"), {}, "up to 299, which uint8 cannot"),
        ("gather", shaped(x=[0], index=[2]), {}, "index has nothing to point at"),
        ("gather", Recipe(skew=2), {}, "skew is 2; it must be from 0 to 1"),
        ("meshgrid", Recipe(list_length=5000), {}, "it must be from 1 to 1024"),
        ("sparse_add", Recipe(shapes={"a": [2, 2, 2]}, layout="csr"), {}, "CSR needs rank 2"),
        ("sparse_add", Recipe(shapes={"a": [9, 9]}, size=3, density=1), {}, "give one of them"),
        ("flip", None, {"max_seconds": 61}, "max_seconds is 61; it must be from 0 to 60"),
        ("flip", None, {"max_seconds": float("nan")}, "max_seconds is nan"),
        ("flip", None, {"max_runs": 10**6}, "it must be from 1 to 100000"),
        ("flip", None, {"min_runs": 5, "max_runs": 4}, "min_runs is 5; it must be from 1 to 4"),
        ("flip", None, {"device": "cuda:99"}, "cuda:99"),
        ("flop", None, {}, "there is no op 'flop'"),
        ("flip", Recipe(dtype="float128"), {}, "Recipe: dtype"),
        ("flip", Recipe(size=1.5), {}, "Recipe: size"),
        ("flip", [1, 2], {}, "expected a tensord.Recipe"),
        ("flip", {"y": [1]}, {}, "Flip has no 'y'; it takes x, axes"),
        ("flip", {}, {}, "x is required"),
        ("flip", None, {"max_runs": "many"}, "Benchmark: "),
    ],
)
def test_errors_name_the_cause(client, op, operands, options, message):
    with pytest.raises(tensord.Error, match=message):
        client.benchmark(op, operands, **options)


def test_refuses_a_run_that_would_take_too_long(start_server):
    server = start_server("--threads", 1, "--memory-limit", "16G")
    with tensord.connect(server.address) as client:
        with pytest.raises(tensord.Error, match=r"one run would take about .* limit of 60 s"):
            client.benchmark("mm", Recipe(size=2**29), device="cpu")
        assert client.info().devices[0].memory_peak_bytes < 2**24
