"""The base of the clients that has a method for each op. _ops.pyi lists them."""

import types

from ._catalog import OPS
from ._methods import make_method

Ops = type(
    "Ops",
    (),
    {
        "__class_getitem__": classmethod(types.GenericAlias),
        **{name: make_method(op) for name, op in OPS.items()},
    },
)
