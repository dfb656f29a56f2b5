"""A traced program, and its calls."""

import re
from collections.abc import Mapping
from typing import Any

from . import _wire
from ._call import Call
from ._catalog import Op
from ._connection import PROGRAMS, Deadline
from ._errors import Error
from ._schema import field_number, pb
from ._session import Session
from ._sites import Site, describe_site

RUN = Op("run", "Run", PROGRAMS + "Run", pb.RunRequest, (), "", "", returns_list=True)
_PROGRAM = field_number(pb.RunRequest, "program")
_PROGRAM_ID = field_number(pb.RunRequest, "program_id")
_INPUTS = field_number(pb.RunRequest, "inputs")
_REGISTERED = field_number(pb.RegisterRequest, "program")
# Of an entry of any map.
_KEY, _VALUE = 1, 2
_STEP_PATH = re.compile(r"steps\[\d+\](\.repeat\.steps\[\d+\])*")


class Program:
    """It travels with its first call, and is registered if there is a second."""

    def __init__(self, session: Session, message: bytes) -> None:
        self._session = session
        self._message = message
        self._has_run = False
        self._may_register = True
        self._id: str | None = None

    def source(self, deadline: Deadline) -> bytes:
        """The field of RunRequest that says what to run."""
        if self._id is None and self._has_run and self._may_register:
            self._register(deadline)
        self._has_run = True
        if (program_id := self._id) is None:
            return self.inline_source()
        return _wire.field(_PROGRAM_ID, program_id.encode())

    def inline_source(self) -> bytes:
        return _wire.field(_PROGRAM, self._message)

    def forget_id(self) -> None:
        self._id = None

    def _register(self, deadline: Deadline) -> None:
        request = _wire.field(_REGISTERED, self._message)
        try:
            response = self._session.connection.call(PROGRAMS + "Register", request, deadline)
        except Error as error:
            if not error.reason:
                raise
            # As for a read-only token. If the program itself is at fault, Run will say so.
            self._may_register = False
            return
        self._id = pb.RegisterResponse.FromString(response).program_id
        self._session.keeper.hold_program(self, self._id)


def share_program(session: Session, message: bytes) -> Program:
    """Traces of other shapes often come to the same program, which the server knows only once."""
    program: Program = session.programs.setdefault(message, Program(session, message))
    return program


class Run(Call):
    __slots__ = ("_entries", "_program", "_sites", "_source")

    def __init__(
        self,
        session: Session,
        program: Program,
        inputs: Mapping[str, Any],
        sites: Mapping[str, Site],
    ) -> None:
        super().__init__(session, RUN, ())
        self._program, self._sites = program, sites
        # None stands for the program itself.
        self._source: bytes | None = None
        # Each input's name, and where its pieces begin and end.
        self._entries: list[tuple[str, int, int]] = []
        for name, value in inputs.items():
            begin = len(self._pieces)
            self._add_operand(_VALUE, value)
            self._entries.append((name, begin, len(self._pieces)))

    def encode(self, options: bytes = b"") -> bytes:
        pieces = [self._source or self._program.inline_source(), options]
        for name, begin, end in self._entries:
            entry = [_wire.field(_KEY, name.encode()), *self._pieces[begin:end]]
            pieces += (_wire.field_head(_INPUTS, sum(map(len, entry))), *entry)
        return b"".join(pieces)

    def _send(self, deadline: Deadline) -> list[Any]:
        try:
            self._source = self._program.source(deadline)
            try:
                return super()._send(deadline)
            except Error as error:
                if error.reason != "UNKNOWN_PROGRAM":
                    raise
            self._program.forget_id()
            self._source = None
            return super()._send(deadline)
        except Error as error:
            path = _STEP_PATH.search(str(error))
            if path is not None and path[0] in self._sites:
                error.args = (f"{error} (at {describe_site(self._sites[path[0]])})",)
            raise
