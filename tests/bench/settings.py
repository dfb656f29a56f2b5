"""What one run was asked to do."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    only: str = ""
    peers: frozenset[str] | None = None
    quick: bool = False
    verbose: bool = False
    seed: int = 0
    # For the wide sweep.
    seconds: float = 150
    journal: Path | None = None

    def wants_row(self, title: str) -> bool:
        return re.search(self.only, title) is not None

    def wants_peer(self, name: str) -> bool:
        return self.peers is None or name in self.peers


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
