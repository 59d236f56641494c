"""A temporary folder that stands in for a bucket or an archive, so that every format can be read there.

It holds copies of the text files, and an empty file in place of each other one. Audio is always read where it is.
"""

import contextlib
import errno
import logging
import os
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from preprocess.corpus.files.walk import is_audio_name, is_hidden, is_text_name, without_extension
from preprocess.corpus.opening.ours import unfinished_export
from preprocess.errors import ClipError, CorpusError
from preprocess.io import addresses, location, remote
from preprocess.io.containers import SEPARATOR, suffix_of
from preprocess.io.member import Contents
from preprocess.util.paths import EXPORT_FOLDER, EXPORT_UNFINISHED
from preprocess.util.wording import counted

log = logging.getLogger(__name__)

MAX_ARCHIVED_TEXT = 2 << 30  # bytes of all text files in one archive
KALDI_FILES = ("wav.scp", "segments", "utt2spk", "spk2gender")
_LONGEST_NAME, _LONGEST_PATH = 255, 2048  # bytes


class Mirror:
    """``real`` is what ``folder`` and its slash stand for, as in "s3://bucket/corpus/" or "/data/corpus.zip::"."""

    def __init__(self, real: str, name: str) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix="preprocess-mirror-")
        self.folder = os.path.join(os.path.realpath(self._temporary.name), name if is_plain_name(name) else "corpus")
        os.mkdir(self.folder)
        self.real, self.stamps = real, remote.Stamps()
        location.stand_ins[f"{self.folder}/"] = real
        weakref.finalize(self, location.stand_ins.pop, f"{self.folder}/")
        weakref.finalize(self, self._temporary.cleanup)

    def place_of(self, name: str) -> Path:
        """Raises ``OSError`` if a file and a folder would share a name."""
        (path := Path(self.folder, name)).parent.mkdir(parents=True, exist_ok=True)
        return path

    def add(self, name: str, content: bytes = b"") -> None:
        with open(self.place_of(name), "xb") as file:
            file.write(content)

    def add_objects(self, stamps: dict[str, str], listing: str = "") -> None:
        """By their names below ``real``. The ``listing`` is downloaded whatever its suffix."""
        texts, unnamed = [], []
        for name, stamp in sorted(stamps.items()):
            try:
                if not is_plain_name(name):
                    raise NotADirectoryError
                self.add(name)
            except (FileExistsError, NotADirectoryError):
                unnamed.append(name)
                continue
            self.stamps[self.real + name] = stamp
            if _is_text(name) or name == listing:
                texts.append(name)
        if unnamed:
            count, top = counted(len(unnamed), "object"), self.real[:-1]
            log.warning("%s is read without %s that no file could be named like, as %r.", top, count, unnamed[0])

        def download(name: str) -> None:
            remote.copy(self.real + name, stamps[name], os.path.join(self.folder, name))

        addresses.each_at_once(download, texts, "downloading text")

    @classmethod
    def of_address(cls, setting: str, given: str) -> tuple[Self, str]:
        """Also gives the path that stands for ``given``. A listing's mirror is that of its folder.

        On the web, a root and a file's folder are not listed, since they need have no index page.
        """
        top, file, stamps = given.rstrip("/"), "", dict[str, str]()
        if not (setting == "corpus.root" and addresses.is_on_the_web(given)):
            with stopping_at_faults(given):
                top, file, stamps = _objects_at(top)
            if not stamps:
                hint = ", or has no index page. Correct the address, or give that of a listing."
                hint = hint if addresses.is_on_the_web(given) else ", or is empty. Correct the address."
                raise CorpusError(f"{setting} {given} does not exist{hint}")
        mirror = cls(f"{top}/", top.rpartition("/")[2])
        remote.known_stamps[top] = mirror.stamps
        with stopping_at_faults(given):
            mirror.add_objects(stamps, listing="" if is_audio_name(file) or suffix_of(file) else file)
        return mirror, os.path.join(mirror.folder, file) if file else mirror.folder

    @classmethod
    def of_archive(cls, contents: Contents) -> Self | None:
        """None if any member has a name that a file cannot have. Raises ``OSError``."""
        names = [name for name in contents.names if not is_hidden(name) and not contents.is_folder(name)]
        if not all(map(is_plain_name, names)):
            return None
        texts = set(filter(_is_text, names))
        if sum(map(contents.size_of, texts)) > MAX_ARCHIVED_TEXT:
            raise CorpusError(
                f"The text files in {contents.source} claim over {MAX_ARCHIVED_TEXT >> 30} GB, the limit. If it is "
                "sound, unpack it and give the folder."
            )
        file = contents.source.rpartition("/")[2]
        mirror = cls(contents.source + SEPARATOR, file[: -len(suffix_of(file))])
        for name in names:
            try:
                mirror.add(name, contents.read(name, MAX_ARCHIVED_TEXT) if name in texts else b"")
            except (FileExistsError, NotADirectoryError):
                return None
            except ClipError:  # whoever needs it is then told that it cannot be read
                mirror.place_of(name).symlink_to(f"{mirror.folder}.damaged")
        return mirror


