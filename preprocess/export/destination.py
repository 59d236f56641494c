"""The record of which files an export has written, by which it goes on after a kill and replaces only its own.

Files are written in parts. A part's record names its files and their checksums, is written before them, and never
changes. So a file is ours if it holds what some record says, whenever the export was killed.
"""

import contextlib
import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import orjson

from preprocess.errors import NotOursError
from preprocess.store.ownership.places import Place, State
from preprocess.store.ownership.rule import Standing
from preprocess.store.ownership.state import remove_state
from preprocess.util.hashing import hash_bytes, hash_value
from preprocess.util.interrupts import stop_if_interrupted
from preprocess.util.paths import EXPORT_FOLDER, EXPORT_MARK, EXPORT_UNFINISHED, stays_below
from preprocess.util.wording import some_of

_PARTS = f"{EXPORT_FOLDER}/parts/"


def _hashes(paths: Iterable[str | Path]) -> list[str]:
    """An export may be published, so it holds no path of this machine."""
    return [hash_bytes(os.fsencode(path)) for path in paths]


class Destination:
    """``key`` is the hash of all that decides the files. Parts that were written with it need not be written again.

    ``origins`` are paths by which the exported directory is known. An export that shares none with it is another's.
    """

    def __init__(self, place: Place, key: str, origins: Iterable[str | Path]) -> None:
        self._place, self._key, self._origins = place, key, _hashes(origins)
        self._states = defaultdict[str, list[State]](list)  # for each file, all that any record gives it
        self._records: list[str] = []
        self._parts = defaultdict[str, dict[str, Any]](dict)  # part -> its records that have this key, by their names
        self._kept: set[str] = set()  # the files and records of this export so far
        self.removed = 0  # files of an earlier export
        self._mark: dict[str, Any] = {}
        self._shows_unfinished = False
        self._apart: set[str] = set()  # the folders that are known to lie outside the corpus
        self._require_apart("")
        if EXPORT_MARK not in place.names(EXPORT_FOLDER):
            self._require_empty()

    def _require_empty(self) -> None:
        if others := sorted(name for name in self._place.names() if not name.startswith(".")):  # as in a git repository
            raise NotOursError(
                f"{self._place.path} holds files that no export wrote, such as {some_of(others, 3)}. Give export.path "
                "a new or empty folder."
            )

    def _require_apart(self, folder: str) -> None:
        if folder not in self._apart:
            self._place.inputs.require_apart(posixpath.join(self._place.path, folder).rstrip("/"))
            self._apart.add(folder)

    @contextlib.contextmanager
    def writing(self) -> Iterator[Path]:
        """Gives a local folder in which parts are made."""
        with self._place.writing() as self._scratch:
            for name in self._place.names(EXPORT_FOLDER):
                with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):  # it then claims no file
                    self._take(name)
            self._require_replaceable()
            yield self._scratch

    def _take(self, name: str) -> None:
        if name == EXPORT_MARK:
            self._mark = dict(orjson.loads(self._place.read(name)))
        elif name == EXPORT_UNFINISHED:
            self._shows_unfinished = True
        elif name.startswith(_PARTS):
            self._records.append(name)
            record = orjson.loads(self._place.read(name))
            for file, state in (*record["files"].items(), *record.get("learned", {}).items()):
                if stays_below(file):
                    self._states[file].append(State(*state))
            if record.get("key") == self._key:
                self._parts[record["part"]][name] = record

    def _require_replaceable(self) -> None:
        """Every file of an earlier export is about to be replaced or removed."""
        standings = {name: self._place.standing(name, ()) for name in self._states}
        if read := [name for name, standing in standings.items() if standing is Standing.INPUT]:
            raise self._refusal(read[0], Standing.INPUT)
        if any(standings.values()):
            self._require_among(self._origins)

    def require_made_from(self, origins: Iterable[str | Path]) -> None:
        """What can be told without the lock: an export that is here must have one of these ``origins``."""
        holds_files = any(not name.startswith(".") for name in self._place.names())
        if holds_files and EXPORT_MARK in self._place.names(EXPORT_FOLDER):
            with contextlib.suppress(ValueError, TypeError):
                self._take(EXPORT_MARK)
            self._require_among(_hashes(origins))

    def _require_among(self, origins: Iterable[str]) -> None:
        if "origins" in self._mark and set(self._mark["origins"]).isdisjoint(origins):
            raise NotOursError(
                f"{self._place.path} holds the export of another directory and other recordings, and may be their only "
                "copy. Give export.path a new folder, or empty this one yourself."
            )

    def _refusal(self, name: str, standing: Standing) -> NotOursError:
        path = f"{self._place.path}/{name}"
        if standing is Standing.INPUT:
            return NotOursError(
                f"The corpus itself could be lost: this directory, or one before it, is made from {path}, perhaps "
                "through a link. Give export.path another folder."
            )
        return NotOursError(
            f"{path} is not as an export wrote it, and would be overwritten. Move it away and run again; the parts "
            "that are finished are kept."
        )

    def finished_part(self, part: str, start: int) -> dict[str, Any] | None:
        """The notes of a part that is whole as this export would write it, from the same ``start``."""
        for name, record in self._parts[part].items():
            files = {file: State(*state) for file, state in record["files"].items()}
            if record["notes"].get("start") == start and all(map(self._holds, files, files.values())):
                self._kept.update(files, [name])
                return dict(record["notes"])
        return None

    def put_part(self, part: str, files: dict[str, Path], notes: dict[str, Any]) -> None:
        """``files`` maps each name in the export to a local file, which is used up."""
        for folder in set(map(posixpath.dirname, files)):
            self._require_apart(folder)
        states = {name: self._place.state_of(file) for name, file in files.items()}
        changed = {name: file for name, file in files.items() if not self._holds(name, states[name])}
        for name in changed:
            if (standing := self._place.standing(name, self._states[name])) not in (None, Standing.OURS):
                raise self._refusal(name, standing)
        for name in files.keys() - changed.keys():  # it stays, with the stamp that it has
            states[name] = State(states[name].checksum, self._place.stamp_of(name))
        record = {"key": self._key, "part": part, "files": states, "notes": notes}
        checksums = {name: state.checksum for name, state in states.items()}
        record_name = f"{_PARTS}{self._key}-{part}-{hash_value([checksums, notes])}.json"
        if changed or record_name not in self._records:
            self._change((), {record_name: self._as_file(record | {"learned": self._place.learned})} | changed)
        self._kept.update(files, [record_name])
        for file in files.values():
            remove_state(file)

    def put_index(self, contents: Iterable[tuple[str, Iterable[bytes]]]) -> None:
        """The files that list all the others, each with its name and its content in pieces."""
        files = {}
        for number, (name, content) in enumerate(contents):
            files[name] = self._scratch / f"index{number}"
            with open(files[name], "wb") as file:
                file.writelines(content)
        self.put_part("_index", files, {})

    def finish(self) -> list[str]:
        """Remove what only earlier exports wrote. Gives a caution if some of that is no longer ours, and so stays."""
        unused = {name: self._place.standing(name, self._states[name]) for name in self._states.keys() - self._kept}
        ours = sorted(name for name, standing in unused.items() if standing is Standing.OURS)
        records = [name for name in self._records if name not in self._kept]
        self._change([*ours, *records], {}, finished=True)
        self.removed = len(ours)
        left = sorted(name for name, standing in unused.items() if standing not in (None, Standing.OURS))
        return [f"An earlier export wrote {some_of(left)}. They have been changed since, and so stay."] if left else []

    def _holds(self, name: str, state: State) -> bool:
        with_that_content = [x for x in self._states[name] if x.checksum == state.checksum]
        return self._place.standing(name, with_that_content) is Standing.OURS

    def _change(self, remove: Collection[str], put: Mapping[str, Path], *, finished: bool = False) -> None:
        """The mark says that the export is unfinished from before its first change until after its last."""
        stop_if_interrupted()
        mark = {"finished": finished, "origins": self._origins}
        if finished and self._shows_unfinished:
            remove = [*remove, EXPORT_UNFINISHED]
        elif not finished and not self._shows_unfinished:
            put = {EXPORT_UNFINISHED: self._as_file({}, "unfinished"), **put}
        if mark != self._mark:
            put = {EXPORT_MARK: self._as_file(mark, "mark"), **put}
        self._place.learned.clear()
        if remove or put:
            self._place.change(remove, put)
        self._mark, self._shows_unfinished = mark, not finished

    def _as_file(self, value: Mapping[str, Any], name: str = "record") -> Path:
        path = self._scratch / f"{name}.json"
        path.write_bytes(orjson.dumps(value, default=tuple))
        return path
