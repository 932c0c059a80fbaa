"""The server's socket, and uvicorn on it."""

import asyncio
import errno
import ipaddress
import signal
import socket
from contextlib import suppress
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.h11_impl import H11Protocol

from client.errors import ServeError
from client.server import jobs
from pcvae.terminal import log, printable

KEY_VARIABLE = "PCVAE_API_KEY"


class Connection(H11Protocol):
    """uvicorn would wait for ever for the rest of a request's headers."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._await_headers()

    def data_received(self, data: bytes) -> None:
        before = self.cycle
        if before and before.response_complete:
            self._await_headers()
        super().data_received(data)
        if self._deadline and self.cycle is not before:
            self._deadline.cancel()
            self._deadline = None

    def _await_headers(self) -> None:
        if self._deadline is None:
            self._deadline = self.loop.call_later(jobs.MAX_HEADER_SECONDS, self.transport.close)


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
    """Returns after SIGTERM, Ctrl-C or a closed terminal, once the requests in hand are done."""
    # Longer than clients and proxies keep an idle connection, so that they close it first.
    config = uvicorn.Config(
        app, http=Connection, log_level="warning", lifespan="off", timeout_keep_alive=75
    )
    # uvicorn raises its signal again at the end, and that must not skip the caller's clean-up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    host, port = listener.getsockname()[:2]
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    with suppress(KeyboardInterrupt):
        log.print(f"Serving {printable(name)} at http://{address}/v1")
        uvicorn.Server(config).run([listener])
