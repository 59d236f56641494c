"""What the kinds of container share: finding a member in an index that is read once."""

import contextlib
import errno
import posixpath
import re
import unicodedata
from abc import abstractmethod
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple, Self, cast

from preprocess.errors import ClipError
from preprocess.io.containers import SEPARATOR, kind_of
from preprocess.io.lfs import refuse_pointer
from preprocess.io.location import Location, location_of
from preprocess.io.remote import remembered
from preprocess.io.window import open_window
from preprocess.util.hashing import hash_number

MAX_MEMBERS = 5_000_000  # of one container
FOLDER = "folder"  # the ``detail`` of a member that is one
_KEPT_MEMBERS, _KEPT_CONTAINERS = 1_000_000, 10_000  # in a process's indexes; the one in use is kept whatever its size
_NUMBERED = re.compile(rf"([1-9]\d{{0,8}}){SEPARATOR}(.+)", re.DOTALL)  # 2::a.wav is the second member called a.wav


class Entry(NamedTuple):
    name: str
    position: int  # for ``Member.open_entry`` as it stands, the byte at which the member starts
    size: int
    detail: Any = None  # anything else that the kind needs to open it
    problem: ClipError | None = None  # why this member cannot be read


class _Index(NamedTuple):
    signature: str  # the container's, from before it was read
    entries: dict[str, Entry]  # the last of each name
    in_order: list[Entry]
    repeats: dict[str, list[Entry]]  # all of each name that several have
    problem: ClipError | None  # why members may be absent from ``entries``

    def get(self, name: str) -> Entry | None:
        if name in self.entries:
            return self.entries[name]
        if match := _NUMBERED.fullmatch(name):
            copies = self.repeats.get(match[2], ())
            number = int(match[1])
            return copies[number - 1] if number <= len(copies) else None
        return None


# The least recently used comes first. No open file is kept, so a forked process shares no position with its parent.
_indexes: OrderedDict[str, _Index] = OrderedDict()


class Member(Location):
    """A named part of a container. A kind gives ``entries``, and ``open_entry`` unless members are stored as is."""

    def __init__(self, container: str, name: str) -> None:
        super().__init__(container + SEPARATOR + name, container)
        self.name = name

    @abstractmethod
    def entries(self, file: BinaryIO) -> Iterable[tuple[Any, ...]]:
        """Yield (name, position, size) for every member of the open container. A fourth value becomes ``detail``.

        Of two with one name, the last counts. If it raises ``ClipError``, the members so far can still be read, and
        every other name is rejected with that error.
        """

    def open_entry(self, file: BinaryIO, entry: Entry) -> BinaryIO:
        """The member's bytes. It must close the container's ``file``, at once or when the result is closed."""
        return open_window(file, entry.position, entry.size)

    def open(self) -> BinaryIO:
        file, entry = self._open_container()
        try:
            return self.open_entry(file, entry)
        except BaseException:
            file.close()
            raise

    def signature(self) -> tuple[str, int]:
        index = self._index()
        size = self._find(index).size
        return f"{size}:{hash_number(f'{index.signature} {self.name}'):016x}", size

    def position(self) -> int:
        return self._find(self._index()).position

    def _open_container(self) -> tuple[BinaryIO, Entry]:
        container = location_of(self.container)
        index = self._index()
        entry = self._find(index)
        with contextlib.ExitStack() as on_failure:
            file = on_failure.enter_context(container.open())
            if container.signature()[0] != index.signature:
                raise OSError(errno.EIO, "its container is being written")
            on_failure.pop_all()
        return file, entry

    def _find(self, index: _Index) -> Entry:
        name = plain_name(self.name)
        entry = index.get(name)
        for form in ("NFC", "NFD"):  # macOS packs accents decomposed, and most listings have them composed
            entry = entry or index.get(unicodedata.normalize(form, name))
        problem = entry.problem if entry else index.problem
        if problem:
            raise ClipError(problem.reason, f"{self.source} cannot be read. {problem.message}")
        if entry is None:
            raise FileNotFoundError(errno.ENOENT, "The container has no such member", self.source)
        return entry

    def _index(self) -> _Index:
        container = location_of(self.container)
        signature = container.signature()[0]
        index = _indexes.get(self.container)
        if index is None or index.signature != signature:
            index = _index_from(remembered(container, "index", lambda: self._read_index(container)), signature)
            _keep(self.container, index)
        with contextlib.suppress(KeyError):  # another thread has dropped it
            _indexes.move_to_end(self.container)
        return index

    def _read_index(self, container: Location) -> Iterator[tuple[Any, ...]]:
        """The entries as plain values. One without a name holds the container's own problem."""
        try:
            with container.open() as file:
                refuse_pointer(file, self.container)
                for count, values in enumerate(self.entries(file)):
                    if count == MAX_MEMBERS:
                        message = f"{self.container} has over {MAX_MEMBERS:,} members, the limit. Divide it."
                        raise ClipError("unsupported_source", message)
                    problem = values[4] if len(values) > 4 else None
                    yield (*values[:4], problem.args) if problem else values
        except ClipError as error:
            yield None, 0, 0, None, error.args


