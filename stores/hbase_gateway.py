"""Calls to HBase's Thrift gateway: pooled, retried, and ended by the caller's deadline.

Thrift does not match a reply to its request, so after a timeout a connection would answer the next
caller with the row that came late. happybase's own pool keeps a connection after some errors and
has one timeout for all calls, which is why this one is used in its place.
"""

import random
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import happybase
from Hbase_thrift import AlreadyExists, Hbase, IllegalArgument
from Hbase_thrift import IOError as HbaseIOError
from prometheus_client import Counter
from tenacity import Retrying, retry_if_exception, stop_before_delay, wait_random_exponential
from thriftpy2.protocol import TBinaryProtocol
from thriftpy2.thrift import TClient
from thriftpy2.transport import TBufferedTransport, TSocket, TTransportException

from stores.deadline import deadline
from stores.errors import StoreError

READ_SECONDS = 15
WRITE_SECONDS = 120

_CONNECTIONS = 4  # each holds one of the gateway's threads, of which it has 16 by default
_REFUSALS = (AlreadyExists, HbaseIOError, IllegalArgument)
_OWN_TABLE = "hbase:namespace"
_PROBE_SECONDS = 5

_RETRIES = Counter("tinyrec_store_retries", "Thrift calls made again", ["gateway"])
_Result = TypeVar("_Result")


class Connection(happybase.Connection):  # type: ignore[misc]
    def _refresh_thrift_client(self) -> None:
        """As happybase does it, but with the socket kept in reach, to set each call's timeout."""
        self.socket = TSocket(self.host, self.port)
        self.transport = TBufferedTransport(self.socket)
        self.client = TClient(Hbase, TBinaryProtocol(self.transport, decode_response=False))


class Gateway:
    """Safe to share among threads. It connects at the first call."""

    def __init__(self, host: str, port: int) -> None:
        self._host, self._port = host, port
        self._idle: list[Connection] = []
        self._slots = threading.Semaphore(_CONNECTIONS)
        self._has_answered = False
        self._retries = _RETRIES.labels(f"{host}:{port}")

    def __str__(self) -> str:
        return f"hbase://{self._host}:{self._port}"

    def call(self, work: Callable[[Connection], _Result], seconds: float = READ_SECONDS) -> _Result:
        """`work` may run again after it has reached HBase, so must be safe to repeat."""
        end = deadline(seconds)
        retrying = Retrying(
            retry=retry_if_exception(self._may_pass),
            wait=wait_random_exponential(multiplier=0.01, max=1),
            stop=stop_before_delay(end - time.monotonic()),
            before_sleep=lambda _: self._retries.inc(),
            reraise=True,
        )
        try:
            result: _Result = retrying(self._attempt, work, end)
        except StoreError:
            raise
        except Exception as error:  # the compiled protocol's errors have no narrower base
            raise StoreError(f"{self}: {_explain(error)}") from error
        return result

    def can_serve(self) -> bool:
        """Whether both the master and a region server answer."""
        return self._probe(lambda hbase: (hbase.tables(), hbase.table(_OWN_TABLE).row(b"default")))

    def has_opened(self, name: bytes) -> bool:
        """Whether each of a table's regions answers. True too if it is disabled or gone."""

        def read_each_region(hbase: Connection) -> None:
            if name in hbase.tables() and hbase.is_table_enabled(name):
                table = hbase.table(name)
                table.rows([region["start_key"] + b"\0" for region in table.regions()])

        return self._probe(read_each_region)

    def _probe(self, work: Callable[[Connection], object]) -> bool:
        with suppress(StoreError):
            self.call(work, _PROBE_SECONDS)
            return True
        return False

    def _attempt(self, work: Callable[[Connection], _Result], end: float) -> _Result:
        if (left := end - time.monotonic()) <= 0 or not self._slots.acquire(timeout=left):
            raise TimeoutError
        connection = self._take_idle() or Connection(self._host, self._port, autoconnect=False)
        try:
            if not connection.transport.is_open():
                # A name may stand for several gateways, which then share the connections.
                connection.socket.host = random.choice(socket.gethostbyname_ex(self._host)[2])
            connection.socket.set_timeout(max(1, 1000 * (end - time.monotonic())))
            connection.open()
            result = work(connection)
        except BaseException:
            connection.close()
            # What broke one has usually broken all, and each would cost a retry to find out.
            while idle := self._take_idle():
                idle.close()
            raise
        else:
            self._has_answered = True
            self._idle.append(connection)
            return result
        finally:
            self._slots.release()

    def _take_idle(self) -> Connection | None:
        with suppress(IndexError):
            return self._idle.pop()
        return None

    def _may_pass(self, error: BaseException) -> bool:
        """A gateway that never answered is more likely a wrong address than a restart."""
        return self._has_answered and isinstance(error, TTransportException | OSError)


def _explain(error: Exception) -> str:
    if isinstance(error, _REFUSALS):
        said = error.message if isinstance(error.message, str) else bytes(error.message).decode()
        return "HBase refused: " + said.partition("\n")[0]
    if isinstance(error, socket.gaierror):
        return f"cannot connect, since the host's name cannot be looked up ({error.strerror})"
    if isinstance(error, TimeoutError):
        return "no answer in time. Is HBase running behind the gateway?"
    if isinstance(error, TTransportException) and error.type == error.NOT_OPEN:
        return "cannot connect. Is the Thrift gateway running? See `tinyrec cluster status`"
    return (
        f"the connection broke ({getattr(error, 'message', None) or error}). The address must be "
        "a Thrift 1 gateway, with the buffered transport and the binary protocol"
    )
