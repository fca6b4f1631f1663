"""A bad link: a TCP proxy that throttles, delays, damages, cuts and counts what crosses it."""

import asyncio
import contextlib
import random
import socket
import struct
import threading
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from tests.support.ports import LOOPBACK, ReservedPort
from tests.support.waiting import wait_until

_ETHERNET_SEGMENT = 1460
_LARGEST_READ = 256 * 1024
_MOST_PACKETS_IN_FLIGHT = 1024
_LINK_TURN = 0.02
_CONNECTION_TURN = 0.05  # Longer, since each connection has a timer of its own.


@dataclass(frozen=True)
class Faults:
    """What a link does unasked. Byte intervals count both directions; rates are bytes a second each way."""

    rate: float | None = None
    rate_per_connection: float | None = None
    round_trip: float = 0  # Seconds. A new connection pays it once more for its handshake.
    queue: float = 0  # Seconds of data that the link buffers each way, all of which a new packet waits behind.
    reset_every_bytes: int | None = None  # A reset cuts every open connection, as a dropped link does.
    reset_every_seconds: float | None = None
    flip_every_bytes: int | None = None
    seed: int = 0  # Chooses which bit of a byte flips.


@dataclass(frozen=True)
class Packet:
    """Bytes that are about to cross the link."""

    connection: int
    upstream: bool  # From the client to the server.
    data: bytes


@dataclass
class _Pacer:
    """Spaces out the bytes of everyone who shares it."""

    rate: float | None
    turn: float  # Seconds. It passes this much at a time, and saves up as much to make up for timers that fire late.
    queue: float = 0
    free_at: float = 0

    @property
    def read_size(self) -> int:
        return min(max(int(self.rate * self.turn), _ETHERNET_SEGMENT), _LARGEST_READ) if self.rate else _LARGEST_READ

    async def admit(self, size: int) -> float:
        """Returns once the bytes fit the queue, with the time at which they will leave it."""
        now = time.monotonic()
        if not self.rate:
            return now
        leaves_at = self.free_at = max(self.free_at, now - self.turn) + size / self.rate
        await asyncio.sleep(leaves_at - now - self.queue)
        return max(leaves_at, time.monotonic())


@dataclass(eq=False)
class _Connection:
    number: int
    client: socket.socket
    server: socket.socket = field(default_factory=socket.socket)
    silent: bool = False


