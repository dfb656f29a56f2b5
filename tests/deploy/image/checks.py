"""Uses a built image as its users would."""

import json
import os

from .engine import Failure, attempt, output, wait_until

MOST_CPU_IMAGE_BYTES = 300_000_000
_CALL = ["call", "bincount", "--x", "[1,3,3]", "--minlength", "5", "--json"]
_COUNTS = [0, 1, 0, 2, 0]


def _expect(holds, claim, evidence=""):
    if not holds:
        raise Failure(f"it is not true that {claim}\n{evidence}")
    print(f"ok: {claim}", flush=True)


def _counts(*tensorctl):
    return json.loads(output(*tensorctl))["outputs"][0]["values"]


class Checks:
    def __init__(self, engine, scratch):
        self._engine = engine
        self._scratch = scratch
        self._settings = {}

    def run(self, stage):
        if stage == "cuda":
            self._check_cuda_without_a_gpu()
        self._start()
        size = self._engine.image_bytes()
        _expect(stage != "cpu" or size < MOST_CPU_IMAGE_BYTES, f"{size / 1e6:.0f} MB is allowed")
        self._check_inside()
        # The package runs anywhere, so the caller needs no build of its own.
        self._engine.copy_out("/opt/tensord", self._scratch / "client")
        credentials = json.loads(self._inside("tensord", "credentials"))
        self._check_access(credentials)
        print(output(*self._tensorctl(credentials, "bench", "histc", "mm")), flush=True)
        self._stop()
        self._start()
        _expect(
            _counts(*self._tensorctl(credentials, *_CALL)) == _COUNTS,
            "the connection file fits a new container on the same volume",
        )
        self._stop()

    def _start(self):
        engine = self._engine
        engine.start(self._settings)
        wait_until(lambda: not engine.is_running() or engine.is_healthy(), "the health check")
        _expect(engine.is_running(), "the container starts and is healthy", engine.log())

    def _stop(self):
        _expect(self._engine.stop() == 0, "SIGTERM ends it with status 0", self._engine.log())

    def _inside(self, *command):
        return output(*self._engine.inside(), *command)

    def _tensorctl(self, credentials, *words):
        """A command that calls from outside, with nothing but this connection file."""
        file = self._scratch / "tensord.json"
        file.write_text(json.dumps({**credentials, "address": self._engine.address}))
        unset = [f"--unset={name}" for name in os.environ if name.startswith("TENSORD_")]
        program = self._scratch / "client/bin/tensorctl"
        return [*self._engine.outside, "env", *unset, program, *words, "--credentials", file]

    def _check_inside(self):
        _expect(self._inside("id", "-u") == "10001", "it does not run as root")
        shared = self._inside("find", "/var/lib/tensord", "-perm", "/077")
        _expect(not shared, "only its user can read the data folder", shared)
        counts = _counts(*self._engine.inside(), "tensorctl", *_CALL)
        _expect(counts == _COUNTS, "tensorctl calls it from inside, with no setting")

    def _check_access(self, credentials):
        counts = _counts(*self._tensorctl(credentials, *_CALL))
        _expect(counts == _COUNTS, "tensorctl calls it from outside, with the connection file")
        for part in ("token", "tls"):
            rest = {key: value for key, value in credentials.items() if key != part}
            refused = attempt(*self._tensorctl(rest, *_CALL, "--timeout", "5"))
            _expect(
                refused.returncode == 1 and part in refused.stderr.lower(),
                f"a call without the file's {part} is refused, and told why",
                refused.stderr,
            )
        _expect(credentials["token"] not in self._engine.log(), "the log does not hold the token")

    def _check_cuda_without_a_gpu(self):
        """The container is given no GPU, even on a machine that has one."""
        engine = self._engine
        hidden = {"CUDA_VISIBLE_DEVICES": ""}
        engine.start(hidden)
        wait_until(lambda: not engine.is_running(), "the server to give up")
        _expect(engine.stop() == 1, "it refuses to start without a GPU", engine.log())
        # Unless it is named, the plug-in is loaded only where there is a driver.
        plugin = "/opt/tensord/lib/tensord/libtensord_cuda.so"
        self._settings = {**hidden, "TENSORD_REQUIRE_DEVICE": "false", "TENSORD_PLUGIN": plugin}
        self._start()
        reason = self._inside("tensorctl", "info")
        _expect("no NVIDIA driver is installed" in reason, "the plug-in loads", reason)
        self._stop()
