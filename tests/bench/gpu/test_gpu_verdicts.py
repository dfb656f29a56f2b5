"""The arithmetic of the GPU targets, on made-up times."""

import pytest

from .cases import Group
from .results import Results, Row


def statuses(rows, rehearsal=False, **fields):
    results = Results(rehearsal, irregular_rows=2, rows=rows, **fields)
    assert all(row.title in str(results) for row in rows)
    return {outcome.name: outcome.status for outcome in results.outcomes()}


def row(title, group, **peers):
    """Ours takes a second for 100 GB."""
    return Row(title, group, 1.0, 100 * 10**9, 0, peers)


@pytest.mark.parametrize(("peer_copy", "status"), [(125, "passed"), (126, "missed")])
def test_the_share_is_of_the_fastest_copy(peer_copy, status):
    copies = {"tensord": 100, "torch": peer_copy}
    assert (
        statuses([row("add", Group.STREAMING)], copy_gigabytes_per_second=copies)["add"] == status
    )


def test_a_product_meets_the_best_idiom_of_the_best_peer():
    rows = [
        row("even", Group.GEMM, torch={"mm": 0.95}, cupy={"@": 9}),
        row("behind", Group.GEMM, torch={"mm": 9}, cupy={"slow": 9, "fast": 0.94}),
        row("alone", Group.GEMM),
    ]
    found = statuses(rows)
    assert [found[row.title] for row in rows] == ["passed", "missed", "skipped"]


@pytest.mark.parametrize(
    ("second", "status"), [({"a": 0.51}, "passed"), ({"a": 0.49}, "missed"), ({}, "skipped")]
)
def test_the_geometric_mean_needs_every_row(second, status):
    rows = [row("one", Group.IRREGULAR, torch={"a": 8}), row("two", Group.IRREGULAR, cupy=second)]
    assert statuses(rows) == {"geometric mean": status}


def test_a_rehearsal_gives_no_verdict_but_names_faults_and_absent_peers():
    rows = [row("mm", Group.GEMM, torch={"mm": 9})]
    found = statuses(rows, rehearsal=True, faults=["wrong"], absent={"cupy": "not installed"})
    assert found == {"result": "failed", "CuPy": "skipped"}
