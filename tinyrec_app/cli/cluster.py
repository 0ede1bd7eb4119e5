"""`tinyrec cluster`."""

import shlex
from pathlib import Path

import click

from tinyrec.serving.errors import StartError
from tinyrec_app.cli.output import ProgressDisplay, note, print_json, table
from tinyrec_app.cli.settings import option
from tinyrec_app.cli.values import json_option
from tinyrec_app.cluster.control import Cluster
from tinyrec_app.cluster.settings import Mode

_HELP = """Run real Hadoop and HBase on this machine, on loopback only.

It needs a JDK, and Maven for the first start.

\b
  tinyrec cluster up
  eval "$(tinyrec cluster env)"
  tinyrec build clicks.jsonl --runner hadoop
"""
_DEFAULT_HOME = Path("tinyrec-data/cluster")

_home_option = option(
    "--dir",
    "home",
    type=click.Path(file_okay=False, path_type=Path),
    default=_DEFAULT_HOME,
    help="The cluster's data, settings and logs.",
)


@click.group(help=_HELP)
def cluster() -> None:
    pass


@cluster.command()
@_home_option
@option(
    "--thrift-port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    show_default="as last time, or 9090",
    help="0 takes a free one.",
)
@option(
    "--mode",
    type=click.Choice(["local", "hdfs", "yarn"]),
    show_default="as last time, or local",
    help="local keeps plain files and runs a job in one JVM. hdfs adds HDFS. yarn adds YARN too, "
    "and needs a network namespace of its own.",
)
def up(home: Path, thrift_port: int | None, mode: Mode | None) -> None:
    """Start whatever is not running, and return when all is ready."""
    with ProgressDisplay() as progress:
        plan = _open(home).up(mode, thrift_port, progress)
    click.echo(f"The cluster is up, with its store at {plan.store_url}.")
    where = "" if home == _DEFAULT_HOME else f" --dir {shlex.quote(str(home))}"
    note(f'To use it: eval "$(tinyrec cluster env{where})"')


@cluster.command()
@_home_option
@json_option
def status(home: Path, as_json: bool) -> None:
    """List the daemons. The exit status is 0 if all are running."""
    found = _open(home)
    plan, pids = found.plan, {process.daemon.name: process.pid for process in found.processes}
    is_up = bool(pids) and all(pids.values())
    if as_json:
        details = {"mode": plan.mode, "store": plan.store_url} if plan else {}
        print_json({"up": is_up, **details, "daemons": pids})
    elif plan:
        rows = [(name, "running" if p else "stopped", str(p or "")) for name, p in pids.items()]
        click.echo(f"Mode {plan.mode}, store {plan.store_url}, logs in {found.home / 'logs'}\n")
        click.echo(table(["daemon", "state", "pid"], rows))
    else:
        note(_no_cluster(home))
    click.get_current_context().exit(0 if is_up else 1)


@cluster.command()
@_home_option
def env(home: Path) -> None:
    """Print shell lines that put the cluster's hadoop and hbase on PATH, and set the store."""
    found = _open(home)
    if not (plan := found.plan):
        raise StartError(_no_cluster(home))
    click.echo(f'export PATH={shlex.quote(str(found.home / "bin"))}:"$PATH"')
    click.echo(f"export HADOOP_HOME={shlex.quote(str(found.home))}")
    click.echo(f"export TINYREC_STORE={plan.store_url}")


@cluster.command()
@_home_option
def down(home: Path) -> None:
    """Stop every daemon. The data stays."""
    found = _open(home)
    with ProgressDisplay() as progress:
        found.down(progress)
    click.echo("The cluster is down." if found.plan else _no_cluster(home))


def _open(home: Path) -> Cluster:
    return Cluster(home)


def _no_cluster(home: Path) -> str:
    return f"There is no cluster in {home}. Name one with --dir, or run `tinyrec cluster up`."
