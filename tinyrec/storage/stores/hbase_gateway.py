"""Calls to HBase's Thrift gateway.

Thrift does not match a reply to its request, so after a timeout a connection would answer the next
caller with the row that came late. happybase's own pool keeps a connection after some errors and
has one timeout for all calls, which is why ours is used in its place.
"""

import random
import socket
from collections.abc import Callable
from contextlib import suppress

import happybase
from Hbase_thrift import AlreadyExists, Hbase, IllegalArgument
from Hbase_thrift import IOError as HbaseIOError
from thriftpy2.protocol import TBinaryProtocol
from thriftpy2.thrift import TClient
from thriftpy2.transport import TBufferedTransport, TSocket, TTransportException

from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.pool import Pool

_REFUSALS = (AlreadyExists, HbaseIOError, IllegalArgument)
_OWN_TABLE = "hbase:namespace"
_PROBE_SECONDS = 5
_BUFFER_BYTES = 128 << 10  # each read of the socket gives up the GIL, and must wait to get it back


class ThriftConnection(happybase.Connection):  # type: ignore[misc]
    def _refresh_thrift_client(self) -> None:
        """As happybase does it, but with the socket kept in reach, to set each call's timeout."""
        self.socket = TSocket(self.host, self.port)
        self.transport = TBufferedTransport(self.socket, _BUFFER_BYTES)
        self.client = TClient(Hbase, TBinaryProtocol(self.transport, decode_response=False))


class Gateway(Pool[ThriftConnection]):
    def __init__(self, host: str, port: int) -> None:
        super().__init__(f"{host}:{port}")
        self._host, self._port = host, port

    def __str__(self) -> str:
        return f"hbase://{self._host}:{self._port}"

    def can_serve(self) -> bool:
        """Whether both the master and a region server answer."""
        return self._probe(lambda hbase: (hbase.tables(), hbase.table(_OWN_TABLE).row(b"default")))

    def has_opened(self, name: bytes) -> bool:
        """Whether each of a table's regions answers. True too if it is disabled or gone."""

        def read_each_region(hbase: ThriftConnection) -> None:
            if name in hbase.tables() and hbase.is_table_enabled(name):
                table = hbase.table(name)
                table.rows([region["start_key"] + b"\0" for region in table.regions()])

        return self._probe(read_each_region)

    def _probe(self, work: Callable[[ThriftConnection], object]) -> bool:
        with suppress(StoreError):
            self.call(work, _PROBE_SECONDS)
            return True
        return False

    def _new(self) -> ThriftConnection:
        return ThriftConnection(self._host, self._port, autoconnect=False)

    def _open(self, connection: ThriftConnection, seconds: float) -> None:
        if not connection.transport.is_open():
            # A name may stand for several gateways, which then share the connections.
            connection.socket.host = random.choice(socket.gethostbyname_ex(self._host)[2])
        connection.socket.set_timeout(1000 * seconds)
        connection.open()

    def _may_pass(self, error: BaseException) -> bool:
        return isinstance(error, TTransportException | OSError)

    def _explain(self, error: Exception) -> str:
        if isinstance(error, _REFUSALS):
            said = error.message
            said = said if isinstance(said, str) else bytes(said).decode()
            return "HBase refused: " + said.partition("\n")[0]
        if isinstance(error, socket.gaierror):
            return f"cannot connect, since the host's name cannot be looked up ({error.strerror})"
        if isinstance(error, TimeoutError):
            return "no answer in time. Is HBase running behind the gateway?"
        if isinstance(error, TTransportException) and error.type == error.NOT_OPEN:
            return "cannot connect. Is the Thrift gateway running? See `tinyrec cluster status`"
        return (
            f"the connection broke ({getattr(error, 'message', None) or error}). The address must "
            "be a Thrift 1 gateway, with the buffered transport and the binary protocol"
        )
