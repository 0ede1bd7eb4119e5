"""How a job is to run on a cluster. None of it changes the result."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class HadoopOptions:
    task_memory: int = 2 << 30
    reducers: int | None = None
    jobconf: Mapping[str, str] = field(default_factory=dict)
    task_python: str = sys.executable
    task_packages: str | None = None
    """An archive to unpack beside each task, and import from."""
    streaming_jar: Path | None = None
    tmp_dir: str | None = None