def _objects_at(address: str) -> tuple[str, str, dict[str, str]]:
    """The address's folder, its file's name if it is a file, and the stamps of what may belong to the corpus."""
    addresses.forget_listings(address)
    try:
        info = addresses.info_of(address)
    except FileNotFoundError:
        info = {"type": "directory"}  # a web server may know it only with a slash at its end
    if info["type"] != "file":
        log.info("Listing %s.", address)
        return address, "", _unless_unfinished(address)
    if not addresses.is_sized_file(info):
        raise CorpusError(f"{address} is no file of a known size. Download it, and give that file.")
    top, _, file = address.rpartition("/")
    stamps = {file: addresses.stamp_of(info)}
    if suffix_of(file) or addresses.is_on_the_web(address):
        return top, file, stamps

    def is_unrelated(name: str) -> bool:
        is_of_other_recording = is_audio_name(file) and not name.startswith(without_extension(file))
        return name != file and (is_of_other_recording or is_hidden(name))

    log.info("Listing %s.", top)
    beside = addresses.stamps_below(top, skip=is_unrelated)
    if file not in beside:
        raise OSError(errno.EIO, f"its listing lacks {file}, which is there", top)
    return top, file, beside | stamps


def _unless_unfinished(folder: str) -> dict[str, str]:
    """The stamps below a folder, which may be an export."""
    marks = EXPORT_FOLDER, EXPORT_UNFINISHED
    stamps = addresses.stamps_below(folder, skip=lambda name: is_hidden(name) and name not in marks)
    if EXPORT_UNFINISHED in stamps:
        raise unfinished_export(folder)
    return stamps


def is_plain_name(name: str) -> bool:
    """Whether it is a path below a folder, and the only spelling of that path."""
    encoded = os.fsencode(name)
    parts = encoded.split(b"/")
    is_short = len(encoded) <= _LONGEST_PATH and max(map(len, parts)) <= _LONGEST_NAME
    return is_short and {b"", b".", b".."}.isdisjoint(parts) and b"\0" not in encoded and SEPARATOR not in name


def _is_text(name: str) -> bool:
    file = name.rpartition("/")[2]
    return not suffix_of(file) and (is_text_name(file) or file in KALDI_FILES or file.endswith(".wrd"))


@contextlib.contextmanager
def stopping_at_faults(address: str) -> Iterator[None]:
    """A corpus that is read in part would seem to have lost its other clips."""
    try:
        yield
    except OSError as error:
        remedy = "Check the address, the credentials and the connection, and run again."
        if isinstance(error, PermissionError) and addresses.is_on_the_web(address):
            remedy += " If a folder has no index page, give the address of a listing."
        raise CorpusError(f"{error.filename or address} cannot be read: {error.strerror}. {remedy}") from None


def with_real_names(text: str) -> str:
    for folder, real in list(location.stand_ins.items()):
        text = text.replace(folder, real).replace(folder[:-1], real.removesuffix(SEPARATOR).rstrip("/"))
    return text


@contextlib.contextmanager
def naming_real_places() -> Iterator[None]:
    """The errors and messages of reading a corpus then name the bucket or the archive, and not its mirror."""

    def reword(record: logging.LogRecord) -> bool:
        if location.stand_ins:
            record.msg, record.args = with_real_names(record.getMessage()), ()
        return True

    names = [name for name in list(logging.root.manager.loggerDict) if name.startswith(f"{__package__}.")]
    for name in names:
        logging.getLogger(name).addFilter(reword)
    try:
        yield
    except CorpusError as error:
        error.args = (with_real_names(str(error)),)
        raise
    finally:
        for name in names:
            logging.getLogger(name).removeFilter(reword)
