"""The tarball and the wheel of `./dev package`, used away from the checkout and the toolchain."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import debian_root
import psutil
import pytest

ROOT = Path(__file__).resolve().parents[2]
BARE_ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
SANDBOX = ["unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"]

pytestmark = pytest.mark.slow


def run(*command, env=BARE_ENVIRONMENT):
    done = subprocess.run(command, capture_output=True, text=True, env=env, cwd="/")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def package(*words):
    command = [sys.executable, "-m", "deploy.package", *words]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    done = package(folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def top(dist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("moved here")
    (tarball,) = dist.glob("tensord-*-linux-*.tar.gz")
    run("tar", "xf", tarball, "--strip-components=1", "--directory", folder)
    return folder


def glibc_alone(root, top):
    # Each line is one library, by the path that this machine's loader found.
    loaded = re.findall(r"(/.+) \(0x", run("ldd", top / "bin/tensord", top / "bin/tensorctl"))
    for library in {Path(path) for path in loaded if not path.startswith(str(top))}:
        assert re.match(r"ld-linux|lib(c|dl|m|pthread|rt)\.so", library.name)
        copy = root / library.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)
    (root / "proc").mkdir()
    # Abseil takes a seed from here, and a user namespace cannot make a device.
    (root / "dev").mkdir()
    (root / "dev/urandom").write_bytes(os.urandom(1 << 16))


def bare_debian(root, top):
    if not debian_root.can_make():
        pytest.skip("needs root and debootstrap")
    run("cp", "--archive", debian_root.debian_root(), root)


@pytest.fixture(scope="module", params=[glibc_alone, bare_debian])
def connection_file(request, top, tmp_path_factory):
    """Of the packaged server, which runs as process 1 in a root of its own, with TLS."""
    if subprocess.run([*SANDBOX, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs user namespaces")
    root = tmp_path_factory.mktemp("machine") / "root"
    request.param(root, top)
    shutil.copytree(top, root / "opt/tensord")
    tensord = [*SANDBOX, f"--root={root}", "/opt/tensord/bin/tensord"]
    settings = {**BARE_ENVIRONMENT, "TENSORD_DATA_DIR": "/data", "TENSORD_TLS_NAME": "localhost"}
    command = [*tensord, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[3]
            file = root.with_name("tensord.json")
            file.write_text(run(*tensord, "credentials", "--address", address, env=settings))
            assert {"tls", "token"} <= json.loads(file.read_text()).keys()
            yield file
            (first_process,) = psutil.Process(server.pid).children()
            first_process.send_signal(signal.SIGTERM)
            assert server.wait(60) == 0
        finally:
            server.kill()


def call(connection_file, *command):
    return run(*command, env={**BARE_ENVIRONMENT, "TENSORD_CREDENTIALS": str(connection_file)})


def test_tensorctl_calls_it(top, connection_file):
    product = ["call", "mm", "--a", "[[1.0,2],[3,4]]", "--b", "[[5.0],[6]]", "--json"]
    answer = json.loads(call(connection_file, top / "bin/tensorctl", *product))
    assert answer["outputs"][0]["values"] == [17, 39]


@pytest.fixture(scope="module")
def example(top, tmp_path_factory):
    """Built with the machine's own compiler, as by someone who has no conda."""
    if not all(shutil.which(tool, path=BARE_ENVIRONMENT["PATH"]) for tool in ("cmake", "g++")):
        pytest.skip("needs the system's cmake and g++")
    folder = tmp_path_factory.mktemp("example")
    source = shutil.copytree(ROOT / "client/examples/cpp", folder / "source")
    run("cmake", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={top}")
    commands = run("cmake", "--build", folder, "--verbose")
    assert sys.prefix not in commands and str(ROOT) not in commands
    return folder / "scores"


def test_a_cmake_project_links_the_client_and_calls_it(example, connection_file):
    assert call(connection_file, example) == "first: 2 3 5\nsecond: 4 6 10\n"


@pytest.fixture(scope="module")
def python(dist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    (wheel,) = dist.glob("tensord-*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install"]
    run(*pip, "--no-compile", wheel, env={**os.environ, "PYTHONPATH": ""})
    return folder / "bin/python"


def test_the_wheel_calls_it(python, connection_file):
    source = "import tensord; print(tensord.connect().bincount([1, 3, 3]))"
    assert call(connection_file, python, "-c", source) == "[0 1 0 2]\n"


def test_the_schema_compiles(top, tmp_path):
    schema = top / "share/tensord/proto"
    files = [path.relative_to(schema) for path in schema.rglob("*.proto")]
    run(shutil.which("protoc"), "-I", schema, f"--python_out={tmp_path}", *files)
    assert (tmp_path / "tensord/v1/op_service_pb2.py").exists()


def test_nothing_is_read_from_where_the_toolchain_was(top):
    for file in [*top.glob("lib/tensord/*.so.*"), *top.glob("lib/cmake/tensord/*")]:
        assert os.fsencode(sys.prefix) not in file.read_bytes(), file.name


def test_the_plugin_comes_along_without_nvidias_libraries(top):
    if not (ROOT / "build/bin/libtensord_cuda.so").exists():
        pytest.skip("needs the CUDA toolkit")
    plugin = top / "lib/tensord/libtensord_cuda.so"
    assert "[$ORIGIN/.]" in run("readelf", "--dynamic", plugin)
    assert not list(top.rglob("libcublas*"))


def test_the_notices_hold_each_license(top):
    text = (top / "share/tensord/THIRD_PARTY_NOTICES.txt").read_text()
    sections = {part.split()[0]: part for part in text.split("=" * 80 + "\n")}
    phrases = {
        "libgrpc": "Apache License",
        "openssl": "Apache License",
        "libopenblas": "The OpenBLAS Project",
        "libstdcxx": "GCC RUNTIME LIBRARY EXCEPTION",
        "nlohmann_json": "Permission is hereby granted",
    }
    for name, phrase in phrases.items():
        assert phrase in sections[name], name
    assert "Under the terms of the toolkit" not in text


def test_systemd_accepts_the_unit(top, tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd")
    text = (top / "share/tensord/tensord.service").read_text()
    (tmp_path / "opt").symlink_to(top)
    unit = tmp_path / "tensord.service"
    unit.write_text(text.replace("/opt/tensord", str(tmp_path / "opt")))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    # An unknown setting is only a warning.
    assert done.returncode == 0 and unit.name not in done.stderr, done.stderr


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "mine").touch()
    done = package("--unpacked", tmp_path)
    assert done.returncode == 1 and "is not empty; name a new folder" in done.stderr
    assert os.listdir(tmp_path) == ["mine"]