def _index_from(rows: Iterable[Any], signature: str) -> _Index:
    index = _Index(signature, {}, [], {}, None)
    for values in rows:
        entry = values if isinstance(values, Entry) else Entry(*values)
        if problem := entry.problem:
            entry = entry._replace(problem=ClipError(*cast(Any, problem)))
        if values[0] is None:
            return index._replace(problem=entry.problem)
        name = plain_name(entry.name)
        if earlier := index.entries.get(name):
            if (earlier.position, earlier.size) == (entry.position, entry.size):
                continue  # tar stores a file that it is given twice as a link to the first
            index.repeats.setdefault(name, [earlier]).append(entry)
        index.entries[name] = entry
        index.in_order.append(entry)
    return index


class Contents:
    """All members of one container, for a format that lists them. ``problem`` says why some may be absent."""

    def __init__(self, container: str) -> None:
        self.source = container
        self._kind = kind_of(self.source)
        self._index: _Index = self._kind(self.source, "")._index()
        self.names, self.problem = self._index.entries.keys(), self._index.problem
        self.repeated = self._index.repeats.keys()  # the names that several members have
        self._file: BinaryIO | None = None

    def in_order(self) -> Iterator[str]:
        """Every member once, as it lies in the container. Those that share a name are numbered."""
        copies = Counter[str]()
        for entry in self._index.in_order:
            name = plain_name(entry.name)
            if name in self.repeated:
                copies[name] += 1
                name = f"{copies[name]}{SEPARATOR}{name}"
            yield name

    def _entry(self, name: str) -> Entry:
        if entry := self._index.get(name):
            return entry
        raise KeyError(name)

    def size_of(self, name: str) -> int:
        return self._entry(name).size

    def is_folder(self, name: str) -> bool:
        entry = self._entry(name)
        return entry.name.endswith("/") or entry.detail == FOLDER

    def require(self, name: str) -> None:
        if problem := self._entry(name).problem:
            raise ClipError(problem.reason, f"{self.source}{SEPARATOR}{name} cannot be read. {problem.message}")

    def read(self, name: str, limit: int) -> bytes:
        self.require(name)
        member, entry = self._kind(self.source, name), self._entry(name)
        if entry.size > limit:
            raise ClipError("bad_text", f"{member.source} claims over {limit:,} bytes, the limit. Check the file.")
        if self._kind.open_entry is not Member.open_entry:
            with member.open() as file:
                return cast(bytes, file.read())
        self._file = self._file or location_of(self.source).open()  # stored as they are, so one open file serves all
        self._file.seek(entry.position)
        return self._file.read(entry.size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()


def without_number(name: str) -> str:
    """The name that a member shares with others, or else its own."""
    match = _NUMBERED.fullmatch(name)
    return match[2] if match else name


def plain_name(name: str) -> str:
    """One spelling for "a/b", "./a/b" and "/a//b". It is only ever a key, and no path on a disk."""
    plain = posixpath.normpath(name).lstrip("/")
    return name if plain == name else plain  # the same object, so that an index holds the text once


def _keep(container: str, index: _Index) -> None:
    _indexes.pop(container, None)
    members = len(index.entries) + sum(len(kept.entries) for kept in list(_indexes.values()))
    with contextlib.suppress(KeyError):  # none is left to drop
        while members > _KEPT_MEMBERS or len(_indexes) >= _KEPT_CONTAINERS:
            members -= len(_indexes.popitem(last=False)[1].entries)
    _indexes[container] = index
