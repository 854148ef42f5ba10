"""Two changes to Uvicorn's connections: stalled ones are closed, and an answer is one write."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

CHECK_EVERY = 2.5  # seconds
MIN_BYTES = 4096  # an unfinished request must grow by this much between two checks


class TimedProtocol(HttpToolsProtocol):
    """Uvicorn times a connection only between requests. This also times an unfinished request.

    Stalled connections would otherwise use up the process's descriptors.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(_JoinedWrites(transport))  # type: ignore[arg-type]
        self._received = 0
        self._timer = self.loop.call_later(CHECK_EVERY, self._check, None, False)

    def data_received(self, data: bytes | memoryview) -> None:
        self._received += len(data)
        HttpToolsProtocol.data_received(self, data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _check(self, earlier: object, was_stalled: bool) -> None:
        """Close a connection that is stalled in two checks in a row.

        One is not enough: after a pause of the server, a check may run before waiting data is read.
        """
        cycle = self.cycle
        is_working = cycle is not None and not cycle.more_body and not cycle.response_complete
        is_idle = self.timeout_keep_alive_task is not None
        has_moved = cycle is not earlier or self._received >= MIN_BYTES
        is_stalled = not (is_working or is_idle or has_moved or self.flow.read_paused)
        if is_stalled and was_stalled:
            self.transport.abort()
            return
        self._received = 0
        self._timer = self.loop.call_later(CHECK_EVERY, self._check, cycle, is_stalled)


class _JoinedWrites:
    """A transport that sends the headers of a 201 together with its body, which follows at once.

    Uvicorn writes them apart, and a write costs about as much as choosing an arm.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if self._head:
            data, self._head = self._head + data, b""
        elif data.startswith(b"HTTP/1.1 201 ") and data.endswith(b"\r\n\r\n"):
            self._head = data
            return
        self._transport.write(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
