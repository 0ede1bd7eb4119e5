"""`python -m tinyrec_app.cluster.image HOME JARS`: lay the cluster out for Compose."""

import sys
from pathlib import Path

from tinyrec.storage.stores.urls import THRIFT_PORT
from tinyrec_app.cluster.artifacts import find_jdk, furnish
from tinyrec_app.cluster.settings import INNER_PORTS, ClusterPlan, Site, write_sites

_HOST = "hbase"
_EVERY_INTERFACE = "0.0.0.0"
_PORTS = dict.fromkeys(INNER_PORTS, 0) | {"zookeeper": 2181, "thrift": THRIFT_PORT}
_ON_A_NETWORK: Site = {
    "hbase.zookeeper.quorum": _HOST,
    "hbase.master.hostname": _HOST,
    "hbase.unsafe.regionserver.hostname": _HOST,
    "hbase.master.port": 16000,
    "hbase.regionserver.port": 16020,
    "hbase.zookeeper.property.clientPortAddress": _EVERY_INTERFACE,
    "hbase.master.ipc.address": _EVERY_INTERFACE,
    "hbase.regionserver.ipc.address": _EVERY_INTERFACE,
    "hbase.regionserver.thrift.ipaddress": _EVERY_INTERFACE,
}


def lay_out(home: Path, jars: Path) -> None:
    home.mkdir()
    furnish(home, find_jdk(), jars / "servers", jars / "shell")
    # A ZooKeeper that began afresh would refuse a gateway that remembers the one before.
    in_volume: Site = {"hbase.zookeeper.property.dataDir": home / "data/zookeeper"}
    write_sites(ClusterPlan("local", _PORTS), home, _ON_A_NETWORK | in_volume)
    # A container may come back at another address, and Java would keep the old one for 30 s.
    with (home / "conf/java.options").open("a") as options:
        options.write("-Dsun.net.inetaddr.ttl=1\n-Dsun.net.inetaddr.negative.ttl=0\n")


if __name__ == "__main__":
    lay_out(*map(Path, sys.argv[1:]))
