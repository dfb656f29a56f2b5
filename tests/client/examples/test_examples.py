"""The Go, Java and Ruby examples, against a real server."""

import functools
import json
import re
import subprocess

import pytest
from example_builds import ROOT, Builds

import tensord

LANGUAGES = ["go", "java", "ruby"]

EXPECTED = {
    # The shape, then 1*7 + 2*9 + 3*11, and so on.
    "product": [2, 2, 58, 64, 139, 154],
    # The coordinates in row-major order, then the values. Both terms have an entry at [999, 2].
    "sum": [0, 1, 40, 7, 999, 2, 1.5, -3, 2.25],
    "uploaded bytes": [4 * 2_000_000],
    # The square root of i is below an edge when i is below the edge's square.
    "histogram": [400**2, 800**2 - 400**2, 1200**2 - 800**2, 2_000_000 - 1200**2],
}


# 0 and 1, each squared and raised by 1 three times over.
EXPECTED_IN = {"go": EXPECTED | {"program": [5, 26]}, "java": EXPECTED, "ruby": EXPECTED}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """`example(language, *arguments)` runs an example, which it builds on first use."""
    builds = Builds(tmp_path_factory.mktemp("examples"))
    command = functools.cache(lambda language: getattr(builds, language)())
    return lambda language, *arguments: builds.run(*command(language), *arguments)


def results(done):
    assert done.returncode == 0, done.stderr
    lines = (line.split(": ") for line in done.stdout.splitlines())
    return {name: [float(n) for n in re.findall(r"-?[\d.]+", text)] for name, text in lines}


def failure(done):
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stderr


@pytest.mark.parametrize("language", ["csharp", "java", "kotlin", "objc", "php", "python", "ruby"])
def test_protoc_generates_messages(language, tmp_path):
    schema = (ROOT / "proto").glob("tensord/v1/*.proto")
    subprocess.run(
        ["protoc", "-I", ROOT / "proto", f"--{language}_out={tmp_path}", *schema], check=True
    )
    assert any("BinaryRequest" in path.read_text() for path in tmp_path.rglob("*.*"))


@pytest.mark.slow
@pytest.mark.parametrize("language", LANGUAGES)
def test_results_are_right_and_the_upload_is_released(language, example, start_server):
    address = start_server().address
    assert results(example(language, address)) == EXPECTED_IN[language]
    with tensord.connect(address) as client:
        assert client.info().resident_tensors == 0


@pytest.mark.slow
def test_go_with_tls_and_a_token(example, start_server, connection_file):
    start_server("--listen", "0.0.0.0:0")
    file = connection_file()
    assert results(example("go", "-credentials", file)) == EXPECTED_IN["go"]
    file.write_text(json.dumps(json.loads(file.read_text()) | {"token": "wrong"}))
    assert "Unauthenticated" in failure(example("go", "-credentials", file))


@pytest.mark.slow
@pytest.mark.parametrize("language", LANGUAGES)
def test_a_refused_upload_shows_the_reason(language, example, start_server):
    done = example(language, start_server("--memory-limit", "6MiB").address)
    assert "sum: " in done.stdout
    assert re.search("Upload: .*limit", failure(done))
