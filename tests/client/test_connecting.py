"""Connection files and tokens, which tensorctl (and so the C++ library) and Python treat alike."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from certificates import make_identity

import tensord

TENSORCTL = Path(__file__).resolve().parents[2] / "build/bin/tensorctl"
SECRET = "a-token-that-nobody-may-see"


def tensorctl(*words):
    return subprocess.run([TENSORCTL, *words], capture_output=True, text=True, timeout=120)


def _from_cli(file, address):
    flags = [
        *(["--credentials", file] if file else []),
        *(["--address", address] if address else []),
    ]
    done = tensorctl("info", *flags)
    assert (done.returncode == 0) == (done.stderr == "")
    return done.stderr.strip()


def _from_python(file, address):
    try:
        with tensord.connect(address, credentials=file) as client:
            client.info()
    except tensord.Error as error:
        return str(error)
    return ""


@pytest.fixture(params=[_from_cli, _from_python])
def failure(request):
    """`failure(file, address)` gives a client's one line of complaint, or "" if it got in."""

    def attempt(file=None, address=None):
        line = request.param(file, address)
        assert "\n" not in line and SECRET not in line
        return line

    return attempt


@pytest.fixture
def guarded(start_server, token_file):
    lines = f"search {SECRET} memory=1GiB"
    return start_server("--tls-name", "math.example", "--token-file", token_file(lines))


@pytest.fixture
def edited(guarded, connection_file):
    """`edited(**changes)` writes a connection file, less the keys that are None."""
    file = connection_file()
    settings = json.loads(file.read_text())

    def write(**changes):
        changed = {key: value for key, value in (settings | changes).items() if value is not None}
        file.write_text(json.dumps(changed, indent=1))
        return file

    write.tls = settings["tls"]
    return write


def test_an_argument_wins_over_the_environment_and_that_over_the_file(
    failure, guarded, edited, monkeypatch
):
    monkeypatch.setenv("TENSORD_CREDENTIALS", str(edited()))
    assert failure() == ""
    edited(address="127.0.0.1:1", token="stale")
    assert "127.0.0.1:1" in failure()
    monkeypatch.setenv("TENSORD_ADDRESS", guarded.address)
    assert "does not accept the token" in failure()
    monkeypatch.setenv("TENSORD_TOKEN", f"{SECRET}\n")
    assert failure() == ""
    monkeypatch.setenv("TENSORD_ADDRESS", "127.0.0.1:1")
    assert failure(address=guarded.address.replace("127.0.0.1", "localhost")) == ""


def test_each_way_to_be_refused_has_its_own_line(failure, guarded, edited, server, tmp_path):
    other = make_identity(tmp_path, "other").cert.read_text()
    assert "needs a token" in failure(edited(token=None))
    assert "does not accept the token" in failure(edited(token=f"{SECRET}?"))
    assert "if it uses TLS" in failure(address=guarded.address)
    assert "does not use TLS" in failure(edited(), server.address)
    assert "is not the one that" in failure(edited(tls=edited.tls | {"ca": other}))
    assert "is not for other.example" in failure(edited(tls=edited.tls | {"name": "other.example"}))


def test_mutual_tls(failure, start_server, connection_file, tmp_path):
    authority = make_identity(tmp_path, "authority")
    member = make_identity(tmp_path, "member", signer=authority)
    start_server("--tls-client-ca", authority.cert)
    assert failure(connection_file("--cert", member.cert, "--key", member.key)) == ""
    assert "cannot reach tensord" in failure(connection_file())


def test_reads_the_file_as_editors_save_it(failure, edited, tmp_path):
    text = edited().read_text()
    file = tmp_path / "saved.json"
    file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert failure(file) == ""
    file.write_text(text, "utf-16")
    assert "UTF-16" in failure(file)
    file.write_text(text.replace(f'"{SECRET}"', SECRET))
    assert "not valid JSON" in failure(file)
    assert "cannot be read" in failure(tmp_path / "missing.json")
    assert "has a key other than" in failure(edited(tls=None, TLS=edited.tls))
    assert "upgrade the client" in failure(edited(format=2))
    assert "not printable ASCII" in failure(edited(token=f"{SECRET}\u00e9"))


def test_streams_carry_the_token_too(edited, tmp_path):
    x = np.arange(3_000_000, dtype=np.float64)
    with tensord.connect(credentials=edited()) as client:
        assert SECRET not in repr(client)
        assert (client.flip(client.put(x)).numpy() == x[::-1]).all()
    np.save(tmp_path / "x.npy", x)
    flags = ["--x", tmp_path / "x.npy", "-o", tmp_path / "y.npy", "--credentials", edited()]
    assert tensorctl("call", "flip", *flags).stderr == ""
    assert (np.load(tmp_path / "y.npy") == x[::-1]).all()


def test_tensorctl_shows_the_tenant_and_health_and_benchmarks(edited, guarded):
    file = edited()
    tenant = json.loads(tensorctl("info", "--json", "--credentials", file).stdout)["tenant"]
    assert (tenant["name"], tenant["memory_quota_bytes"]) == ("search", 1 << 30)
    report = tensorctl("bench", "flip", "--size", "1000", "--json", "--credentials", file)
    assert report.returncode == 0 and SECRET not in report.stdout + report.stderr
    assert tensorctl("health", "--credentials", edited(token=None)).stdout == "SERVING\n"
    guarded.stop()
    assert tensorctl("health", "--credentials", file).returncode == 1
