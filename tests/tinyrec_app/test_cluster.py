"""`tinyrec cluster`."""

import json
import os
import shutil
import signal
import socket

import psutil
import pytest

from tests import clusters
from tests.processes import eventually, is_gone
from tinyrec.storage.stores.hbase_gateway import Gateway


def test_there_is_no_cluster_until_one_is_made(tmp_path, tinyrec):
    assert json.loads(tinyrec("cluster", "status", "--json", status=1).stdout)["up"] is False
    assert "cluster up" in tinyrec("cluster", "env", status=1).stderr
    tinyrec("cluster", "down")
    assert list(tmp_path.iterdir()) == []


def test_a_taken_port_is_named(tinyrec):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        error = tinyrec("cluster", "up", f"--thrift-port={port}", status=1).stderr
    assert f"port {port}" in error
    assert "--thrift-port" in error


def test_a_missing_jdk_is_named(tmp_path, tinyrec):
    env = {"PATH": str(tmp_path), "JAVA_HOME": ""}
    assert "`javac`" in tinyrec("cluster", "up", "--thrift-port=0", status=1, env=env).stderr


def test_a_folder_of_other_files_is_left_alone(tmp_path, tinyrec):
    (tmp_path / "tmp").mkdir()
    assert "other files" in tinyrec("cluster", "up", "--dir=.", status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["tmp"]


@pytest.mark.skipif(len(socket.if_nameindex()) == 1, reason="there is only loopback here")
def test_yarn_is_refused_where_others_could_reach_it(tinyrec):
    assert "namespace" in tinyrec("cluster", "up", "--mode=yarn", status=1).stderr


@pytest.mark.servers
def test_missing_maven_is_named(tmp_path, tinyrec):
    (tmp_path / "javac").symlink_to(shutil.which("javac"))
    env = {"PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert "`mvn`" in tinyrec("cluster", "up", "--thrift-port=0", status=1, env=env).stderr


def _assert_loopback_only(cluster):
    daemons = list(map(psutil.Process, cluster.pids.values()))
    sockets = [s for daemon in daemons for s in daemon.net_connections() if not s.raddr]
    assert {s.laddr.ip for s in sockets} == {"127.0.0.1"}
    return daemons


@pytest.mark.servers
def test_the_plain_cluster_listens_on_loopback_only(cluster):
    assert len(_assert_loopback_only(cluster)) == 2


@pytest.mark.servers
@pytest.mark.parametrize("mode", ["local", "hdfs"])
@pytest.mark.release
def test_data_outlasts_the_daemons_and_no_process_outlasts_down(
    tmp_path, tinyrec, example_log, mode
):
    with clusters.running(tmp_path / "a cluster", f"--mode={mode}") as cluster:
        daemons = _assert_loopback_only(cluster)
        tinyrec("build", example_log, env=cluster.env)
        exported = tinyrec("export", env=cluster.env).stdout
        assert "3,A,3,D,2" in exported
        cluster.control("down")
        eventually(lambda: all(map(is_gone, daemons)), 2)
        assert "stopped" in cluster.control("status", status=1).stdout
        other = {"local": "hdfs", "hdfs": "local"}[mode]
        assert "another folder" in cluster.control("up", f"--mode={other}", status=1).stderr

        url = cluster.url
        cluster.up()
        assert (cluster.url, tinyrec("export", env=cluster.env).stdout) == (url, exported)
        if mode == "local":
            tinyrec("build", example_log, "--window=150", env=cluster.env)
            cluster.shell(
                "create 'wide', 'f', {NUMREGIONS => 40, SPLITALGO => 'HexStringSplit'}\n"
                "create 'unused', 'f'\ndisable 'unused'"
            )
            os.kill(cluster.pids["hbase"], signal.SIGKILL)
            cluster.control("status", status=1)
            cluster.control("up")
            assert _tables_with_a_closed_region(cluster) == {b"unused"}
            assert tinyrec("export", env=cluster.env).stdout not in ("", exported)


def _tables_with_a_closed_region(cluster):
    gateway = Gateway("127.0.0.1", int(cluster.url.rpartition(":")[2]))
    regions = gateway.call(lambda hbase: list(hbase.table("hbase:meta").scan()))
    states = [(key, cells[b"info:state"]) for key, cells in regions if b"info:state" in cells]
    return {key.partition(b",")[0] for key, state in states if state != b"OPEN"}
