"""Settings that NumPy and Arrow read once, as they are imported. The user's own come first."""

import os
import re
from contextlib import suppress
from pathlib import Path

# AMD's family 25 is Zen 3 and Zen 4, and only the second has AVX-512.
_ZEN_4 = r"AuthenticAMD\ncpu family\s*: 25\n.*\bavx512f\b"


def tune_libraries() -> None:
    # The only matrices here are small, so NumPy need not start a thread for each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator is no faster here, and holds freed memory against `--memory`.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    with suppress(OSError), Path("/proc/cpuinfo").open() as cpuinfo:
        # NumPy refuses to start if it is told both what to enable and what to disable.
        if sorts_faster_with_avx2(cpuinfo.read(4096)) and not os.getenv("NPY_ENABLE_CPU_FEATURES"):
            os.environ.setdefault("NPY_DISABLE_CPU_FEATURES", "X86_V4")


def sorts_faster_with_avx2(cpuinfo: str) -> bool:
    """NumPy's AVX-512 sort leans on an instruction that Zen 4 runs in microcode.

    See https://github.com/numpy/x86-simd-sort/issues/6.
    """
    return re.search(_ZEN_4, cpuinfo, re.DOTALL) is not None
