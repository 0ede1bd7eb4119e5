"""A machine that docs/one-server.md has set up, in namespaces of its own for files and network.

Nothing in it reaches or changes the real machine. Making one needs root.
"""

import re
import shlex
import subprocess
import sys
from configparser import ConfigParser
from contextlib import contextmanager
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/one-server.md").read_text()
NAME = "recommend.shop.example"

_ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/sbin:/usr/bin",
    "LANG": "C.UTF-8",
    "SSL_CERT_FILE": "/etc/caddy/ca.pem",
}
_NEEDED = dict.fromkeys(Path(one).resolve() for one in (sys.base_prefix, ROOT, sys.prefix))
_LAYERED = ("/etc", "/opt", "/var", "/usr/local")


def unit(name):
    parser = ConfigParser(interpolation=None)
    parser.optionxform = str
    parser.read(ROOT / "deploy" / name)
    return parser["Service"]


class Machine:
    def __init__(self, holder, logs):
        self._enter = ["nsenter", f"--target={holder}", "--mount", "--net"]
        self._root, self._logs = f"/proc/{holder}/root", logs

    def file(self, path):
        return Path(self._root + path)

    def sh(self, script, status=0, folder=ROOT):
        """As root."""
        command = [*self._enter, "sh", "-ec", f"cd {shlex.quote(str(folder))}\n{script}"]
        done = subprocess.run(
            command, env=_ENVIRONMENT, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def follow_page(self, *starts, folder=ROOT):
        """Run those of the page's commands that start so."""
        lines = re.findall(rf"^sudo ((?:{'|'.join(starts)}).*)", PAGE, re.MULTILINE)
        assert len(lines) >= len(starts)
        self.sh("\n".join(lines), folder=folder)

    def as_unit(self, name):
        """A script that runs a unit's command as its user, with its view of the disk."""
        service = unit(name)
        user = f"--reuid={service['User']} --regid={service['User']} --init-groups"
        steps = [
            *(f"mount --bind {path} {path}" for path in service["ReadWritePaths"].split()),
            *(f"mount -o remount,bind,ro {path}" for path in _LAYERED),
            *_private_tmp(),
            f"umask {service['UMask']}",
            f"cd {service['WorkingDirectory']}",
            f"exec setpriv {user} --no-new-privs --bounding-set=-all {service['ExecStart']}",
        ]
        return f"exec unshare --mount sh -ec {shlex.quote('; '.join(steps))}"

    @contextmanager
    def running(self, name, script):
        """It gives the process, which is stopped as systemd would: by SIGTERM to it alone."""
        with (self._logs / name).open("w") as log:
            command = [*self._enter, "sh", "-ec", script]
            process = psutil.Popen(command, env=_ENVIRONMENT, stdout=log, stderr=log)
        try:
            yield process
        finally:
            if process.poll() is None:
                process.terminate()
            process.wait(int(unit("tinyrec.service")["TimeoutStopSec"]))

    def log(self, name):
        return (self._logs / name).read_text()

    def curl(self, target, *options, base=f"https://{NAME}"):
        """The status, which is 0 if nothing answers, and the body."""
        words = ["curl", "-s", "--cacert", _ENVIRONMENT["SSL_CERT_FILE"], "-w", "%{http_code}"]
        said = self.sh(f"{shlex.join([*words, *options, base + target])} || true").stdout
        return int(said[-3:]), said[:-3]


def _private_tmp():
    """It is empty but for Python and the clone, if they are in /tmp."""
    yield "mount --rbind /tmp /mnt; mount -t tmpfs tmpfs /tmp"
    for needed in _NEEDED:
        if needed.is_relative_to("/tmp"):
            kept = "/mnt" / needed.relative_to("/tmp")
            yield f"mkdir -p '{needed}'; mount --rbind '{kept}' '{needed}'"


def _python_for_every_user(scratch):
    """If Python or the clone is in a private folder, put an open one there with nothing else."""
    hidden = {}
    for needed in _NEEDED:
        if private := [folder for folder in needed.parents if not folder.stat().st_mode & 1]:
            hidden[needed] = private[-1]
    for number, needed in enumerate(hidden):
        yield f"mkdir {scratch}/{number}; mount --rbind '{needed}' {scratch}/{number}"
    for folder in set(hidden.values()):
        yield f"mount -t tmpfs -o mode=755 tmpfs '{folder}'"
    for number, needed in enumerate(hidden):
        yield f"mkdir -p '{needed}'; mount --rbind {scratch}/{number} '{needed}'"


@contextmanager
def empty_machine(folder):
    """Its /opt/tinyrec is this environment, and its name for the server leads to loopback."""
    (scratch := folder / "layers").mkdir(parents=True)
    steps = ["ip link set lo up", f"mount -t tmpfs tmpfs {scratch}"]
    for path in _LAYERED:
        upper, work = (f"{scratch}{path}-{part}" for part in ("upper", "work"))
        options = f"lowerdir={path},upperdir={upper},workdir={work}"
        steps += [f"mkdir -p {upper} {work}", f"mount -t overlay -o {options} overlay {path}"]
    steps += [*_python_for_every_user(scratch), f"ln -s '{sys.prefix}' /opt/tinyrec"]
    steps += [f"echo '127.0.0.1 localhost {NAME}' > /etc/hosts", "echo made", "exec cat"]
    command = ["unshare", "--mount", "--net", "sh", "-ec", "\n".join(["umask 022", *steps])]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=_ENVIRONMENT, **pipes) as holder:
        assert holder.stdout.readline() == b"made\n", "it needs root, and overlay file systems"
        yield Machine(holder.pid, folder)
