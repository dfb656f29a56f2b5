"""What each listener asks of a caller: tokens, TLS, and the files behind them."""

import concurrent.futures
import json
import signal
import socket
import ssl
import stat
import subprocess
import time
from pathlib import Path

import grpc
import pytest
from certificates import make_identity

import tensord

BINARY = Path(__file__).resolve().parents[2] / "build/bin/tensord"
INFO = "/tensord.v1.AdminService/Info"
HEALTH = "/grpc.health.v1.Health/Check"
ANYWHERE = ("--listen", "0.0.0.0:0")
TOKEN = "t0ken-of-the-search-team"
Code = grpc.StatusCode


def run(*words):
    return subprocess.run([BINARY, *words], capture_output=True, text=True, timeout=120)


def local(address):
    return address.replace("0.0.0.0", "127.0.0.1")


def outcome(address, method=INFO, *, ca=None, name="tensord", header=None):
    """Of a call through plain grpcio."""
    if ca:
        secure = grpc.ssl_channel_credentials(ca.encode())
        options = [("grpc.ssl_target_name_override", name)]
        channel = grpc.secure_channel(local(address), secure, options)
    else:
        channel = grpc.insecure_channel(local(address))
    with channel:
        try:
            metadata = [("authorization", header)] if header else []
            channel.unary_unary(method)(b"", timeout=120, metadata=metadata)
        except grpc.RpcError as error:
            return error.code()
    return Code.OK


def works(file, address=None):
    with tensord.connect(address and local(address), credentials=file) as client:
        return client.flip([1, 2]).tolist() == [2, 1]


def test_loopback_needs_nothing_and_stores_nothing(start_server, data_dir):
    assert outcome(start_server().address) == Code.OK
    assert not data_dir.exists()
    refused = run("credentials")
    assert refused.returncode == 1 and "start one first" in refused.stderr


def test_any_other_address_needs_tls_and_the_token(start_server, connection_file, data_dir, capfd):
    server = start_server(*ANYWHERE)
    file = connection_file()
    settings = json.loads(file.read_text())
    token, ca = settings["token"], settings["tls"]["ca"]
    assert works(file)
    assert outcome(server.address, ca=ca, header=f"bearer {token}") == Code.OK
    assert outcome(server.address, header=f"Bearer {token}") == Code.UNAVAILABLE
    for header in (None, token, "Bearer ", f"Bearer {token[:-1]}", f"Bearer {token}0"):
        assert outcome(server.address, ca=ca, header=header) == Code.UNAUTHENTICATED
    assert outcome(server.address, HEALTH, ca=ca) == Code.OK

    server.stop()
    log = capfd.readouterr().err
    assert f"tensord credentials --data-dir '{data_dir}'" in log
    assert token not in log and "PRIVATE KEY" not in log + file.read_text()
    for path in (file, data_dir, *data_dir.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_local_listener_does_not_open_the_others(start_server, connection_file):
    server = start_server("--listen", "127.0.0.1:0", *ANYWHERE, "--no-tls")
    loopback, anywhere = server.addresses
    assert outcome(loopback) == Code.OK
    assert outcome(anywhere) == Code.UNAUTHENTICATED
    file = connection_file()
    assert "tls" not in json.loads(file.read_text())
    with tensord.connect(loopback) as near, tensord.connect(credentials=file) as far:
        kept = near.put([1, 2])
        assert [tensor.handle for tensor in far.list_tensors()] == [kept.handle]


def test_configured_tokens_guard_every_listener_and_every_rpc_but_health(
    start_server, token_file, tmp_path_factory
):
    path = tmp_path_factory.mktemp("unix") / "s"
    server = start_server(
        *("--token-file", token_file(f"search {TOKEN}")),
        *("--listen", "127.0.0.1:0", "--listen", f"unix:{path}"),
    )
    services = tensord._schema.pb.InfoRequest.DESCRIPTOR.file.pool
    methods = [
        f"/{service.full_name}/{method.name}"
        for name in ("Op", "Tensor", "Admin", "Benchmark")
        for service in [services.FindServiceByName(f"tensord.v1.{name}Service")]
        for method in service.methods
    ]
    methods += ["/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", "/no.Such/Method"]
    for address in server.addresses:
        assert {outcome(address, method) for method in methods} == {Code.UNAUTHENTICATED}
        assert outcome(address, HEALTH) == Code.OK
        assert outcome(address, header=f"Bearer {TOKEN}") == Code.OK


def test_a_connection_file_outlasts_restarts_and_new_names(start_server, connection_file):
    first = start_server(*ANYWHERE)
    file = connection_file()
    first.stop()
    second = start_server("--tls-name", "math.example", "--tls-name", "192.0.2.7")
    assert works(file, second.address)

    # Python's own TLS checks the certificates, as strictly as it can.
    context = ssl.create_default_context(cadata=json.loads(file.read_text())["tls"]["ca"])
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["h2"])

    def shake_hands(name):
        with socket.create_connection(second.address.split(":")) as plain:
            context.wrap_socket(plain, server_hostname=name).close()

    for name in ("math.example", "192.0.2.7", "localhost", "127.0.0.1"):
        shake_hands(name)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands("other.example")


