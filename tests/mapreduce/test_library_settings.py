import subprocess
import sys

import pytest

from mapreduce.library_settings import sorts_faster_with_avx2


@pytest.mark.parametrize(
    ("vendor", "family", "flags", "expected"),
    [
        pytest.param("AuthenticAMD", 25, "avx2 avx512f", True, id="Zen 4"),
        pytest.param("AuthenticAMD", 25, "avx2", False, id="Zen 3"),
        pytest.param("AuthenticAMD", 26, "avx2 avx512f", False, id="Zen 5"),
        pytest.param("GenuineIntel", 6, "avx2 avx512f", False, id="Ice Lake"),
    ],
)
def test_avx512_is_given_up_only_on_zen_4(vendor, family, flags, expected):
    cpuinfo = f"vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: 1\nflags\t\t: {flags}\n"
    assert sorts_faster_with_avx2(cpuinfo) is expected


def test_a_local_build_does_not_wait_for_mrjob_to_be_imported():
    script = "import sys, tinyrec_app.cli.build; print('mrjob' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_the_command_line_loads_neither_library_before_it_can_tune_them():
    script = (
        "import sys, tinyrec_app.cli.main; print(sorted({'numpy', 'pyarrow'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
