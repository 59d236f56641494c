"""The folder, bucket or hub repository that holds an export. Each judges and changes its own files.

A state is what an export's record says of one file: its checksum, and a stamp that spares reading it again.
"""

import contextlib
import errno
import logging
import os
import tempfile
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from preprocess.errors import DirectoryError, NotOursError
from preprocess.io import addresses
from preprocess.store.ownership.inputs import Inputs
from preprocess.store.ownership.owner import copied_beside
from preprocess.store.ownership.records import Record, generation_of
from preprocess.store.ownership.rule import Reads, Standing, judge_one
from preprocess.store.ownership.state import remove_state
from preprocess.util.hashing import hash_file, hash_stream
from preprocess.util.paths import EXPORT_FOLDER, absolute

log = logging.getLogger(__name__)
_HUB_COMMITS = 120  # in an hour, of the 128 that the hub allows


class State(NamedTuple):
    checksum: str
    stamp: Any


class Place(ABC):
    """Files are known by their names below ``path``."""

    def __init__(self, path: str, inputs: Inputs) -> None:
        self.path, self.inputs = path, inputs
        # The files whose stamps could not be known before they were written, until a record takes them.
        self.learned: dict[str, State] = {}

    @abstractmethod
    def names(self, folder: str = "") -> Iterator[str]:
        """Of all files below that folder."""

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    @abstractmethod
    def standing(self, name: str, states: Sequence[State]) -> Standing | None:
        """By the states that records give it. None if there is no such file."""

    @abstractmethod
    def writing(self) -> contextlib.AbstractContextManager[Path]:
        """Gives a local folder in which files are made."""

    def state_of(self, file: Path) -> State:
        """Before that local file is put in place."""
        return State(hash_file(file), None)

    @abstractmethod
    def stamp_of(self, name: str) -> Any:
        """Of a file that is in place."""

    @abstractmethod
    def change(self, remove: Collection[str], put: Mapping[str, Path]) -> None:
        """In that order. Each file appears whole or not at all. Only what is ours may be removed or replaced."""


def place_at(path: str, inputs: Inputs) -> Place:
    if (local := addresses.local_path(path)) is not None:
        return Folder(absolute(local), inputs)
    return (HubRepository if is_hub_repository(path) else Bucket)(path.rstrip("/"), inputs)


def is_hub_repository(path: str) -> bool:
    return path.startswith("hf://") and not path.startswith("hf://buckets/")


class Folder(Place):
    def __init__(self, path: str, inputs: Inputs) -> None:
        super().__init__(path, inputs)
        self._root = Path(path)
        self._reads = Reads(inputs.files())
        if os.path.lexists(path) and not os.path.isdir(path):
            kind = "a file" if os.path.exists(path) else "a link that leads nowhere"
            raise NotOursError(f"export.path {path} is {kind}. Give a new or empty folder.")

    def names(self, folder: str = "") -> Iterator[str]:
        for parent, folders, files in os.walk(self._root / folder):
            links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
            yield from (Path(parent, name).relative_to(self._root).as_posix() for name in (*files, *links))

    def read(self, name: str) -> bytes:
        return (self._root / name).read_bytes()

    def standing(self, name: str, states: Sequence[State]) -> Standing | None:
        records = [Record(name, x.checksum, *(x.stamp if isinstance(x.stamp, list) else ())) for x in states]
        return judge_one(self._root, name, records, self._reads)

    @contextlib.contextmanager
    def writing(self) -> Iterator[Path]:
        from filelock import FileLock, Timeout

        records = self._root / EXPORT_FOLDER
        scratch = records / "scratch"
        records.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(records / "lock", timeout=0).acquire()
        except Timeout:
            raise DirectoryError(f"Another export is writing {self.path}. Wait until it has ended.") from None
        with lock:
            remove_state(scratch)
            scratch.mkdir()
            try:
                yield scratch
            finally:
                remove_state(scratch)

    def state_of(self, file: Path) -> State:
        """A rename keeps all that is in the stamp."""
        return State(hash_file(file), _stamp_on_disk(file))

    def stamp_of(self, name: str) -> Any:
        return _stamp_on_disk(self._root / name)

    def change(self, remove: Collection[str], put: Mapping[str, Path]) -> None:
        for name in remove:
            (self._root / name).unlink(missing_ok=True)
            with contextlib.suppress(OSError):  # it holds other files
                os.removedirs((self._root / name).parent)
        for name, file in put.items():
            target = self._root / name
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.replace(file, target)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                with copied_beside(file, target) as copy:
                    os.replace(copy, target)


