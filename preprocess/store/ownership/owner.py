"""Putting files into an output directory and taking them out, as far as the rule allows."""

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from preprocess.errors import NotOursError, SettingsError
from preprocess.store.format.info import to_json
from preprocess.store.ownership.ledger import Ledger
from preprocess.store.ownership.records import Kind, Record, generation_of, stamp_of
from preprocess.store.ownership.rule import Standing, Verdict, is_linked, judge, status_at
from preprocess.store.ownership.state import remove_state
from preprocess.util.hashing import hash_bytes, hash_file, holds
from preprocess.util.interrupts import stop_if_interrupted
from preprocess.util.paths import STATE_FOLDER, stays_below
from preprocess.util.wording import counted

SET_ASIDE = f"{STATE_FOLDER}/set-aside"
_NOT_FEATURES = (Kind.TRAINER, Kind.SUMMARY, Kind.REPORT)
_MOST_NAMED = 3


class Owner:
    """One process's changes to a directory. Paths are below ``root``, and ``inputs`` are files that the run reads."""

    def __init__(self, root: Path, inputs: Sequence[Path] = ()) -> None:
        self.root, self._inputs, self._ledger = root, inputs, Ledger(root)
        # Stamp -> standing, for files that were judged beforehand, so that the ledger is not searched for each.
        self.judged: Mapping[int, Standing] = {}
        self._without_generations: set[int] = set()  # devices

    def place(self, temporary: str | Path, path: str, kind: Kind, checksum: str) -> os.stat_result | None:
        """Rename a whole file into place. Someone else's file that has this very content stays, and serves.

        Gives the file's status where that is known without asking again.
        """
        stop_if_interrupted()
        if path.startswith(f"{STATE_FOLDER}/"):
            os.replace(temporary, self.root / path)
            return None
        standing = self._standing(path, kind)
        needless = standing not in (None, Standing.OURS) and holds(self.root / path, checksum)
        if standing in (Standing.FOREIGN, Standing.INPUT):
            os.unlink(temporary)
            if not needless:
                raise refusal(self.root, {path: standing})
            return None
        if standing is Standing.CHANGED and not needless:
            self._set_aside(path)
        try:
            return self._record_and_rename(temporary, path, kind, checksum)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
        with copied_beside(temporary, self.root / path) as copy:
            self._record_and_rename(copy, path, kind, checksum)
        return None

    def _standing(self, path: str, kind: Kind) -> Standing | None:
        if not (status := status_at(f"{self.root}/{path}")):
            return None
        if standing := self.judged.get(stamp_of(path, status)):
            return standing
        verdicts = judge(self.root, [path], (kind,) if kind is Kind.FEATURE else _NOT_FEATURES, self._inputs)
        return verdicts[path].standing if verdicts else None

    def _record_and_rename(self, temporary: str | Path, path: str, kind: Kind, checksum: str) -> os.stat_result:
        status, target = os.stat(temporary), f"{self.root}/{path}"
        generation = 0 if status.st_dev in self._without_generations else generation_of(temporary)
        if not generation:  # on a remote disk, asking costs a round trip
            self._without_generations.add(status.st_dev)
        self._ledger.append(kind, Record.of(path, checksum, status, generation))
        try:
            os.replace(temporary, target)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.replace(temporary, target)
        return status

    def renew(self, path: str, checksum: str) -> None:
        """For a feature that was touched or copied, and still has the content that we wrote."""
        if not is_linked(self.root, path):
            status, generation = os.stat(self.root / path), generation_of(self.root / path)
            self._ledger.append(Kind.FEATURE, Record.of(path, checksum, status, generation))

    def announce(self, paths: Iterable[str], start: bytes) -> None:
        """Before a growing file is begun with ``start``, under any of these names, which nothing has yet."""
        for path in paths:
            self._ledger.append(Kind.FEATURE, Record(path, hash_bytes(start), len(start), start_only=True))

    def rename(self, path: str, new_path: str) -> None:
        """From one name that was announced to another."""
        os.rename(self.root / path, self.root / new_path)

    def take_over(self, path: str) -> None:
        """For a file that users may edit, once all that it says is in the file that will replace it."""
        if (self.root / path).is_file() and not (self.root / path).is_symlink():
            self._ledger.append(Kind.SUMMARY, Record(path, hash_file(self.root / path)))

    def delete(self, path: str, verdict: Verdict) -> int | None:
        """Delete a file that is ours and still as it was judged, and the folders that this empties. Gives its size."""
        status = status_at(self.root / path)
        if verdict.standing is not Standing.OURS or not status or stamp_of(path, status) != verdict.stamp:
            return None
        (self.root / path).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            while path := os.path.dirname(path):
                os.rmdir(self.root / path)
        return status.st_size

    def withdraw_trainer_index(self, *, rewritten: bool) -> None:
        """Take away all that would lead a trainer to features. If it is to be ``rewritten``, nothing may stay."""
        paths = sorted({record.path for record in self._ledger.records([Kind.TRAINER])})
        verdicts = judge(self.root, paths, [Kind.TRAINER], self._inputs)
        if rewritten:
            require_replaceable(self.root, verdicts)
        for path, verdict in verdicts.items():
            with contextlib.suppress(FileNotFoundError):  # another shard was quicker
                if verdict.standing is Standing.CHANGED:
                    self._set_aside(path)
                elif verdict.standing is Standing.OURS:
                    os.unlink(self.root / path)

    def _set_aside(self, path: str) -> None:
        kept, number = self.root / SET_ASIDE / path, 1
        while os.path.lexists(kept):
            number += 1
            kept = self.root / SET_ASIDE / str(number) / path
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self.root / path, kept)


