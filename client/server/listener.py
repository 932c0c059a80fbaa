"""The server's socket, and uvicorn on it."""

import errno
import ipaddress
import socket

import uvicorn
from fastapi import FastAPI

from client.server.errors import ServeError
from pcvae.terminal import log, printable

KEY_VARIABLE = "PCVAE_API_KEY"


def listen(host: str, port: int, has_key: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found)  # IPv4, if the name has both
        if not (has_key or ipaddress.ip_address(address[0]).is_loopback):
            raise ServeError(
                f"On {host}, other machines could call the model. Set {KEY_VARIABLE} to a secret "
                "that callers must send, or leave out --host."
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise ServeError(f"Port {port} is in use. Choose another with --port.") from None
        raise ServeError(
            f"Cannot listen on {host}, port {port} ({error}). Choose another --host or --port."
        ) from None
    # asyncio sets this only on sockets of its own. Without it, a response can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: FastAPI, listener: socket.socket, name: str) -> None:
    """On SIGTERM or Ctrl-C, uvicorn finishes the requests in hand and raises the signal again."""
    host, port = listener.getsockname()[:2]
    log.print(
        printable(f"Serving {name} at http://{f'[{host}]' if ':' in host else host}:{port}/v1")
    )
    # Longer than clients and proxies keep an idle connection, so that they close it first.
    config = uvicorn.Config(app, log_level="warning", lifespan="off", timeout_keep_alive=75)
    uvicorn.Server(config).run([listener])
