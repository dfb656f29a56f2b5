"""Tests of the benchmark's own logic. Nothing here depends on how long anything takes."""

from xml.etree import ElementTree

import numpy as np
import pytest

import tensord

from . import cases, chart, cliffs, verdicts
from .cases import Case
from .compare import difference
from .operands import Sparse
from .processes import ROOT, BenchError, Worker, start_tensord
from .report import figure, replace_generated
from .resident import DeviceTime, ResidentCall
from .settings import Settings
from .wide_cases import Series, all_series


def operands_of(client, case: Case, seed: int = 0) -> dict:
    with ResidentCall(client, case, seed) as call:
        return call.operands()


def device_time(seconds: float, size_bytes: float = 1e6) -> DeviceTime:
    return DeviceTime(seconds, size_bytes, 0, bytes_per_second=1e9, flops_per_second=1e9)


def test_the_sweep_covers_every_op(client):
    assert {case.op for case in cases.SWEEP + cases.ELEMENTWISE + cases.SEARCH} == {
        op.name for op in client.list_ops()
    }


def test_titles_name_one_case_each():
    titles = [case.title for case in cases.TABLE + cases.SWEEP + cases.ELEMENTWISE]
    assert len(set(titles)) == len(titles)


def test_the_wide_sweep_varies_the_size_and_dtype_of_every_op(client):
    dtypes = {op.name: op.dtypes for op in client.list_ops()}
    series = {(each.cases[0].op, each.varies): each.cases for each in all_series(dtypes)}
    for op in dtypes:
        assert [case.recipe.dtype for case in series[op, "dtype"]] == list(dtypes[op])
        sizes = [case.recipe.size for case in series[op, "size"]]
        assert sizes[0] == 1 and sizes[-1] >= 10 * 2**20


def test_a_case_sorts_its_keywords_and_is_named_by_them():
    case = Case("gather", x=[2**14, 3], axis=1, dtype="int8", whole_slices=True)
    assert case.title == "gather: x=[2^14,3], axis=1, int8, whole_slices"
    assert case.recipe == tensord.Recipe(
        shapes={"x": [2**14, 3]}, parameters={"axis": 1}, dtype="int8", whole_slices=True
    )


