"""What a cluster is made of: its daemons, their ports, and Hadoop's and HBase's settings."""

from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from msgspec import Struct

from mapreduce.budget import usable_cores
from tinyrec_app.servers.options import LOOPBACK

Mode = Literal["local", "hdfs", "yarn"]

INNER_PORTS = ("zookeeper", "namenode", "yarn", "scheduler", "tracker", "shuffle", "history")
"""Ports that one daemon must tell another. Every other one is left to the system."""

_ANY_PORT = f"{LOOPBACK}:0"
Site = dict[str, object]


class Daemon(NamedTuple):
    name: str
    main: str
    heap: str
    port: str | None = None
    """It has started once this port of the plan's is open."""


NAMENODE = Daemon("namenode", "hdfs.server.namenode.NameNode", "512m", "namenode")
THRIFT = Daemon("thrift", "hbase.thrift.ThriftServer start", "1g", "thrift")
_HDFS = [NAMENODE, Daemon("datanode", "hdfs.server.datanode.DataNode", "512m")]
_YARN = [
    Daemon("resourcemanager", "yarn.server.resourcemanager.ResourceManager", "512m", "tracker"),
    Daemon("nodemanager", "yarn.server.nodemanager.NodeManager", "512m", "shuffle"),
    Daemon("historyserver", "mapreduce.v2.hs.JobHistoryServer", "256m", "history"),
]
_HBASE = [Daemon("hbase", "hbase.master.HMaster start", "2g", "zookeeper"), THRIFT]
DAEMONS: dict[Mode, list[Daemon]] = {
    "local": _HBASE,
    "hdfs": _HDFS + _HBASE,
    "yarn": _HDFS + _YARN + _HBASE,
}
"""In the order they start."""


class ClusterPlan(Struct, frozen=True):
    mode: Mode
    ports: dict[str, int]
    version: int = 1

    @property
    def store_url(self) -> str:
        return f"hbase://{self.address('thrift')}"

    def address(self, port: str) -> str:
        return f"{LOOPBACK}:{self.ports[port]}"


def write_sites(plan: ClusterPlan, home: Path, hbase_changes: Site | None = None) -> None:
    sites = _sites(plan, home)
    sites["hbase"] |= hbase_changes or {}
    for name, site in sites.items():
        root = ElementTree.Element("configuration")
        for key, value in site.items():
            entry = ElementTree.SubElement(root, "property")
            ElementTree.SubElement(entry, "name").text = key
            ElementTree.SubElement(entry, "value").text = str(value)
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(home / "conf" / f"{name}-site.xml", "utf-8")


def _sites(plan: ClusterPlan, home: Path) -> dict[str, Site]:
    files = "file:///" if plan.mode == "local" else f"hdfs://{plan.address('namenode')}"
    return {
        "core": {"fs.defaultFS": files, "hadoop.tmp.dir": home / "tmp"},
        "hbase": _hbase(plan, home, f"file:{home}/data" if plan.mode == "local" else files),
        "hdfs": _hdfs(home),
        "mapred": _mapreduce(plan, home),
        "yarn": _yarn(plan, home),
    }


