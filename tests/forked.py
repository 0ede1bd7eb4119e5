"""The command's `main`, in a fork of a process that has imported everything already.

Most of a short command's time goes on imports. A fork has none of that, and still has a folder,
an environment and an exit status of its own.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["__main__", "tests.preloaded", __name__])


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
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments
    sys.modules["tests.preloaded"].main()
