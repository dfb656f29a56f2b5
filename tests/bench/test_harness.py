"""Tests of the benchmark's own logic. Nothing here depends on how long anything takes."""

import numpy as np
import pytest

import tensord

from . import cases, verdicts
from .compare import difference
from .operands import Sparse, dealt, dense, least_bytes, rows, sparse
from .processes import ROOT, BenchError, Worker, start_tensord
from .report import figure, replace_generated
from .resident import ResidentCall


def test_the_sweep_covers_every_op(client):
    assert {case.op for case in cases.SWEEP} == {op.name for op in client.list_ops()}


def test_titles_name_one_case_each():
    titles = [case.title for case in cases.TABLE + cases.SWEEP]
    assert len(set(titles)) == len(titles)


def test_operands_depend_on_the_seed_alone():
    case = cases.Case("flip", x=dense(100))
    first, again, other = (case.make_arguments(seed)["x"] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("options", [{}, {"skewed": True}, {"shuffled": True}])
def test_sparse_operands_have_distinct_coordinates(options):
    x = sparse("coo", 30, 40, nnz=600, **options).make(np.random.default_rng(0))
    coordinates = list(map(tuple, x.indices.tolist()))
    assert len(set(coordinates)) == len(x.values) == 600
    assert (coordinates == sorted(coordinates)) == x.canonical


def test_dealt_parts_hold_each_number_once():
    parts = dealt(64, 4).make(np.random.default_rng(0))
    assert [len(part) for part in parts] == [16] * 4
    assert sorted(np.concatenate(parts)) == list(range(64))


def test_a_row_index_counts_once_toward_the_limit():
    index = rows(10, 64, below=5).make(np.random.default_rng(0))
    assert least_bytes([index, np.zeros((10, 64), np.float32), 7]) == 80 + 2560


def test_the_limit_is_the_slower_of_memory_and_arithmetic():
    limits = verdicts.Limits(50e9, written_bytes_per_second=25e9, flops_per_second=200e9)
    assert limits.seconds(200e6, 50e6, 16e6) == pytest.approx(4e-3)
    assert limits.seconds(50e6, 50e6, 16e6) == pytest.approx(2e-3)
    assert limits.seconds(50e6, 0, 16e9) == pytest.approx(80e-3)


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
    matrix = sparse("coo", 20, 20, nnz=50, shuffled=True)
    case = cases.Case("sparse_maximum", a=matrix, b=matrix)
    arguments = case.make_arguments(0)
    with start_tensord() as server, tensord.connect(server.address) as client:
        with ResidentCall(client, case, arguments) as call:
            result = call.fetch()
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


@pytest.mark.parametrize("block", ["machine", "kernels", "sweep", "wire", "cost"])
def test_the_page_has_a_block_for_each_part(block):
    page = (ROOT / "docs" / "performance.md").read_text()
    assert "fresh figures" in replace_generated(page, block, "fresh figures")
