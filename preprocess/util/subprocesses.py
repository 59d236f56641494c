"""A plain Python process that calls one function. It starts sooner than one of joblib's, and can have its own log."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import IO

_CALL = "import pickle, sys; pickle.load(sys.stdin.buffer)()"


def start_process(
    call: Callable[[], object], stdout: IO[bytes], stderr: IO[bytes] | int, **variables: str
) -> "subprocess.Popen[bytes]":
    """It imports from where this process does, and has ``variables`` in its environment."""
    search_path = os.pathsep.join(entry for entry in sys.path if isinstance(entry, str))
    environment = os.environ | {"PYTHONPATH": search_path} | variables
    with tempfile.TemporaryFile() as pickled:
        pickle.dump(call, pickled)
        pickled.seek(0)
        command = sys.executable, "-P", "-c", _CALL
        return subprocess.Popen(command, stdin=pickled, stdout=stdout, stderr=stderr, env=environment)
