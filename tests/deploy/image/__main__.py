import argparse
import contextlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .buildah import Buildah
from .checks import Checks
from .docker import Docker
from .engine import Failure, attempt


def _parser():
    parser = argparse.ArgumentParser(
        prog="./dev image-test",
        description="Builds the Dockerfile, starts the image, and calls and times it from outside.",
    )
    parser.add_argument(
        "stage",
        nargs="?",
        choices=["cpu", "cuda", "test"],
        default="cpu",
        help="cpu by default; cuda is run without a GPU; building test runs the test suite",
    )
    parser.add_argument(
        "--engine", choices=["docker", "buildah"], help="by default Docker, if its engine answers"
    )
    parser.add_argument("--build-arg", action="append", default=[], metavar="NAME=VALUE")
    return parser


def _has_docker():
    return shutil.which("docker") and attempt("docker", "info").returncode == 0


def main():
    parser = _parser()
    flags = parser.parse_args()
    name = flags.engine or ("docker" if _has_docker() else "buildah")
    try:
        with contextlib.ExitStack() as cleanup:
            scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tensord-")))
            engine = Docker(cleanup) if name == "docker" else Buildah(cleanup, scratch)
            engine.build(flags.stage, flags.build_arg)
            if flags.stage != "test":
                Checks(engine, scratch).run(flags.stage)
    except (Failure, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"{parser.prog}: {error}")
    print(f"The {flags.stage} stage passed, with {name}.")


main()
