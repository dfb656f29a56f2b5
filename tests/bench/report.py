"""Formats results as Markdown, and puts them into the documentation."""

import importlib.metadata
import math
import os
import platform
import re
from dataclasses import dataclass, field
from pathlib import Path

from .processes import BenchError, Server

ABSENT = "absent"


@dataclass
class Section:
    """What one part of the run found."""

    blocks: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    # Text that is written beside the page, by file name.
    files: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return "\n\n".join(self.blocks + [f"**Fault:** {fault}" for fault in self.faults])


def table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def figure(value: float) -> str:
    """Three significant digits, and never an exponent."""
    decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:.{min(max(decimals, 0), 3)}f}"


def ms(seconds: float) -> str:
    return figure(seconds * 1e3)


def megabytes(size_bytes: float) -> str:
    return f"{size_bytes / 1e6:.0f} MB"


def peak_memory(server: Server) -> str:
    return f"The server's peak memory: {megabytes(server.memory('VmHWM'))}."


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    packages = (
        "torch",
        "numpy",
        "scipy",
        "tensorflow",
        "tensorflow_cpu",
        "faiss_cpu",
        "pyarrow",
        "grpcio",
    )
    versions = [
        f"{package} {found.version}"
        for package in packages
        for found in importlib.metadata.distributions(name=package)
    ]
    return (
        f"Measured on {model[1] if model else 'a CPU'} ({platform.machine()}) with "
        f"{len(os.sched_getaffinity(0))} cores and {memory / 2**30:.0f} GiB of memory.\n"
        f"Python {platform.python_version()}, {', '.join(versions)}."
    )


def replace_generated(page: str, name: str, text: str) -> str:
    """`page` with `text` between the markers of the block `name`."""
    opening, closing = f"<!-- generated: {name} -->", "<!-- end -->"
    before, found, rest = page.partition(opening)
    _, closed, after = rest.partition(closing)
    if not (found and closed):
        raise BenchError(f"the page has no {opening} ... {closing}")
    return f"{before}{opening}\n\n{text}\n\n{closing}{after}"
