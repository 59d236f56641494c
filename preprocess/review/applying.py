"""Running the directory's own command, which applies its corrections."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from preprocess.store.format.info import read_info
from preprocess.store.provenance.command import rerun_arguments, rerun_command

_SHOWN_BYTES = 4000  # of the end of its output


class Applying:
    """It runs in another process, so that the page works on meanwhile, and no model stays in this one's memory."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._process: subprocess.Popen[bytes] | None = None
        self._output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115 - it lasts as long as the server

    @property
    def command(self) -> str:
        return rerun_command(self._root, read_info(self._root))

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        if self.is_running:
            return
        folder, arguments = rerun_arguments(self._root, read_info(self._root))
        self._output.truncate(0)
        command = [sys.executable, "-m", "preprocess", *arguments]
        self._process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=self._output, stderr=subprocess.STDOUT
        )

    def state(self) -> dict[str, Any]:
        is_running = self.is_running  # asked first, so that the output of a run that has ended is whole
        self._output.seek(max(self._output.seek(0, os.SEEK_END) - _SHOWN_BYTES, 0))
        return {
            "command": self.command,
            "running": is_running,
            "failed": bool(self._process and self._process.returncode),
            "output": self._output.read().decode(errors="replace"),
        }
