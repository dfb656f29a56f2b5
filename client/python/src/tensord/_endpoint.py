"""Where a client connects, and how: from its arguments, the environment and the connection file.

No message here may quote the file's content, or a token.
"""

import codecs
import ipaddress
import json
import os
import re
from dataclasses import dataclass, field
from typing import Any

from ._errors import ArgumentError

_FORMAT = 1
_MOST_FILE_BYTES = 1 << 20
_UNIX_SOCKET = ("unix:", "unix-abstract:")
_WRITE_ANEW = "write it with `tensord credentials -o FILE`"


@dataclass
class Tls:
    """As in the connection file; empty where it has none."""

    ca: str = ""
    name: str = ""
    cert: str = ""
    key: str = field(default="", repr=False)


@dataclass
class Endpoint:
    address: str = ""
    # The path of the connection file, if there is one.
    file: str = ""
    token: str = field(default="", repr=False)
    token_source: str = ""
    tls: Tls | None = None

    def sees_tensors_of(self, other: "Endpoint") -> bool:
        """Another token may be another tenant's."""
        return (self.address, self.token) == (other.address, other.token)


def resolve(address: str, credentials: object, token: object) -> Endpoint:
    path = _path(credentials) or os.environ.get("TENSORD_CREDENTIALS")
    endpoint = _read_connection_file(path) if path else Endpoint()
    endpoint.address = (
        address or os.environ.get("TENSORD_ADDRESS") or endpoint.address or "localhost:50051"
    )
    if not isinstance(token, str | None):
        raise ArgumentError(f"token: expected a string, not {type(token).__name__}")
    if token:
        endpoint.token, endpoint.token_source = token, "token="
    elif os.environ.get("TENSORD_TOKEN"):
        endpoint.token, endpoint.token_source = os.environ["TENSORD_TOKEN"], "$TENSORD_TOKEN"
    endpoint.token = endpoint.token.strip()
    # grpcio's own complaint would quote the token.
    if not re.fullmatch("[!-~]*", endpoint.token):
        raise ArgumentError(
            f"the token from {endpoint.token_source} has a space, or a character that is not "
            "printable ASCII; give the token alone"
        )
    if endpoint.address.startswith(_UNIX_SOCKET):
        endpoint.tls = None
    elif endpoint.token and not path and not is_local(endpoint.address):
        endpoint.tls = Tls()
    return endpoint


def is_local(address: str) -> bool:
    """Whether the address is certain to be a Unix socket or loopback."""
    if address.startswith(_UNIX_SOCKET):
        return True
    host = re.sub(r":[0-9]*\Z", "", address).lower()
    try:
        return host in ("localhost", "[::1]") or ipaddress.IPv4Address(host).is_loopback
    except ValueError:
        return False


def _path(credentials: object) -> str:
    if isinstance(credentials, str | bytes | os.PathLike):
        return os.fsdecode(credentials)
    if credentials is None:
        return ""
    raise ArgumentError(f"credentials: expected a path, not {type(credentials).__name__}")


def _read_connection_file(path: str) -> Endpoint:
    # Errors quote the path, so secrets in its place must be caught first.
    if re.search(r"\{.*token.*:|-----BEGIN ", path, re.DOTALL):
        raise ArgumentError(
            "the credentials must be the path of a connection file, not its content"
        )
    try:
        fields = _read_json(path)
        _check_format(fields)
        tls = _read_tls(fields["tls"]) if "tls" in fields else None
        return Endpoint(_line(fields, "address"), path, _string(fields, "token"), path, tls)
    except ArgumentError as error:
        problem = str(error)
    # Raised out here, so that its context does not hold the parser's copy of the file.
    raise ArgumentError(f"connection file {path}: {problem}")


def _read_json(path: str) -> Any:
    try:
        with open(path, "rb") as file:
            content = file.read(_MOST_FILE_BYTES + 1)
    except OSError as error:
        raise ArgumentError(
            f"it cannot be read ({error.strerror}); check the path and its permissions"
        ) from None
    if len(content) > _MOST_FILE_BYTES:
        raise ArgumentError(f"it is over 1 MiB; {_WRITE_ANEW}")
    if not content.strip():
        raise ArgumentError(f"it is empty; {_WRITE_ANEW}")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ArgumentError("it is UTF-16, as PowerShell's > writes; save it as UTF-8")
    try:
        return json.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        where = f"line {error.lineno}" if isinstance(error, json.JSONDecodeError) else "it"
        raise ArgumentError(f"{where} is not valid JSON; {_WRITE_ANEW}") from None


def _check_format(fields: Any) -> None:
    number: Any = fields.get("format") if isinstance(fields, dict) else None
    if type(number) not in (int, float) or not number >= _FORMAT:
        raise ArgumentError(f'it lacks "format": {_FORMAT}; {_WRITE_ANEW}')
    if number > _FORMAT:
        raise ArgumentError("its format is newer than this client; upgrade the client")
    # A misspelled "tls" would send the token in clear text.
    if fields.keys() - {"format", "address", "token", "tls"}:
        raise ArgumentError('it has a key other than "format", "address", "token" and "tls"')


def _read_tls(fields: Any) -> Tls:
    if not isinstance(fields, dict):
        raise ArgumentError('"tls" must be an object, or left out for plain text')
    tls = Tls(_pem(fields, "ca"), _line(fields, "name"), _pem(fields, "cert"), _pem(fields, "key"))
    if bool(tls.cert) != bool(tls.key):
        raise ArgumentError('mutual TLS needs both "cert" and "key"')
    return tls


def _string(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    if not isinstance(value, str | None):
        raise ArgumentError(f'"{key}" must be a string')
    return value or ""


def _line(fields: dict[str, Any], key: str) -> str:
    if not (text := _string(fields, key)).isprintable():
        raise ArgumentError(f'"{key}" must be one line of text')
    return text


def _pem(fields: dict[str, Any], key: str) -> str:
    if "-----BEGIN " not in (text := _string(fields, key)) and key in fields:
        raise ArgumentError(f'"{key}" must be the PEM text itself, from -----BEGIN on')
    return text
