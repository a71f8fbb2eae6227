"""Tell a browser on this machine from a reverse proxy, which also connects from loopback."""

import os
import sys
from pathlib import Path

from starlette.requests import HTTPConnection

from flowqa.server.site import is_loopback

_PROXY_HEADERS = ("forwarded", "x-forwarded", "x-original", "x-real-ip", "via", "cf-connecting-ip")
_SOCKET_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_FIRST_PERSON, _NOBODY = 1000, 65534


def is_local(request: HTTPConnection) -> bool:
    """False at any sign that the request was passed on from somewhere else."""
    client, port = request.client, request.scope["server"][1]
    host = request.headers.get("host", "")
    return (
        client is not None
        and is_loopback(client.host)
        and request.scope.get("http_version") != "1.0"
        and (port == 80 or host.endswith(f":{port}"))
        and not any(name.startswith(_PROXY_HEADERS) for name in request.headers)
        # All data leaves by a websocket or is announced on one, so the slow check is made there.
        and not (request.scope["type"] == "websocket" and _is_service(client.port, port))
    )


def _is_service(client_port: int, server_port: int) -> bool:
    """Whether a service account, such as nginx's, holds the other end. Only Linux says."""
    if sys.platform != "linux":
        return False
    ends = [f"{client_port:04X}", f"{server_port:04X}"]
    for table in filter(Path.exists, _SOCKET_TABLES):
        for row in map(str.split, table.read_text("ascii").splitlines()[1:]):
            if [row[1][-4:], row[2][-4:]] == ends:
                user = int(row[7])
                if user not in (0, os.getuid()) and (user < _FIRST_PERSON or user == _NOBODY):
                    return True
    return False
