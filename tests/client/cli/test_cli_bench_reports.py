"""The files that `tensorctl bench` writes, and --compare."""

import copy
import csv
import io
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

RUN = ("bench", "mm", "--size", "64K,256K", "--concurrency", "1,2", "--duration", 0.01)
HOSTILE = "=cmd|'<script>alert(1)</script>\"><img src=x>\x1b[2J\x9b\u202e\n,"


def save(name, report):
    Path(name).write_text(json.dumps(report))
    return name


def scaled(report, factor):
    """The report of a device whose times are `factor` times as long."""
    report = copy.deepcopy(report)
    for case in report["cases"]:
        timing = case["device"]["timing"]
        timing.update({key: value * factor for key, value in timing.items() if "nanos" in key})
    return report


def with_leaves(value, kind, leaf, keep=()):
    if isinstance(value, dict):
        return {k: v if k in keep else with_leaves(v, kind, leaf, keep) for k, v in value.items()}
    if isinstance(value, list):
        return [with_leaves(item, kind, leaf, keep) for item in value]
    return leaf if type(value) is kind else value


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(ctl):
    return ctl.json(*RUN)


def test_csv_holds_the_figures_of_the_json(offline, report):
    text = offline("bench", "--report", save("r.json", report), "--csv")
    rows = list(csv.DictReader(io.StringIO(text)))
    loads = [(case, load) for case in report["cases"] for load in case["loads"]]
    assert len(rows) == len(loads) == 4
    for row, (case, load) in zip(rows, loads, strict=True):
        median = case["device"]["timing"]["median_nanos"]
        assert float(row["device_median_nanos"]) == pytest.approx(median)
        assert float(row["p99_nanos"]) == pytest.approx(load["latency"]["p99_nanos"])
        assert row["hardware"] == report["hosts"][0]["platform"]["hardware"]
        assert row["command"] == report["settings"]["command"]
    assert offline.json("bench", "--report", "r.json") == report


def test_the_page_has_its_charts_and_needs_nothing_else(ctl):
    text = ctl(*RUN, "--html")
    page = Page(text)
    # Latency for two sizes; time and speed against size; arithmetic and traffic.
    assert page.tags.count("svg") == 6
    assert not {"src", "href"} & page.attributes
    assert not re.search(r"url\(|@import|<script|\bnan\b|\binf\b", text)


def test_foreign_text_stays_text(offline, report):
    hostile = with_leaves(report, str, HOSTILE, keep=["format"])
    hostile["cases"][0]["loads"][0]["errors"] = {HOSTILE: 1}
    hostile["cases"][0]["device"]["parameters"] = {HOSTILE: HOSTILE}
    name = save("<b>\x1b.json", hostile)
    done = offline.run("bench", "--report", name, "--compare", name, "--csv", "c", "--html", "h")
    table = (done.stdout + done.stderr).decode()
    for text in [table, Path("c").read_text(), Path("h").read_text()]:
        assert "alert(1)" in text
        assert not set(text) & set("\x1b\x9b\u202e")
    page = Page(Path("h").read_text())
    assert not {"script", "img"} & set(page.tags)
    assert "<script>alert(1)</script>" in page.text
    with open("c") as file:
        rows = list(csv.reader(file))
    assert len(rows) == 5
    assert len({len(row) for row in rows}) == 1
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "+", "-", "@"))]


@pytest.mark.parametrize("number", [0.0, -1.0, 1e-300, 1e300])
def test_absurd_figures_still_give_a_page(offline, report, number):
    name = save("r.json", with_leaves(report, float, number))
    assert "Roofline" in offline("bench", "--report", name, "--html")


def test_a_regression_exits_with_3(ctl, report):
    done = ctl.run(*RUN, "--compare", save("old.json", scaled(report, 1e-4)), "--json", "new.json")
    assert done.returncode == 3
    assert b"WORSE" in done.stdout
    (line,) = done.stderr.decode().splitlines()
    assert "worse than in old.json" in line
    changes = json.loads(Path("new.json").read_text())["comparison"]["changes"]
    assert [change["verdict"] for change in changes if change["figure"] == "time"] == ["worse"] * 2


def test_no_regression_exits_with_0(offline, report):
    new = ("bench", "--report", save("new.json", report), "--compare")
    assert "0 worse, 0 better" in offline(*new, "new.json")
    assert "0 worse, 2 better" in offline(*new, save("slow.json", scaled(report, 100)))
    assert "0 worse" in offline(*new, save("fast.json", scaled(report, 0.05)), "--threshold", 2000)


def test_a_case_that_has_stopped_working_fails_a_comparison(offline, report):
    first, second = report["cases"]
    failed = {"op": second["op"], "variant": second["variant"], "error": "needs 9 GiB"}
    new = save("new.json", report | {"cases": [first, failed]})
    done = offline.run("bench", "--report", new, "--compare", save("old.json", report))
    assert done.returncode == 1 and b"needs 9 GiB" in done.stderr
    assert f"{1 + len(second['loads'])} of its measurements were not".encode() in done.stdout


def test_a_report_without_a_match_says_how_it_was_made(ctl, offline, report):
    save("old.json", report)
    assert "nothing in old.json matches" in offline.error("bench", "flip", "--compare", "old.json")
    done = ctl.run("bench", "mm", "--size", 9, "--duration", 0.01, "--compare", "old.json")
    assert done.returncode == 1
    assert b"made by `tensorctl bench mm --size 64K,256K" in done.stderr


HEAD = '{"format":"tensorctl-bench","format_version":'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "it is empty"),
        ("op,address\n", "not whole JSON"),
        (HEAD, "not whole JSON"),
        ("[1]", "not a report"),
        ('{"outputs":[]}', "not a report"),
        pytest.param("[" * 100000 + "]" * 100000, "nested too deeply", id="deep"),
        (HEAD + "2}", "format version 2"),
        (HEAD + '1,"cases":7}', "damaged"),
        (HEAD + '1,"cases":[{"host":3}]}', "damaged"),
        (HEAD + "1}", "holds no figures"),
    ],
)
def test_a_file_that_is_no_report_is_refused_before_the_run(offline, text, expected):
    Path("old.json").write_text(text)
    line = offline.error("bench", "mm", "--compare", "old.json")
    assert "old.json" in line
    assert expected in line


def test_the_baseline_is_not_overwritten(offline):
    Path("old.json").write_text("kept")
    assert "named twice" in offline.error("bench", "--compare", "old.json", "--json", "old.json")
    assert Path("old.json").read_text() == "kept"
