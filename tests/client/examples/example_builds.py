"""Builds each example from stubs that it generates, with Debian's tools and libraries."""

import os
import shutil
import subprocess
from pathlib import Path

import debian_packages

ROOT = Path(__file__).resolve().parents[3]

PACKAGES = [
    "protobuf-compiler",
    "libprotobuf-dev",  # any.proto and struct.proto
    "golang-go",
    "golang-github-golang-protobuf-1-5-dev",  # apt would choose 1.3, which the stubs cannot use
    "golang-google-grpc-dev",
    "protoc-gen-go",
    "protoc-gen-go-grpc",
    "libgrpc-java",
    "libgeronimo-annotation-1.3-spec-java",
    "libguava-java",
    "libnetty-java",
    "libperfmark-java",
    "libprotobuf-java",
    "protobuf-compiler-grpc-java-plugin",
    "protobuf-compiler-grpc",
    "ruby-grpc",
]


class Builds:
    """Each language's method builds its example, and returns the command that runs it."""

    def __init__(self, folder):
        jdk = [] if shutil.which("javac") else ["default-jdk-headless"]
        self.usr = debian_packages.unpack(PACKAGES + jdk) / "usr"
        # Debian 12 has libc in /lib, so this leaves the system's own in use.
        (self.libraries,) = self.usr.glob("lib/*-linux-gnu")
        programs = [self.usr / "bin", self.usr / "lib/jvm/default-java/bin", os.environ["PATH"]]
        self.env = os.environ | {"PATH": _join(*programs), "LD_LIBRARY_PATH": str(self.libraries)}
        self.examples = shutil.copytree(
            ROOT / "client/examples",
            folder / "client/examples",
            ignore=shutil.ignore_patterns("tensord", "target"),  # what a user has generated
        )
        self.proto = shutil.copytree(ROOT / "proto", folder / "proto")

    def run(self, *command, cwd=None):
        return subprocess.run(command, cwd=cwd, env=self.env, capture_output=True, text=True)

    def go(self):
        # Debian's libraries are laid out for GOPATH, where a package's folder is its import path.
        gopath = self.examples.parent
        (gopath / "src").mkdir()
        source = (self.examples / "go").rename(gopath / "src/example")
        self.env |= {
            "GO111MODULE": "off",
            "GOENV": "off",
            "GOROOT": str(self.usr / "lib/go"),
            "GOPATH": _join(gopath, self.usr / "share/gocode"),
            "GOCACHE": str(debian_packages.CACHE / "go-build"),
            "GOFLAGS": "-trimpath",
            "CGO_ENABLED": "0",
        }
        assert self._step("gofmt", "-d", source) == ""
        self._step("go", "generate", cwd=source)
        self._step("go", "build", cwd=source)
        return [source / "example"]

    def java(self):
        source = self.examples / "java"
        self._generate("java", source / "src/main/java")
        path = _join(source, self.usr / "share/java/*")
        quick = "-XX:TieredStopAtLevel=1"
        self._step("javac", f"-J{quick}", "-cp", path, "-d", source, *source.rglob("*.java"))
        return ["java", quick, "-cp", path, "Example"]

    def ruby(self):
        source = self.examples / "ruby"
        self._generate("ruby", source)
        standard = [*self.usr.glob("lib/ruby/[0-9]*"), *self.libraries.glob("ruby/[0-9]*")]
        self.env |= {
            "RUBYLIB": _join(self.usr / "lib/ruby/vendor_ruby", *standard),
            "GEM_PATH": _join(
                *self.libraries.glob("rubygems-integration/*"),
                self.usr / "share/rubygems-integration/all",
                *self.usr.glob("lib/ruby/gems/*"),
            ),
        }
        return ["ruby", "-I", source, source / "example.rb"]

    def _generate(self, language, folder):
        self._step(
            "protoc",
            f"--proto_path={self.proto}",
            f"--plugin=protoc-gen-grpc={self.usr}/bin/grpc_{language}_plugin",
            f"--{language}_out={folder}",
            f"--grpc_out={folder}",
            *self.proto.glob("tensord/v1/*.proto"),
        )

    def _step(self, *command, cwd=None):
        done = self.run(*command, cwd=cwd)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def _join(*paths):
    return os.pathsep.join(map(str, paths))
