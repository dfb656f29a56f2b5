"""The client of tensord, a gRPC service for dense and sparse tensor math.

c = tensord.connect("localhost:50051")
c.histc(samples, bins=64)     # NumPy in, NumPy out
table = c.put(embeddings)     # stays on the server
c.mv(table, query).numpy()    # a resident operand gives a resident result
"""

from ._benchmark import Recipe
from ._client import Client, OpInfo, connect
from ._compiled import Compiled
from ._errors import ArgumentError, Error
from ._resident import Resident
from ._sparse import Sparse

__version__ = "0.1.0"
__all__ = [
    "ArgumentError",
    "Client",
    "Compiled",
    "Error",
    "OpInfo",
    "Recipe",
    "Resident",
    "Sparse",
    "connect",
]

# Tracebacks, help() and pickles then use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
