"""A real cluster, started as a user would start it."""

import json
import re
import secrets
import subprocess
from contextlib import contextmanager

import psutil

from tests.processes import ENVIRONMENT, TINYREC, eventually, free_port, run
from tinyrec.storage.stores.hbase_gateway import Gateway

# A test's jobs end before Java's slower compiler pays off, and spend much of their time on loading.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:-PrintWarnings -Xverify:none"


class Cluster:
    def __init__(self, home, command):
        self.home = home
        self._command = command

    def control(self, *arguments, status=0):
        arguments = ("cluster", *arguments, f"--dir={self.home}")
        env = {"JAVA_TOOL_OPTIONS": QUICK_JVM}  # for the daemons, which ignore HADOOP_OPTS
        return run(self.home.parent, *arguments, status=status, env=env, command=self._command)

    def up(self, *options):
        self.control("up", *options)
        script = f"{self.control('env').stdout}\nenv -0"
        listed = subprocess.check_output(["sh", "-c", script], env=ENVIRONMENT, text=True)
        self.env = dict(pair.split("=", 1) for pair in listed.split("\0") if pair)
        self.env |= dict.fromkeys(("HADOOP_OPTS", "HBASE_OPTS"), QUICK_JVM)
        self.url = self.env["TINYREC_STORE"]

    @property
    def pids(self):
        return json.loads(self.control("status", "--json").stdout)["daemons"]

    def new_store(self):
        return f"{self.url}/test_{secrets.token_hex(4)}"

    def call(self, *command, **details):
        details |= {"capture_output": True, "text": True, "timeout": 300}
        done = subprocess.run(command, env=self.env, **details)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def shell(self, script):
        return self.call("hbase", "shell", "-n", input=script)

    def tables(self, store):
        host, port, prefix = re.fullmatch(r"hbase://(.+):(\d+)/(.+)", store).groups()
        names = map(bytes.decode, Gateway(host, int(port)).call(lambda hbase: hbase.tables()))
        return sorted(name for name in names if name.startswith(f"{prefix}."))


class OwnGateway:
    def __init__(self, cluster, idle_seconds=60):
        self._env = cluster.env
        self._idle_ms = str(1000 * idle_seconds)
        self.port = free_port()
        self._cluster = cluster

    def start(self):
        command = ["hbase", "org.apache.hadoop.hbase.thrift.ThriftServer"]
        command += ["start", "--port", str(self.port), "--readTimeout", self._idle_ms]
        self.process = psutil.Popen(command, env=self._env, stderr=subprocess.DEVNULL)
        eventually(Gateway("127.0.0.1", self.port).can_serve, 60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def new_store(self):
        return f"hbase://127.0.0.1:{self.port}/{self._cluster.new_store().rpartition('/')[2]}"


@contextmanager
def running(home, *options, command=TINYREC):
    cluster = Cluster(home, command)
    try:
        cluster.up("--thrift-port=0", *options)
        yield cluster
    finally:
        cluster.control("down")
