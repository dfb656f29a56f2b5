"""The base of Client that has a method for each op. _ops.pyi lists them."""

from ._catalog import read_ops
from ._methods import make_method
from ._schema import SCHEMA

Ops = type("Ops", (), {op.name: make_method(op) for op in read_ops(SCHEMA)})
