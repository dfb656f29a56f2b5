"""Runs the GPU benchmarks. Its JSON file says which results were wrong and which targets met."""

import argparse
import json
import re
import sys
from pathlib import Path

import tensord

from ..processes import BenchError
from ..settings import progress
from .arena import Arena
from .cases import CASES, Group
from .results import Results


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, required=True, help="rewritten after each row")
    parser.add_argument("--device", default="cuda:0", help="the one that the peers see first")
    parser.add_argument("--only", default="", metavar="REGEX", help="rows to run")
    parser.add_argument("--rehearse", action="store_true", help="small sizes, peers on the CPU")
    parser.add_argument("server", nargs="+", help="the command that starts the server")
    return parser.parse_args()


def run(arguments: argparse.Namespace) -> None:
    table = [(group, case) for group, cases in CASES.items() for case in cases]
    selected = [(group, case) for group, case in table if re.search(arguments.only, case.title)]
    results = Results(arguments.rehearse, len(CASES[Group.IRREGULAR]))
    with Arena(results, arguments.device) as arena:
        if selected:
            arena.start(arguments.server)
            arena.measure_copy()
        for group, case in selected:
            progress(case.title)
            try:
                if row := arena.measure(group, case):
                    results.rows.append(row)
            except tensord.Error as error:
                results.faults.append(f"{case.title}: {error}")
            draft = arguments.json.with_suffix(".tmp")
            draft.write_text(json.dumps(results.to_json()))
            draft.replace(arguments.json)
    print(results, f"{len(results.rows)} of {len(selected)} rows were checked and timed", sep="\n")


if __name__ == "__main__":
    try:
        run(parse_arguments())
    except BenchError as error:
        sys.exit(f"bench: {error}")