def test_operands_depend_on_the_seed_alone(client):
    first, again, other = (operands_of(client, Case("flip", x=[100]), s)["x"] for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("unsorted", [False, True])
def test_peers_learn_whether_a_sparse_operand_is_sorted(client, unsorted):
    x = operands_of(client, Case("to_dense", x=[30, 40], density=0.5, unsorted=unsorted))["x"]
    coordinates = list(map(tuple, x.indices.tolist()))
    assert (coordinates == sorted(coordinates)) == x.canonical == (not unsorted)


def test_peers_get_a_row_index_as_a_vector(client):
    with ResidentCall(client, Case("gather", x=[10, 4], whole_slices=True), 0) as call:
        operands = call.operands()
        assert np.array_equal(operands["x"][operands["index"].ids], call.fetch())


def test_y_can_have_a_dtype_of_its_own(client):
    operands = operands_of(client, Case("broadcast_add", x=[5], dtype="int32", y_dtype="float64"))
    assert (operands["x"].dtype, operands["y"].dtype) == (np.int32, np.float64)


def test_the_limit_is_the_slower_of_memory_and_arithmetic():
    assert DeviceTime(1, 200e6, 16e6, 50e9, 200e9).limit == pytest.approx(4e-3)
    assert DeviceTime(1, 50e6, 16e9, 50e9, 200e9).limit == pytest.approx(80e-3)


@pytest.mark.parametrize(("varies", "ratio"), [("shape", 8), ("dtype", 2)])
def test_a_case_is_compared_with_the_median_of_its_series(varies, ratio):
    series = Series(varies, [Case("flip", title) for title in "abcde"])
    times = {
        "a": device_time(1e-3),
        "b": device_time(1e-3),
        "c": device_time(2e-3, size_bytes=0.25e6),
        "d": device_time(1e-6, size_bytes=1),
    }
    assert cliffs.over_neighbours(series, times) == pytest.approx({"a": 1, "b": 1, "c": ratio})


def test_the_wide_sweep_says_what_it_left_out_and_resumes(tmp_path):
    def run(only: str, seconds: float) -> str:
        journal = tmp_path / "journal"
        return str(cliffs.run(Settings(only, frozenset(), seconds=seconds, journal=journal)))

    assert "2 of 2 cases were timed" in run("^flip: size=(1|33)$", seconds=300)
    resumed = run(f"^flip: size=(1|33|1025|{10 * 2**24})$", seconds=0)
    assert "2 of 4 cases were timed" in resumed
    assert "largest size of flip" in resumed
    assert "1 smaller cases were not reached" in resumed


def test_a_file_that_is_no_journal_is_refused(tmp_path):
    (tmp_path / "notes").write_text("notes")
    with pytest.raises(BenchError, match="as a journal"):
        cliffs.Journal(tmp_path / "notes")


def test_bars_start_at_one_on_a_logarithmic_axis():
    svg = ElementTree.fromstring(chart.speedups([("a < b", 0.5), ("c", 4), ("d", 2)], mean=1.6))
    four, two, half = (
        [float(bar.get(k)) for k in ("x", "width")] for bar in svg.findall("{*}rect")
    )
    assert four == pytest.approx([two[0], 2 * two[1]], abs=0.2)
    assert half == pytest.approx([two[0] - two[1], two[1]], abs=0.2)
    assert {"a < b", "0.50x", "4.0x"} <= set(svg.itertext())


@pytest.mark.parametrize(("peer", "target"), [(1.0, 0.95), (2.0, 0.95), (2.01, 2), (30, 2)])
def test_a_peer_near_the_limit_eases_the_target(peer, target):
    assert verdicts.row_target(peer, limit_seconds=1) == target


def test_verdicts_include_the_target_itself():
    assert [verdicts.at_least(x, 2) == "met" for x in (1.99, 2, 3)] == [False, True, True]
    assert [verdicts.at_most(x, 2) == "met" for x in (1, 2, 2.01)] == [True, True, False]


def test_the_round_trip_comes_off_but_leaves_something():
    assert verdicts.net_seconds(5e-3, 1e-3) == pytest.approx(4e-3)
    assert verdicts.net_seconds(1e-3, 2e-3) > 0


def test_results_may_differ_by_rounding_and_stored_zeros():
    assert difference(np.float32([1, 100]), np.float64([1.001, 100])) is None
    with_zero = Sparse((2, 2), np.array([[0, 1], [1, 0]]), np.array([0.0, 3.0]))
    assert difference(with_zero, Sparse((2, 2), np.array([[1, 0]]), np.array([3.0]))) is None


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (np.float32([1, 2]), np.float32([1, 2.1])),
        (np.float32([1, np.nan]), np.float32([1, 2])),
        (np.int64([10**6]), np.int64([10**6 + 1])),
        (np.zeros((2, 1)), np.zeros(2)),
        ([np.zeros(1), np.zeros(1)], [np.zeros(1), np.ones(1)]),
        ([np.zeros(1)], [np.zeros(1), np.zeros(1)]),
        (Sparse((2,), np.array([[0]]), np.ones(1)), Sparse((2,), np.array([[1]]), np.ones(1))),
        (Sparse((1,), np.array([[0]]), np.ones(1)), np.ones(1)),
    ],
)
def test_wrong_results_are_told_apart(ours, theirs):
    assert difference(ours, theirs)


def test_a_peer_in_its_process_checks_our_result_and_nothing_stays_resident():
    case = Case("sparse_maximum", a=[20, 20], size=50, layout="coo", unsorted=True)
    with start_tensord() as server, tensord.connect(server.address) as client:
        with ResidentCall(client, case, seed=0) as call:
            arguments, result = call.operands(), call.fetch()
            assert call.time_on_device(1e-3).size_bytes > 0
            assert len(call.sample(0)) == 1
        assert client.list_tensors() == []
        assert list(map(str, server.listening_hosts())) == ["127.0.0.1"]
    with Worker("peers.runner:Runner", "numpy") as peer:
        (right,) = peer.call("try_idioms", case.op, arguments, result)
        (wrong,) = peer.call("try_idioms", "sparse_minimum", arguments, result)
    assert right.seconds and not right.mismatch
    assert wrong.mismatch and not wrong.seconds


def test_figures_have_three_digits():
    assert list(map(figure, [1234.5, 12.345, 0.5, 0])) == ["1234", "12.3", "0.500", "0"]


def test_writing_replaces_one_block_and_keeps_the_prose():
    page = "A\n<!-- generated: x -->\nold\n<!-- end -->\nB\n<!-- generated: y -->\nY\n<!-- end -->"
    assert replace_generated(page, "x", "new") == page.replace("old", "\nnew\n")
    with pytest.raises(BenchError, match="generated: z"):
        replace_generated(page, "z", "new")


@pytest.mark.parametrize("block", ["machine", "kernels", "sweep", "cliffs", "wire", "cost"])
def test_the_page_has_a_block_for_each_part(block):
    page = (ROOT / "docs" / "performance.md").read_text()
    assert "fresh figures" in replace_generated(page, block, "fresh figures")
