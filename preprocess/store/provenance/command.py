"""The command that last made a directory, so that a message can say exactly what mends it."""

import dataclasses
import json
import os
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from preprocess.store.format.description import Info
from preprocess.store.format.info import read_state
from preprocess.store.ownership.state import write_state_bytes
from preprocess.util.paths import STATE_FOLDER

_COMMAND = f"{STATE_FOLDER}/command.json"
_PROGRAM = "python", "-m", "preprocess"


@dataclass(frozen=True)
class Command:
    folder: str  # in which it ran, and from which its relative paths start
    arguments: list[str]  # without output_dir, since the directory may be moved
    settings: dict[str, Any]  # all of them as they were composed, by their dotted keys

    @classmethod
    def of(cls, root: Path) -> Self | None:
        try:
            return cls(**read_state(root / _COMMAND))
        except (TypeError, OSError):
            return None

    def sets(self, key: str) -> bool:
        """Whether an argument names that setting, or a block that holds it."""
        return f"{key}.".startswith(self._blocks)

    @cached_property
    def _blocks(self) -> tuple[str, ...]:
        return tuple(argument.partition("=")[0].lstrip("~+") + "." for argument in self.arguments)

    def record(self, root: Path, scratch: Path) -> None:
        if self != Command.of(root):
            write_state_bytes(root / _COMMAND, json.dumps(dataclasses.asdict(self), default=str).encode(), scratch)


def command_with(root: Path, *arguments: str) -> str:
    return shlex.join([*_PROGRAM, *arguments, f"output_dir={root}"])


def rerun_arguments(root: Path, info: Info) -> tuple[str, list[str]]:
    """The folder to run in, and the arguments. Where no command is recorded, ``info``, its dataset.json, stands in."""
    command = Command.of(root)
    if command is None or not os.path.isdir(command.folder):
        return os.getcwd(), [f"+recipe={root / 'dataset.json'}" if info else "+recipe=...", f"output_dir={root}"]
    return command.folder, [*command.arguments, f"output_dir={root}"]


def rerun_command(root: Path, info: Info) -> str:
    """For a shell."""
    folder, arguments = rerun_arguments(root, info)
    line = shlex.join([*_PROGRAM, *arguments])
    return line if folder == os.getcwd() else f"(cd {shlex.quote(folder)} && {line})"