class FaultProxy:
    """Listens at `url` and forwards to `target`, a loopback server's URL, until close().

    The attributes may be read and set from any thread:
      target        where new connections go
      silence_when  sees each packet; if it returns True, that connection goes silent and the packet is lost
      delay_for     sees each packet, and returns the seconds for which its connection holds it back
      bytes_up, bytes_down, connections, resets, flips   what has happened so far
    """

    def __init__(self, target: str, faults: Faults | None = None, *, capture: bool = False) -> None:
        self.target = target
        self.silence_when: Callable[[Packet], bool] | None = None
        self.delay_for: Callable[[Packet], float] | None = None
        self.bytes_up = self.bytes_down = self.connections = self.resets = self.flips = 0
        self._faults = faults or Faults()
        self._random = random.Random(self._faults.seed)
        self._capture = capture
        self._streams: dict[tuple[int, bool], bytearray] = {}
        self._pacers = {
            upstream: _Pacer(self._faults.rate, _LINK_TURN, self._faults.queue) for upstream in (False, True)
        }
        self._open: dict[_Connection, asyncio.Task[None]] = {}
        self._hold_at: int | None = None
        self._released = asyncio.Event()
        self._port = ReservedPort()
        self.url = urlsplit(target)._replace(netloc=self._port.address).geturl()

        self._throttled = bool(self._faults.rate or self._faults.rate_per_connection)
        pacers = (self._pacers[False], _Pacer(self._faults.rate_per_connection, _CONNECTION_TURN))
        self._read_size = min(pacer.read_size for pacer in pacers)

        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.accept()
        if self._faults.reset_every_seconds:
            asyncio.run_coroutine_threadsafe(self._reset_every(self._faults.reset_every_seconds), self._loop)

    @property
    def bytes_total(self) -> int:
        return self.bytes_up + self.bytes_down

    def captured(self) -> list[bytes]:
        """What crossed, as one string for each direction of each connection. Needs `capture`."""
        return [bytes(stream) for stream in list(self._streams.values())]

    def wait_for_bytes(self, count: int, timeout: float = 60) -> None:
        wait_until(lambda: self.bytes_total >= count, f"{count} bytes to cross the link", timeout)

    def hold_at(self, count: int) -> None:
        """Stops the link once bytes_total is `count`, so that a test can act at a known point however fast ptx is."""
        self._hold_at = count

    def release(self) -> None:
        """Undoes hold_at()."""
        self._hold_at = None
        self._loop.call_soon_threadsafe(self._released.set)

    def reset(self) -> None:
        """Cuts every open connection, and tells both of its ends."""
        self._call(self._cancel(self._cut_all))

    def silence(self) -> None:
        """Leaves every open connection half-open for good: nothing crosses, and neither end is told."""
        for connection in list(self._open):
            connection.silent = True

    def refuse(self) -> None:
        """Refuses new connections until accept(). Open ones carry on."""
        self._call(self._cancel(lambda: [self._acceptor]))

    def accept(self) -> None:
        self._call(self._listen())

    def close(self) -> None:
        self._call(self._cancel(lambda: list(asyncio.all_tasks() - {asyncio.current_task()})))
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._port.close()

    def __enter__(self) -> "FaultProxy":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, work: Coroutine[None, None, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    # The rest runs on the proxy's own thread.

    @staticmethod
    async def _cancel(choose: Callable[[], list[asyncio.Task[None]]]) -> None:
        tasks = choose()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _cut_all(self) -> list[asyncio.Task[None]]:
        self.resets += 1
        cut = {connection: task for connection, task in self._open.items() if not connection.silent}
        for connection, task in cut.items():
            connection.silent = True
            task.cancel()
        return list(cut.values())

    async def _reset_every(self, seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            self._cut_all()

    def _configure(self, end: socket.socket) -> None:
        end.setblocking(False)
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._throttled:
            # Loopback's 64 KiB segments and growing buffers would swallow megabytes that a slow link pushes back on.
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, _ETHERNET_SEGMENT)
            end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, max(self._read_size, 16 * 1024))

    async def _listen(self) -> None:
        listener = socket.socket()
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._configure(listener)  # Accepted sockets inherit the options.
        listener.bind((LOOPBACK, self._port.number))
        listener.listen(256)
        self._acceptor = asyncio.create_task(self._accept_from(listener))

    async def _accept_from(self, listener: socket.socket) -> None:
        with listener:
            while True:
                client, _ = await self._loop.sock_accept(listener)
                self.connections += 1
                connection = _Connection(self.connections, client)
                self._open[connection] = asyncio.create_task(self._serve(connection))
                await asyncio.sleep(0)  # The task must start, and so own its sockets, before anything cancels it.

    async def _serve(self, connection: _Connection) -> None:
        pumps: list[asyncio.Task[None]] = []
        try:
            self._configure(connection.server)
            await self._loop.sock_connect(connection.server, (LOOPBACK, urlsplit(self.target).port))
            queued = max(self._pacers[False].free_at - time.monotonic(), 0) if self._faults.queue else 0
            await asyncio.sleep(self._faults.round_trip + queued)
            pumps = [asyncio.create_task(self._pump(connection, upstream)) for upstream in (False, True)]
            await asyncio.gather(*pumps)
        except (OSError, asyncio.CancelledError):
            for end in (connection.client, connection.server):
                with contextlib.suppress(OSError):
                    end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        finally:
            del self._open[connection]
            try:
                await self._cancel(lambda: pumps)
            finally:
                connection.client.close()
                connection.server.close()

    async def _pump(self, connection: _Connection, upstream: bool) -> None:
        """Carries one direction of a connection until its end."""
        source, sink = (connection.client, connection.server) if upstream else (connection.server, connection.client)
        in_flight: asyncio.Queue[tuple[float, bytes | OSError]] = asyncio.Queue(
            _MOST_PACKETS_IN_FLIGHT if self._faults.round_trip or self._faults.queue else 1
        )
        reader = asyncio.create_task(self._read(source, upstream, in_flight))
        try:
            while True:
                due, data = await in_flight.get()
                await asyncio.sleep(due - time.monotonic())
                if isinstance(data, OSError):
                    raise data
                if not data:
                    await self._stop_if_silent(connection)
                    sink.shutdown(socket.SHUT_WR)
                    return
                await self._deliver(connection, upstream, sink, data)
        except OSError:
            await self._stop_if_silent(connection)
            raise
        finally:
            await self._cancel(lambda: [reader])

    async def _read(
        self, source: socket.socket, upstream: bool, in_flight: asyncio.Queue[tuple[float, bytes | OSError]]
    ) -> None:
        own_pacer = _Pacer(self._faults.rate_per_connection, _CONNECTION_TURN)
        delay = self._faults.round_trip / 2
        try:
            while data := await self._loop.sock_recv(source, self._read_size):
                await own_pacer.admit(len(data))
                await in_flight.put((await self._pacers[upstream].admit(len(data)) + delay, data))
            await in_flight.put((time.monotonic() + delay, b""))
        except OSError as error:
            await in_flight.put((time.monotonic() + delay, error))

    async def _deliver(self, connection: _Connection, upstream: bool, sink: socket.socket, data: bytes) -> None:
        """Passes `data` on, in pieces that end where a fault is due."""
        if self.silence_when and not connection.silent and self.silence_when(Packet(connection.number, upstream, data)):
            connection.silent = True
        if self.delay_for and (delay := self.delay_for(Packet(connection.number, upstream, data))):
            await asyncio.sleep(delay)
        while data:
            while (hold_at := self._hold_at) is not None and self.bytes_total >= hold_at:
                self._released.clear()
                await self._released.wait()
            await self._stop_if_silent(connection)
            to_flip = self._bytes_until(self._faults.flip_every_bytes)
            to_reset = self._bytes_until(self._faults.reset_every_bytes)
            to_hold = None if hold_at is None else hold_at - self.bytes_total
            size = min(limit for limit in (len(data), to_flip, to_reset, to_hold) if limit)
            piece, data = data[:size], data[size:]
            if size == to_flip:
                self.flips += 1
                piece = piece[:-1] + bytes([piece[-1] ^ (1 << self._random.randrange(8))])
            self._record(connection, upstream, piece)
            if size == to_reset:
                self._cut_all()
            await self._loop.sock_sendall(sink, piece)

    def _bytes_until(self, interval: int | None) -> int | None:
        return interval - self.bytes_total % interval if interval else None

    def _record(self, connection: _Connection, upstream: bool, piece: bytes) -> None:
        if self._capture:
            self._streams.setdefault((connection.number, upstream), bytearray()).extend(piece)
        if upstream:
            self.bytes_up += len(piece)
        else:
            self.bytes_down += len(piece)

    async def _stop_if_silent(self, connection: _Connection) -> None:
        if connection.silent:
            await self._loop.create_future()