def test_opens_the_secrets_of_format_1(start_server, data_dir, tmp_path):
    authority = make_identity(tmp_path, "authority")
    (data_dir / "access").mkdir(parents=True)
    (data_dir / "access/token").write_text(f"{TOKEN}\n")
    (data_dir / "access/authority.pem").write_text(
        authority.cert.read_text() + authority.key.read_text()
    )
    address = start_server(*ANYWHERE).address
    assert outcome(address, ca=authority.cert.read_text(), header=f"Bearer {TOKEN}") == Code.OK


def test_servers_that_start_together_share_their_secrets(start_server, connection_file):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        servers = list(pool.map(lambda _: start_server(*ANYWHERE), range(4)))
    file = connection_file()
    assert all(works(file, server.address) for server in servers)


@pytest.mark.parametrize("name", ["token", "authority.pem"])
def test_a_damaged_secret_is_named_and_left_alone(start_server, data_dir, name):
    start_server(*ANYWHERE).stop()
    path = data_dir / "access" / name
    path.write_text("half")
    refused = run(*ANYWHERE)
    assert refused.returncode == 1 and str(path) in refused.stderr
    assert path.read_text() == "half"


def test_a_certificate_of_the_users(start_server, connection_file, tmp_path):
    authority = make_identity(tmp_path, "authority")
    own = make_identity(tmp_path, "own", host="*.math.example", signer=authority)
    # As an editor on Windows saves it.
    own.cert.write_bytes(b"\xef\xbb\xbf" + own.cert.read_bytes().replace(b"\n", b"\r\n"))
    start_server("--tls-cert", own.cert, "--tls-key", own.key)
    assert works(connection_file("--ca", authority.cert))
    with pytest.raises(tensord.Error, match="no known authority"):
        works(connection_file())

    # One file with the key and the whole chain.
    both = tmp_path / "both.pem"
    both.write_bytes(b"".join(path.read_bytes() for path in (own.cert, authority.cert, own.key)))
    start_server("--tls-cert", both, "--tls-key", both)
    assert works(file := connection_file())
    assert "PRIVATE KEY" not in file.read_text()

    refused = run("--listen", "127.0.0.1:0", "--tls-cert", own.cert, "--tls-key", authority.key)
    assert "the key is not that of the first certificate" in refused.stderr


def test_mutual_tls(start_server, connection_file, tmp_path):
    authority = make_identity(tmp_path, "authority")
    member = make_identity(tmp_path, "member", signer=authority)
    stranger = make_identity(tmp_path, "stranger")
    start_server("--tls-client-ca", authority.cert)
    assert works(connection_file("--cert", member.cert, "--key", member.key))
    for flags in ((), ("--cert", stranger.cert, "--key", stranger.key)):
        with pytest.raises(tensord.Error) as refused:
            works(connection_file(*flags))
        assert refused.value.code == Code.UNAVAILABLE