def _hbase(plan: ClusterPlan, home: Path, data: str) -> Site:
    return {
        "hbase.rootdir": f"{data}/hbase",
        "hbase.fs.tmp.dir": f"{data}/hbase-staging",
        "hbase.tmp.dir": home / "tmp/hbase",
        "hbase.cluster.distributed": "false",
        # Local files cannot promise that a write is on disk, and the default log needs natives.
        "hbase.unsafe.stream.capability.enforce": "false",
        "hbase.wal.provider": "filesystem",
        "hbase.zookeeper.quorum": LOOPBACK,
        "hbase.zookeeper.property.clientPort": plan.ports["zookeeper"],
        "hbase.zookeeper.property.clientPortAddress": LOOPBACK,
        "hbase.zookeeper.property.dataDir": home / "tmp/zookeeper",
        # HBase ends itself after a pause this long. It is the most that its ZooKeeper grants.
        "zookeeper.session.timeout.localHBaseCluster": 40_000,
        # A stopping HBase outlives its ZooKeeper, and would keep calling it for half a minute.
        "zookeeper.recovery.retry": 0,
        "hbase.master.hostname": LOOPBACK,
        "hbase.unsafe.regionserver.hostname": LOOPBACK,
        **{f"hbase.{role}.ipc.address": LOOPBACK for role in ("master", "regionserver")},
        **{f"hbase.{role}.port": 0 for role in ("master", "regionserver")},
        **{f"hbase.{role}.info.port": -1 for role in ("master", "regionserver", "thrift")},
        "hbase.regionserver.thrift.ipaddress": LOOPBACK,
        "hbase.regionserver.thrift.port": plan.ports["thrift"],
        # A connection holds a thread, and those past this number wait for one to close.
        "hbase.thrift.minWorkerThreads": 200,
        # The defaults wait for servers that a machine of one does not have.
        "hbase.master.wait.on.regionservers.maxtostart": 1,
        "hbase.procedure.remote.dispatcher.delay.msec": 10,
        "hbase.client.pause": 30,
    }


def _hdfs(home: Path) -> Site:
    return {
        "dfs.replication": 1,
        "dfs.namenode.name.dir": (home / "data/namenode").as_uri(),
        "dfs.datanode.data.dir": (home / "data/datanode").as_uri(),
        "dfs.namenode.safemode.extension": 0,
        "dfs.namenode.http-address": _ANY_PORT,
        "dfs.datanode.hostname": LOOPBACK,
        **{f"dfs.datanode.{part}address": _ANY_PORT for part in ("", "ipc.", "http.")},
    }


def _mapreduce(plan: ClusterPlan, home: Path) -> Site:
    site: Site = {
        "mapreduce.framework.name": "yarn" if plan.mode == "yarn" else "local",
        "mapreduce.local.map.tasks.maximum": usable_cores(),
        "mapreduce.local.reduce.tasks.maximum": usable_cores(),
        # Jobs here can take seconds, and by default the end of one goes unnoticed for five.
        "mapreduce.client.completion.pollinterval": 100,
        "mapreduce.client.progressmonitor.pollinterval": 100,
    }
    if plan.mode == "yarn":
        site |= {
            "mapreduce.application.classpath": _classpath(home),
            "mapreduce.shuffle.port": plan.ports["shuffle"],
            "mapreduce.jobhistory.address": plan.address("history"),
            "yarn.app.mapreduce.am.resource.mb": 1024,
            "yarn.app.mapreduce.am.command-opts": "-Xmx512m -XX:TieredStopAtLevel=1",
            "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 200,
        }
    return site


def _yarn(plan: ClusterPlan, home: Path) -> Site:
    scheduler = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fifo.FifoScheduler"
    return {
        "yarn.application.classpath": _classpath(home),
        "yarn.resourcemanager.scheduler.class": scheduler,
        "yarn.resourcemanager.address": plan.address("yarn"),
        "yarn.resourcemanager.scheduler.address": plan.address("scheduler"),
        "yarn.resourcemanager.resource-tracker.address": plan.address("tracker"),
        "yarn.resourcemanager.hostname": LOOPBACK,
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 200,
        "yarn.nodemanager.hostname": LOOPBACK,
        "yarn.nodemanager.aux-services": "mapreduce_shuffle",
        "yarn.nodemanager.log-dirs": home / "logs/containers",
        "yarn.nodemanager.resource.memory-mb": 2048 + 2048 * usable_cores(),
        "yarn.nodemanager.vmem-check-enabled": "false",
        "yarn.nodemanager.disk-health-checker.enable": "false",
    }


def _classpath(home: Path) -> str:
    return f"{home}/conf,{home}/lib/*"