@contextlib.contextmanager
def copied_beside(temporary: str | Path, target: Path) -> Iterator[Path]:
    """For a folder that the user has linked to another disk, to which no file can be renamed. It uses the file up."""
    beside = target.with_name(f".{secrets.token_hex(8)}.tmp")
    beside.parent.mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy2(temporary, beside)
        with open(beside, "r+b") as file:
            os.fsync(file.fileno())
        yield beside
    finally:
        beside.unlink(missing_ok=True)
    os.unlink(temporary)


def require_replaceable(root: Path, verdicts: Mapping[str, Verdict]) -> None:
    standings = {path: x.standing for path, x in verdicts.items() if x.standing in (Standing.FOREIGN, Standing.INPUT)}
    # What another shard has just withdrawn is in nobody's way.
    if in_the_way := {path: standing for path, standing in standings.items() if os.path.lexists(root / path)}:
        raise refusal(root, in_the_way)


def refusal(root: Path, standings: Mapping[str, Standing]) -> NotOursError:
    inputs = [path for path, standing in standings.items() if standing is Standing.INPUT]
    paths = inputs or list(standings)
    names = ", ".join(paths[:_MOST_NAMED]) + (", ..." if len(paths) > _MOST_NAMED else "")
    if inputs:
        return NotOursError(
            f"The corpus itself could be overwritten: it reads {counted(len(paths), 'file')} that this run must write "
            f"in {root} ({names}), perhaps through a link. Choose another output_dir, or remove the link."
        )
    return NotOursError(
        f"{root} holds {counted(len(paths), 'file')} that preprocess did not write, where it must write its own "
        f"({names}). Nothing of yours was changed. Move or delete what is in the way, or choose another output_dir."
    )


def files_set_aside(root: Path) -> set[str]:
    return {os.path.join(folder, name) for folder, _, names in os.walk(root / SET_ASIDE) for name in names}


def say_set_aside(root: Path, before: set[str]) -> list[str]:
    """A sentence on the files that were set aside since ``before`` was taken, if any were."""
    if not (new := files_set_aside(root) - before):
        return []
    return [
        f"Set aside {counted(len(new), 'file')} that had been damaged or edited, or whose record was lost, such as "
        f"{min(new)}. Delete {root / SET_ASIDE} if it holds nothing that you want."
    ]


class Publisher:
    """Writes the files that describe a whole directory, each atomically. One that is unchanged is left untouched."""

    def __init__(
        self, owner: Owner, scratch: Path, kind: Kind, before_change: Callable[[], None] = lambda: None
    ) -> None:
        self._owner, self._scratch, self._kind, self.before_change = owner, scratch, kind, before_change
        self.checksums: dict[str, str] = {}
        self.reserved: set[str] = set()  # the fitted files, which nothing else may write
        # About what was written. Every run repeats them, also one that leaves the files as they are.
        self.hints: list[str] = []
        self.warnings: list[str] = []

    def another(self, kind: Kind = Kind.SUMMARY) -> "Publisher":
        """For the same directory, with checksums of its own."""
        other = Publisher(self._owner, self._scratch, kind, self.before_change)
        other.reserved = self.reserved
        return other

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        if not stays_below(name):
            raise ValueError(f"{name} is not a path below the output directory")
        if name in self.reserved:
            raise SettingsError(f"{name} is both a summary and a fitted file. Give the stage another fitted_file.")
        temporary = self._scratch / secrets.token_hex(8)
        try:
            with open(temporary, "wb") as file:
                yield file
                file.flush()
                self.checksums[name] = hash_file(temporary)
                if holds(self._owner.root / name, self.checksums[name]):
                    return
                os.fsync(file.fileno())
            self.before_change()
            self._owner.place(temporary, name, self._kind, self.checksums[name])
        finally:
            remove_state(temporary)

    def json(self, name: str, value: object) -> None:
        with self.open(name) as file:
            file.write(to_json(value))
