"""Runs a Python function on symbols, and writes down its op calls as a program."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from . import _wire
from ._arrays import Array, as_int, describe, is_weak_scalar
from ._catalog import CAST, Op
from ._errors import ArgumentError
from ._operators import Operators
from ._options import NO_OPTIONS, Options
from ._request import Request, as_tensor
from ._resident import Resident, store
from ._schema import field_number, pb
from ._session import Session
from ._sites import Site, find_site
from ._sparse import Family, Sparse

_PROGRAM_STEPS = field_number(pb.Program, "steps")
_REPEAT_STEPS = field_number(pb.Repeat, "steps")
_REPEAT = field_number(pb.Step, "repeat")
# Larger constants become resident, so that the program stays small.
_MOST_CONSTANT_BYTES = 16 << 10

# A dtype and a shape.
TensorType = tuple[np.dtype[Any], tuple[int, ...]]


class Symbol(Operators):
    """Stands for a tensor while `Client.compile` traces a function."""

    __slots__ = ("_name", "_session", "_trace", "_type")

    def __init__(self, trace: "Trace", name: str, known: TensorType | None = None) -> None:
        self._session, self._trace, self._name, self._type = trace.session, trace, name, known

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._known_type()[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return self._known_type()[1]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def _known_type(self) -> TensorType:
        if self._type is None:
            raise ArgumentError(
                "in a compiled function only the arguments have a dtype and a shape"
            )
        return self._type

    def _no_value(self, *_: object, **__: object) -> NoReturn:
        raise ArgumentError(
            "a tensor has no value while its function is traced, nor outside that function; "
            "return it, choose with the op where, or end a loop with until"
        )

    numpy = item = __array__ = __bool__ = __float__ = __int__ = __index__ = _no_value

    def __repr__(self) -> str:
        return f"<tensor {self._name} of a compiled function>"


class _Step(Request):
    __slots__ = ("_trace",)

    def __init__(self, trace: "Trace", op: Op, arguments: tuple[Any, ...]) -> None:
        self._trace = trace
        super().__init__(trace.session, op, arguments)

    def _add_operand(self, number: int, value: Any) -> None:
        if isinstance(value, (Symbol, Resident)):
            self._pieces.append(_wire.encode_ref(number, self._trace.name_of(value)))
        else:
            super()._add_operand(number, value)

    def _add_tensor(self, number: int, tensor: Array | Sparse) -> None:
        if tensor.nbytes <= _MOST_CONSTANT_BYTES:
            super()._add_tensor(number, tensor)
        else:
            self._pieces.append(_wire.encode_ref(number, self._trace.name_of(tensor)))


class Trace:
    def __init__(self, session: Session, options: Options) -> None:
        self.session = session
        self._options = options
        # By name, the inputs that are not arguments: tensors that the function found elsewhere.
        self.captured: dict[str, Resident] = {}
        # Those of them that it has stored itself.
        self.constants: list[Resident] = []
        self.reads_residents = False
        self.family: Family | None = None
        # By a step's path, as the server's errors give it.
        self.sites: dict[str, Site] = {}
        self._names_by_id: dict[int, str] = {}
        self._names_by_content: dict[Any, str] = {}
        # The steps of the innermost loop, and the path to them.
        self._steps: list[bytes] = []
        self._path = ""
        self._names_made = 0
        self._ended = False

    def run(self, function: Callable[[], Any]) -> Any:
        token = self.session.recorder.set(self)
        try:
            return function()
        finally:
            self.session.recorder.reset(token)
            self._ended = True

    def encode(self, outputs: Sequence[str]) -> bytes:
        """The Program message."""
        steps = [_wire.field(_PROGRAM_STEPS, step) for step in self._steps]
        names = pb.Program(outputs=outputs)
        return b"".join((*steps, names.SerializeToString()))

    def settle(self) -> None:
        if not self._ended:
            raise ArgumentError(
                "a compiled function can call only ops, since anything else would happen just "
                "once, as it is traced; do that outside it"
            )

    def call(self, op: Op, arguments: tuple[Any, ...], options: Options) -> Any:
        if self._ended:
            return self.session.call_type(self.session, op, arguments).run(options)
        step = _Step(self, op, arguments)
        self.family = self.family or step.family
        results = [] if options is NO_OPTIONS else self._read_targets(op, options)
        results = results or [self._new_symbol() for _ in range(step.count_results())]
        names = [symbol._name for symbol in results]
        self._append(_wire.encode_step(op.rpc, step.encode(), names), find_site())
        return results if op.returns_list else results[0]

    def loop(
        self,
        times: int,
        body: Callable[..., Any],
        state: Sequence[Any],
        until: Callable[..., Any] | None,
    ) -> Any:
        site = find_site()
        if as_int(times) < 0:
            raise ArgumentError(f"loop: times is {times}; it must not be negative")
        current = self._assign(state, [self._new_symbol() for _ in state], site)
        if times > 0:
            outer, path = self._steps, self._path
            self._steps, self._path = [], f"{path}steps[{len(outer)}].repeat."
            try:
                condition = self._trace_round(body, current, until, site)
                steps = [_wire.field(_REPEAT_STEPS, step) for step in self._steps]
            finally:
                self._steps, self._path = outer, path
            rest = pb.Repeat(times=as_int(times), until=condition).SerializeToString()
            self._append(_wire.field(_REPEAT, b"".join((*steps, rest))), site)
        return current[0] if len(current) == 1 else tuple(current)

    def name_of(self, tensor: Any) -> str:
        if isinstance(tensor, Symbol):
            if tensor._trace is not self:
                raise ArgumentError(f"{tensor} belongs to another trace; pass it as an argument")
            return tensor._name
        if isinstance(tensor, Resident):
            self.reads_residents = True
            self.family = self.family or tensor._family
            if id(tensor) not in self._names_by_id:
                self._names_by_id[id(tensor)] = self._capture(tensor)
            return self._names_by_id[id(tensor)]
        value, family = as_tensor(tensor)
        self.family = self.family or family
        if isinstance(value, np.ndarray) and value.nbytes <= _MOST_CONSTANT_BYTES:
            return str(self.call(CAST, (value, value.dtype), NO_OPTIONS)._name)
        return self._capture_constant(value)

    def _capture(self, tensor: Resident) -> str:
        name = f"c{len(self.captured)}"
        self.captured[name] = tensor
        return name

    def _capture_constant(self, value: Array | Sparse) -> str:
        # By content, since an array may change between two uses, and an unrolled loop has many.
        parts = value.parts().values() if isinstance(value, Sparse) else [value]
        digests = [hashlib.sha256(_wire.raw_bytes(part).data).digest() for part in parts]
        key = (value.shape, *((part.dtype, part.shape) for part in parts), *digests)
        if key not in self._names_by_content:
            deadline = self.session.deadline(self._options.timeout)
            stored = store(self.session, value, None, deadline, device=self._options.device)
            self.constants.append(stored)
            self._names_by_content[key] = self._capture(stored)
        return self._names_by_content[key]

    def _new_symbol(self) -> Symbol:
        self._names_made += 1
        return Symbol(self, f"t{self._names_made}")

    def _append(self, step: bytes, site: Site) -> None:
        self.sites[f"{self._path}steps[{len(self._steps)}]"] = site
        self._steps.append(step)

    def _read_targets(self, op: Op, options: Options) -> list[Symbol]:
        if any(option is not None for option in options._replace(out=None)):
            raise ArgumentError(f"{op.rpc}: a compiled step has no options; give them to compile")
        targets = list(options.out) if isinstance(options.out, (list, tuple)) else [options.out]
        if not all(isinstance(t, Symbol) and self.name_of(t) and t._type is None for t in targets):
            raise ArgumentError(
                f"{op.rpc}: a compiled function writes only to tensors that it has made; "
                "return the new value, and call it with options(out=...)"
            )
        return targets

    def _assign(self, values: Sequence[Any], targets: list[Symbol], site: Site) -> list[Symbol]:
        for value in values:
            if is_weak_scalar(value):
                raise ArgumentError(
                    f"loop: the state holds tensors, not {describe(value)}; "
                    "give it a dtype, as in np.float32(0)"
                )
        names = [self.name_of(value) for value in values]
        step = pb.Step(values=names, results=[t._name for t in targets])
        self._append(step.SerializeToString(), site)
        return targets

    def _trace_round(
        self, body: Callable[..., Any], current: list[Symbol], until: Any, site: Site
    ) -> str:
        """Returns the name of the condition, if there is one."""
        following = body(*current)
        following = list(following) if isinstance(following, (tuple, list)) else [following]
        if len(following) != len(current):
            raise ArgumentError(
                f"loop: the body takes {len(current)} tensors, but returns {len(following)}"
            )
        self._assign(following, current, site)
        return "" if until is None else self.name_of(until(*current))
