"""Telling readers and trainers that a directory is about to change."""

from preprocess.store.format.description import Info
from preprocess.store.format.info import INFO
from preprocess.store.journal.writer import Writer
from preprocess.store.ownership.owner import Owner, Publisher
from preprocess.store.ownership.records import Kind
from preprocess.store.provenance.command import Command


class UnfinishedMark:
    """``info`` is the content of dataset.json, but for what only finishing can tell."""

    def __init__(
        self, owner: Owner, writer: Writer, info: Info, command: Command | None, *, has_trainer_index: bool
    ) -> None:
        self._writer, self._command = writer, command
        self.owner, self.info, self._has_trainer_index = owner, info, has_trainer_index
        self._out, self._is_set = Publisher(owner, writer.scratch, Kind.SUMMARY), False

    def set(self) -> None:
        if not self._is_set:
            self.record_command()
            self._out.json(INFO, self.info | {"finished": False})
        self._is_set = True

    def record_command(self) -> None:
        if self._command:
            self._command.record(self._writer.root, self._writer.scratch)

    def set_and_withdraw(self) -> None:
        """Before the first feature changes. Trainers never read dataset.json, so their own index files must go."""
        self.owner.withdraw_trainer_index(rewritten=self._has_trainer_index)
        self.set()
