import os
import shutil
import subprocess
import sys

import pytest

from tests.support import REPO

SCRIPT = """
import numpy as np
from preprocess.dsp.pitch.pyin.difference import Difference
curves = Difference(1024, 256, 4, 9, 5, np.float64)(np.sin(np.arange(2048.0)))
print(curves[0].argmin() + 4)
"""


@pytest.mark.long
def test_kernels_compile_side_by_side_and_once_where_the_package_folder_takes_no_cache(tmp_path):
    package = shutil.copytree(
        REPO / "preprocess", tmp_path / "preprocess", ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "dsp/pitch/pyin/__pycache__").touch()  # a file in the way stops even root from writing there
    env = {name: x for name, x in os.environ.items() if name != "NUMBA_CACHE_DIR"} | {
        "XDG_CACHE_HOME": f"{tmp_path}/cache",
        "NUMBA_DEBUG_CACHE": "1",
    }

    def start():
        return subprocess.Popen(
            [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True
        )

    assert [process.communicate()[0].split()[-1] for process in [start(), start(), start()]] == ["6"] * 3
    said = start().communicate()[0]
    assert said.endswith("\n6\n") and "data loaded" in said and "data saved" not in said
    assert list((tmp_path / "cache").rglob("*.nbi"))
