"""The forms in which operands and results travel to the peers."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Sparse:
    """Entries with their coordinates, and the layout in which tensord is to hold them."""

    shape: tuple[int, ...]
    indices: np.ndarray
    values: np.ndarray
    layout: str = "coo"
    canonical: bool = True

    def row_offsets(self) -> np.ndarray:
        return np.searchsorted(self.indices[:, 0], np.arange(self.shape[0] + 1))


@dataclass
class Rows:
    """An index that names whole rows: `ids[:, None]`, repeated `width` times."""

    ids: np.ndarray
    width: int