def _stamp_on_disk(file: Path) -> list[Any]:
    """What a ``Record`` holds after its path and checksum."""
    return list(Record.of("", "", os.stat(file), generation_of(file))[2:])


class Bucket(Place):
    """An object has no inode and no links, so its content and its address alone decide."""

    def __init__(self, path: str, inputs: Inputs) -> None:
        super().__init__(path, inputs)
        self._system, self._root = addresses.file_system(path)
        self._stamps = addresses.stamps_below(path)
        self._reads = inputs.addresses_below(path) if self._stamps else set()

    def names(self, folder: str = "") -> Iterator[str]:
        return iter([name for name in self._stamps if name.startswith(folder)])

    def read(self, name: str) -> bytes:
        return bytes(addresses.retried(self.path, lambda: self._system.cat_file(self._at(name))))

    def standing(self, name: str, states: Sequence[State]) -> Standing | None:
        if name not in self._stamps:
            return None
        if name in self._reads:
            return Standing.INPUT
        if not states:
            return Standing.FOREIGN
        if any(state.stamp == self._stamps[name] for state in states):
            return Standing.OURS
        if name not in self.learned:
            self.learned[name] = State(addresses.retried(self.path, lambda: self._checksum(name)), self._stamps[name])
        is_ours = any(state.checksum == self.learned[name].checksum for state in states)
        return Standing.OURS if is_ours else Standing.CHANGED

    def stamp_of(self, name: str) -> Any:
        return self._stamps[name]

    def _checksum(self, name: str) -> str:
        with self._system.open(self._at(name), "rb") as file:
            return hash_stream(file)

    @contextlib.contextmanager
    def writing(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="preprocess-export-") as folder:
            scratch = Path(folder, EXPORT_FOLDER)
            scratch.mkdir()
            yield scratch

    def change(self, remove: Collection[str], put: Mapping[str, Path]) -> None:
        self._send(remove, put)
        self._system.invalidate_cache()
        for name in remove:
            self._stamps.pop(name, None)
        for name in (x for x in put if not x.startswith(EXPORT_FOLDER)):
            info = addresses.retried(self.path, partial(self._system.info, self._at(name)))
            self._stamps[name] = addresses.stamp_of(info)
            self.learned[name] = State(hash_file(put[name]), self._stamps[name])

    def _send(self, remove: Collection[str], put: Mapping[str, Path]) -> None:
        for name in remove:
            addresses.retried(self.path, partial(self._system.rm_file, self._at(name)))
        for name, file in put.items():
            addresses.retried(self.path, partial(self._upload, file, self._at(name)))

    def _upload(self, file: Path, path: str) -> None:
        if not self._system.async_impl:  # as over SFTP, where folders are real
            self._system.makedirs(path.rpartition("/")[0], exist_ok=True)
        self._system.put_file(os.fspath(file), path)

    def _at(self, name: str) -> str:
        return f"{self._root}/{name}"


class HubRepository(Bucket):
    """Through fsspec each file would be a commit, and the hub refuses more than a few of those in an hour."""

    def __init__(self, path: str, inputs: Inputs) -> None:
        super().__init__(path, inputs)
        self._committed = deque[float](maxlen=_HUB_COMMITS)

    def _send(self, remove: Collection[str], put: Mapping[str, Path]) -> None:
        from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

        where = addresses.retried(self.path, lambda: self._system.resolve_path(self._root))
        prefix = f"{where.path_in_repo}/".lstrip("/")

        def commit() -> None:
            HfApi(endpoint=self._system.endpoint, token=self._system.token).create_commit(
                where.repo_id,
                [
                    *(CommitOperationDelete(prefix + name) for name in remove),
                    *(CommitOperationAdd(prefix + name, file) for name, file in put.items()),
                ],
                commit_message="Export with preprocess-audio",
                repo_type=where.repo_type,
                revision=where.revision,
            )

        self._wait_for_a_commit()
        addresses.retried(self.path, commit)

    def _wait_for_a_commit(self) -> None:
        wait = self._committed[0] + 3600 - time.monotonic() if len(self._committed) == _HUB_COMMITS else 0
        if wait > 0:
            log.info("Waiting, as the hub limits the commits in an hour. A larger export.file_megabytes needs fewer.")
            time.sleep(wait)
        self._committed.append(time.monotonic())
