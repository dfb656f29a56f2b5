"""Starts a server and makes a few calls with tensorctl. Arguments: DEVICE SERVER_COMMAND..."""

import re
import subprocess
import sys
from pathlib import Path

from .machine import CARRIED_LIBRARIES, TENSORCTL

CALLS = {
    "bincount --x [1,3,3] --minlength 5": "int64 [5] [0 1 0 2 0]",
    "broadcast_add --x int32:[1,2] --y int32:[30,40]": "int32 [2] [31 42]",
    "mv --a float32:[[1,2],[3,4]] --b float32:[5,6]": "float32 [2] [17 39]",
}


def tensorctl(address: str, *arguments: str) -> str:
    command = [TENSORCTL, *arguments, "--address", address]
    done = subprocess.run(command, capture_output=True, text=True)
    print(f"tensorctl {' '.join(arguments)}\n{done.stdout}", end="")
    if done.returncode != 0:
        sys.exit(done.stderr.strip() or f"tensorctl ended with status {done.returncode}")
    return done.stdout


def check_libraries(pid: int) -> int:
    """Fails if a library that the archive carries came from elsewhere, and counts the rest."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    loaded = set(map(Path, re.findall(r" (/.*\.so[.\d]*)$", maps, re.MULTILINE)))
    own = {path for path in loaded if path.parent == CARRIED_LIBRARIES}
    # The loader asks for a name such as libz.so.1, which may link to libz.so.1.3.
    carried = tuple(f"{path.name}." for path in CARRIED_LIBRARIES.glob("*"))
    for path in sorted(loaded - own) if carried else ():
        print("loaded", path)
        if f"{path.name}.".startswith(carried):
            sys.exit(f"the server loaded {path} instead of the archive's own")
    return len(own)


def main(device: str, *command: str) -> None:
    server = subprocess.Popen([*command, "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE)
    try:
        if not (line := server.stdout.readline()):
            # It has said why.
            sys.exit(server.wait() or 1)
        address = line.decode().split()[-1]
        tensorctl(address, "info")
        for call, expected in CALLS.items():
            answer = " ".join(tensorctl(address, "call", *call.split(), "--device", device).split())
            if answer != expected:
                sys.exit(f"{call} gave {answer}, not {expected}")
        own = check_libraries(server.pid)
        server.terminate()
        if server.wait() != 0:
            sys.exit(f"on SIGTERM, the server ended with status {server.returncode}")
    finally:
        server.kill()
    source = f", with {own} libraries from the archive" if own else ""
    print(f"{len(CALLS)} right answers on {device}{source}")


if __name__ == "__main__":
    main(*sys.argv[1:])