def test_reads_a_token_file_as_editors_save_it(start_server, connection_file, token_file):
    text = f"\ufeff# team  token\r\n\r\n search\t{TOKEN}  memory=1.5GiB # ours \r\n"
    start_server("--token-file", token_file(text))
    with tensord.connect(credentials=connection_file()) as client:
        tenant = client.info().tenant
    assert (tenant.name, tenant.memory_quota_bytes) == ("search", 3 << 29)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# nobody\n", "has no tokens"),
        (TOKEN, "line 1: write TENANT TOKEN"),
        (f"{TOKEN} search", "line 1: the second word must be a token"),
        ("search memory=1000000000", "the second word must be a token"),
        (f"a {TOKEN}\nb {TOKEN}", "line 2: an earlier line has this token"),
        (f"a {TOKEN} {TOKEN}", "only memory=SIZE"),
        (f"a {TOKEN} memory=lots", "memory= takes a size"),
        (f"a {TOKEN} share=nan", "share= takes a number"),
        (f"a {TOKEN} share=1\na {TOKEN}2 share=2", "line 2: the tenant already has another share"),
        (f"a {TOKEN}".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_token_file_is_explained_without_its_secrets(token_file, text, words):
    refused = run("--listen", "127.0.0.1:0", "--token-file", token_file(text))
    assert refused.returncode == 1
    assert words in refused.stderr and TOKEN not in refused.stderr


@pytest.mark.parametrize("flag", ["--token-file", "--tls-key"])
def test_a_secret_in_place_of_its_path_is_not_logged(tmp_path, data_dir, flag):
    others = ["--tls-cert", make_identity(tmp_path, "own").cert] * (flag == "--tls-key")
    refused = run("--listen", "127.0.0.1:0", *others, flag, f"search {TOKEN}")
    assert f"the file that {flag} names" in refused.stderr and TOKEN not in refused.stderr


@pytest.mark.parametrize("compression", [None, grpc.Compression.Gzip])
def test_health_takes_no_large_request(server, compression):
    request = b"\x0a\x80\x40" + b"x" * 8192  # The name of a service.
    with grpc.insecure_channel(server.address) as channel, pytest.raises(grpc.RpcError) as refused:
        channel.unary_unary(HEALTH)(request, compression=compression)
    assert "over 1 KiB" in refused.value.details()


def test_sighup_changes_the_tokens_and_keeps_the_tensors(start_server, token_file, tmp_path):
    log = tmp_path / "log"
    with log.open("w") as file:
        server = start_server("--token-file", token_file(f"search {TOKEN}"), log=file)

    def reread(text, line):
        token_file(text)
        seen = log.read_text().count(line)
        server.process.send_signal(signal.SIGHUP)
        while log.read_text().count(line) == seen:
            assert server.process.poll() is None
            time.sleep(0.01)

    with tensord.connect(server.address, token=TOKEN) as old:
        kept = old.put([1, 2])
        reread("search", "keeping the old tokens")
        assert kept.numpy().tolist() == [1, 2]
        reread(f"search new-{TOKEN}", "reread the token file")
        assert outcome(server.address, header=f"Bearer {TOKEN}") == Code.UNAUTHENTICATED
        with tensord.connect(server.address, token=f"new-{TOKEN}") as new:
            assert [tensor.numpy().tolist() for tensor in new.list_tensors()] == [[1, 2]]
        reread("# nobody", "reread the token file")
        assert outcome(server.address, header=f"Bearer new-{TOKEN}") == Code.UNAUTHENTICATED


def test_credentials_takes_the_token_that_is_asked_for(start_server, connection_file, token_file):
    lines = f"a r-{TOKEN} read-only\na w-{TOKEN}\nb b-{TOKEN}"
    start_server("--token-file", token_file(lines))
    for flags, token in [("a", "w"), ("a --read-only", "r"), ("b", "b")]:
        file = connection_file("--address", "math.example:1", "--tenant", *flags.split())
        expected = {"format": 1, "address": "math.example:1", "token": f"{token}-{TOKEN}"}
        assert json.loads(file.read_text()) == expected
    assert "choose one with --tenant" in run("credentials").stderr
    assert "no such tenant" in run("credentials", "--tenant", "c").stderr
    assert "no read-only token" in run("credentials", "--tenant", "b", "--read-only").stderr
