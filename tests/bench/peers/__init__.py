"""The libraries that the kernels are timed against; each runs in a process of its own.

A peer's module has `load` (a NumPy array to its own kind), `unload` (a result to a NumPy array or
`Sparse`) and `OPS`. An entry of `OPS` takes the op's arguments and yields `(name, call)` for each
idiom worth trying. Only `call` is timed, so a peer may first put its operands in the form it likes.
"""

from typing import NamedTuple


class Peer(NamedTuple):
    title: str
    packages: tuple[str, ...]


PEERS = {
    "torch": Peer("PyTorch", ("torch",)),
    "numpy": Peer("NumPy, SciPy", ("numpy", "scipy")),
    "tensorflow": Peer("TensorFlow", ("tensorflow",)),
    "faiss": Peer("FAISS", ("faiss",)),
}
# Those that have most ops.
LIBRARIES = ("torch", "numpy", "tensorflow")
