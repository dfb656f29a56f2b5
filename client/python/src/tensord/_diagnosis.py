"""Turns a gRPC status into a tensord.Error of one line, which ends with the remedy."""

from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from ._endpoint import Endpoint, Tls
from ._errors import Error
from ._schema import pb

_USE_ITS_FILE = "set $TENSORD_CREDENTIALS to the file that `tensord credentials` writes"
_GET_ITS_FILE = "get this server's connection file with `tensord credentials`"


def from_rpc_error(error: Any, path: str, endpoint: Endpoint) -> Error:
    code, message = error.code(), error.details() or ""
    reason = _reason(dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b""))
    rpc = path.rpartition("/")[2]
    if code is grpc.StatusCode.UNAUTHENTICATED:
        return Error(_explain_unauthenticated(endpoint), code, reason)
    if reason:
        return Error(message, code, reason)
    if code is grpc.StatusCode.UNAVAILABLE:
        cause, remedy = _diagnose(endpoint, message)
        message = f"cannot reach tensord at {endpoint.address} ({cause}); {remedy}"
    elif code is grpc.StatusCode.DEADLINE_EXCEEDED:
        message = f"{rpc}: no answer from {endpoint.address} within the timeout"
    elif not message.startswith(rpc):
        message = f"{rpc}: {message or code.name}"
    return Error(message, code)


def _explain_unauthenticated(endpoint: Endpoint) -> str:
    server = f"tensord at {endpoint.address}"
    if not endpoint.token:
        return f"{server} needs a token; set $TENSORD_TOKEN, or {_USE_ITS_FILE}"
    hides_file = endpoint.file and endpoint.token_source != endpoint.file
    remedy = f"unset it to use the one in {endpoint.file}" if hides_file else _GET_ITS_FILE
    return f"{server} does not accept the token from {endpoint.token_source}; {remedy}"


def _diagnose(endpoint: Endpoint, message: str) -> tuple[str, str]:
    """The cause of a failed connection, and its remedy."""
    if endpoint.tls is not None:
        if diagnosis := _diagnose_tls(endpoint.file, endpoint.tls, message):
            return diagnosis
    elif _hung_up(message):
        remedy = _GET_ITS_FILE if endpoint.file else _USE_ITS_FILE
        return "it closed the connection", f"if it uses TLS, {remedy}"
    return _root_cause(message), "check the address, and that the server is running"


def _diagnose_tls(file: str, tls: Tls, message: str) -> tuple[str, str] | None:
    if _mentions(message, "wrong version number", "packet length too long"):
        if file:
            return f"it does not use TLS, but {file} asks for it", _GET_ITS_FILE
        return (
            "it does not use TLS, and only a connection file lets a token go there in clear text",
            _USE_ITS_FILE,
        )
    if _mentions(message, "has expired", "not yet valid"):
        return (
            "its certificate has expired, or is not yet valid",
            "check the clocks, or renew the certificate",
        )
    if _mentions(message, "certificate verify failed"):
        if tls.ca:
            return f"its certificate is not the one that {file} trusts", _GET_ITS_FILE
        return "no known authority signed its certificate", _USE_ITS_FILE
    if _mentions(message, "hostname verification", "not in peer certificate"):
        return (
            f"its certificate is not for {tls.name or 'that host'}",
            'put one of its names in the connection file, as "name" in "tls"',
        )
    if _mentions(message, "security handshaker", "empty address list", "security connector"):
        return (
            f"the certificates or the key in {file} cannot be used",
            'check that each is whole, and that "key" belongs to "cert"',
        )
    if not _hung_up(message):
        return None
    return "it closed the connection", (
        f"check that its --tls-client-ca signed the certificate in {file}"
        if tls.cert
        else 'if it requires mutual TLS, add "cert" and "key" to the connection file'
    )


def _mentions(message: str, *phrases: str) -> bool:
    """OpenSSL writes "wrong version number" where BoringSSL writes WRONG_VERSION_NUMBER."""
    return any(phrase in message.lower().replace("_", " ") for phrase in phrases)


def _hung_up(message: str) -> bool:
    """All that a client sees of a server that wants TLS, or a certificate."""
    closed = ("socket closed", "connection reset", "broken pipe", "end of tcp stream")
    return _mentions(message, "failed to connect") and _mentions(
        message, *closed, "parsing http/2", " alert "
    )


def _root_cause(message: str) -> str:
    """The last clause of gRPC's chain of causes, such as "Connection refused"."""
    if "resolv" in message.lower() or "DNS" in message:
        return "the host name does not resolve"
    return " ".join(message.rpartition(": ")[2].split())


def _reason(status: bytes) -> str:
    """Reads ErrorInfo.reason from a google.rpc.Status, without needing their descriptors."""
    try:
        for detail in _fields(status, 3):
            if any(url.endswith(b"/google.rpc.ErrorInfo") for url in _fields(detail, 1)):
                return b"".join(_fields(b"".join(_fields(detail, 2)), 1)).decode(errors="replace")
    except DecodeError:
        pass
    return ""


def _fields(message: bytes, number: int) -> list[bytes]:
    # To a message without fields, every field is unknown.
    fields: Any = UnknownFieldSet(pb.InfoRequest.FromString(message))
    return [f.data for f in fields if f.field_number == number and isinstance(f.data, bytes)]
