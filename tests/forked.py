"""The command's `main`, in a fork of a process that has imported everything already.

Most of a short command's time, and of a server's start, goes on imports. A fork has none of that,
and still has a folder, an environment and an exit status of its own. A forked `serve` forks its
children too, so a test of what a server imports, or of how it starts, must not use one.
"""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from functools import partial
from itertools import pairwise
from pathlib import Path

import psutil

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["__main__", "tests.preloaded", __name__])
_CHILD_MODULE = "tinyrec_app.servers.child"


class ForkedCommand(psutil.Process):
    """It runs at once, and adds its standard output and its errors to the files in `outputs`."""

    def __init__(self, folder, arguments, environment, outputs):
        self._fork = _CONTEXT.Process(target=_main, args=(folder, arguments, environment, outputs))
        self._fork.start()
        super().__init__(self._fork.pid)

    def poll(self):
        return self._fork.exitcode

    def wait(self, timeout=None):
        self._fork.join(timeout)
        if self.poll() is None:
            raise psutil.TimeoutExpired(timeout, self.pid)
        return self.poll()


def run_forked(folder, arguments, environment, seconds):
    with tempfile.TemporaryDirectory() as outputs:
        paths = [Path(outputs, name) for name in ("stdout", "stderr")]
        process = _CONTEXT.Process(target=_main, args=(folder, arguments, environment, paths))
        process.start()
        process.join(seconds)
        process.kill()
        process.join()
        texts = (path.read_text("utf-8") for path in paths)
        return subprocess.CompletedProcess(arguments, process.exitcode, *texts)


def _main(folder, arguments, environment, paths):
    for descriptor, path in enumerate(paths, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    os.chdir(folder)
    _set_environment(environment)
    sys.argv[1:] = arguments
    asyncio.create_subprocess_exec = partial(_start_process, asyncio.create_subprocess_exec)
    sys.modules["tests.preloaded"].main()


def _set_environment(environment):
    os.environ.clear()
    os.environ.update(environment)


def _start_process(start, *command, **options):
    """A child of `serve` gets its pipes as usual, and then runs in place of a new Python."""
    if _CHILD_MODULE in command:
        be_child = partial(_be_child, command[-1], options["env"], options["pass_fds"])
        options |= {"preexec_fn": be_child, "restore_signals": False}
    return start(*command, **options)


def _be_child(name, environment, shared_descriptors):
    """Drop what a new program would not inherit, and serve. It never returns."""
    try:
        Path("/proc/self/comm").write_text(name)
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        for kept, following in pairwise(
            [2, *sorted(shared_descriptors), os.sysconf("SC_OPEN_MAX")]
        ):
            os.closerange(kept + 1, following)
        _set_environment(environment)
        sys.stdin = os.fdopen(0)
        logging.root.handlers.clear()
        gc.enable()  # subprocess pauses it for the fork
        sys.modules[_CHILD_MODULE].main()
    except BaseException:  # noqa: BLE001 - as Python itself would end
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
