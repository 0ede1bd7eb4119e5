"""Whether this machine can launch the Hadoop job, and bulk load what it makes."""

import logging
import shutil
import subprocess
from collections.abc import Iterator

from mrjob.hadoop import HadoopJobRunner

from hbase_schema.bulk_load import missing_command
from tinyrec.doctor.finding import Finding

_ON_PATH = 'Put it on PATH. For `tinyrec cluster`: eval "$(tinyrec cluster env)"'
_JVM_SECONDS = 30


def check_hadoop(streaming_jar: str | None) -> Iterator[Finding]:
    if not shutil.which("hadoop"):
        yield Finding("failed", "hadoop", "there is no `hadoop` command", _ON_PATH)
        return
    yield _check_files()
    logging.getLogger("mrjob").setLevel(logging.CRITICAL)
    if jar := streaming_jar or HadoopJobRunner(conf_paths=[]).get_hadoop_streaming_jar():
        yield Finding("ok", "hadoop", f"the streaming jar is {jar}")
    else:
        advice = "Set HADOOP_HOME, or name it with --streaming-jar"
        yield Finding("failed", "hadoop", "there is no streaming jar", advice)


def check_loader() -> Finding:
    if missing := missing_command():
        message = f"there is no `{missing}` command, so loads are slower puts"
        return Finding("warning", "loader", message, _ON_PATH)
    return Finding("ok", "loader", "`hbase` and `javac` are there for bulk loads")


def _check_files() -> Finding:
    command = ["hadoop", "fs", "-df", "/"]
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=_JVM_SECONDS)
        if not done.returncode:
            return Finding("ok", "hadoop", "its file system answers")
        problem = done.stderr.strip().rpartition("\n")[2]
    except subprocess.TimeoutExpired:
        problem = f"no answer in {_JVM_SECONDS} s"
    advice = "Start HDFS, or mend fs.defaultFS in core-site.xml"
    return Finding("failed", "hadoop", f"`hadoop fs` failed: {problem}", advice)
