"""What conda has recorded about the files that it installed."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    license: str
    files: frozenset[Path]
    # In conda's cache. Only there does it keep a package's license texts and home page.
    info: Path


def prefix_of(file: Path) -> Path | None:
    """The environment that holds the file."""
    return next((folder for folder in file.parents if (folder / "conda-meta").is_dir()), None)


@functools.cache
def packages(prefix: Path) -> dict[str, Package]:
    records = [json.loads(path.read_bytes()) for path in prefix.glob("conda-meta/*.json")]
    return {
        record["name"]: Package(
            record["name"],
            record["version"],
            record.get("license", ""),
            frozenset(prefix / file for file in record["files"]),
            Path(record.get("extracted_package_dir", ""), "info"),
        )
        for record in records
    }


def owner(file: Path) -> Package | None:
    file = file.resolve()
    prefix = prefix_of(file)
    installed = packages(prefix).values() if prefix else ()
    return next((package for package in installed if file in package.files), None)
