"""The command line of `./dev bench`."""

import argparse
import dataclasses
import re
import signal
import sys
import time
from pathlib import Path

from . import cliffs, cost, kernels, programs, wire
from .peers import PEERS
from .processes import ROOT, BenchError
from .report import describe_machine, replace_generated
from .settings import Settings, progress

PARTS = {
    "kernels": kernels.run_table,
    "sweep": kernels.run_sweep,
    "elementwise": kernels.run_elementwise,
    "programs": programs.run,
    "cliffs": cliffs.run,
    "wire": wire.run,
    "cost": cost.run,
}
PEER_NAMES = list(PEERS | wire.PEERS)
PAGE = ROOT / "docs" / "performance.md"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description="Times tensord beside its peers. docs/performance.md explains the method.",
        epilog="Example: ./dev bench kernels sweep --only histc --peers numpy --quick",
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    rows = "; ".join([*wire.ROWS.values(), *cost.MEASURES])
    add("--only", default="", metavar="REGEX", help=f"rows to run; wire and cost have: {rows}")
    add("--peers", metavar="A,B", help=f"any of {', '.join(PEER_NAMES)}, or none (default: all)")
    add("--quick", action="store_true", help="fewer and shorter rounds")
    add("--verbose", "-v", action="store_true", help="show the time of each idiom of each peer")
    add("--seed", type=int, default=0, help="for the random operands (default: 0)")
    add(
        "--seconds",
        type=float,
        default=Settings.seconds,
        help="cliffs: start no case after this long (default: %(default)g)",
    )
    add(
        "--journal", type=Path, metavar="FILE", help="cliffs: keep results here, and resume from it"
    )
    add("--write", action="store_true", help="rewrite docs/performance.md and its chart")
    arguments = parser.parse_intermixed_args()

    if arguments.write and (arguments.only or arguments.peers or arguments.quick):
        parser.error("--write records whole parts; drop --only, --peers and --quick")
    if arguments.peers is not None:
        arguments.peers = frozenset(arguments.peers.split(",")) - {"none"}
    for kind, given, known in [
        ("part", arguments.parts, PARTS),
        ("peer", arguments.peers, PEER_NAMES),
    ]:
        if unknown := set(given or ()).difference(known):
            parser.error(f"unknown {kind} {', '.join(sorted(unknown))}; use {', '.join(known)}")
    try:
        re.compile(arguments.only)
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    return arguments


def run(arguments: argparse.Namespace) -> None:
    fields = dataclasses.fields(Settings)
    settings = Settings(**{field.name: getattr(arguments, field.name) for field in fields})
    machine = describe_machine()
    print(machine, flush=True)
    sections = []
    for name in arguments.parts or PARTS:
        started = time.monotonic()
        section = PARTS[name](settings)
        progress(f"{name} took {time.monotonic() - started:.0f} s")
        if not (section.blocks or section.faults):
            continue
        sections.append(section)
        print(f"\n## {name}\n\n{section}\n", flush=True)
        if arguments.write and not section.faults:
            page = replace_generated(PAGE.read_text(), "machine", machine)
            PAGE.write_text(replace_generated(page, name, str(section)))
            for file, text in section.files.items():
                PAGE.with_name(file).write_text(text)
            progress(f"wrote {name} to {PAGE.relative_to(ROOT)}")
    if not sections:
        raise BenchError(f"no row matches {arguments.only!r}")
    if faults := sum(len(section.faults) for section in sections):
        raise BenchError(f"{faults} calls failed or gave a result that differs from a peer's")


def main() -> None:
    # Unwinds, so that paused children are killed and not left behind.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _frame: sys.exit(128 + number))
    try:
        run(parse_arguments())
    except BenchError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
