"""A folder at an address that fsspec knows, as a tree."""

import contextlib
import errno
import logging
from collections.abc import Iterator

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.tree import Tree, is_plain_name
from preprocess.corpus.files.walk import is_audio_name, is_hidden, is_read_by_formats, is_recorded, without_extension
from preprocess.corpus.opening.ours import unfinished_export
from preprocess.errors import CorpusError
from preprocess.io import addresses, remote
from preprocess.io.containers import suffix_of
from preprocess.util.paths import EXPORT_FOLDER, EXPORT_UNFINISHED
from preprocess.util.wording import counted

log = logging.getLogger(__name__)


class Bucket(Tree):
    def __init__(self, address: str) -> None:
        super().__init__(f"{address}/", address.rpartition("/")[2])
        self.address = address
        self.stamps = remote.known_stamps[address] = remote.Stamps()

    def add_objects(self, stamps: dict[str, str], given: str = "") -> None:
        """Their texts are downloaded at once, many at a time. The ``given`` file is one whatever its suffix."""
        names = sorted(filter(is_plain_name, stamps))
        if unnamed := sorted(stamps.keys() - names):
            count = counted(len(unnamed), "object")
            log.warning(
                "%s is read without %s that no file could be named like, as %r.", self.address, count, unnamed[0]
            )
        for name in names:
            self.add(name)
            self.stamps[self.prefix + name] = stamps[name]

        def download(name: str) -> None:
            blocks = remote.fresh_blocks(self.prefix + name, stamps[name])
            self.keep_text(name, remote.size_in(stamps[name]), blocks)

        texts = [x for x in names if is_read_by_formats(x) or (x == given and not is_recorded(x))]
        addresses.each_at_once(download, texts, "downloading text")


def path_at(address: str, setting: str) -> Path:
    """For a file, the bucket is its folder. On the web that is not listed, nor is a root: they need no index page."""
    if setting == "corpus.root" and addresses.is_on_the_web(address):
        bucket = Bucket(address.rstrip("/"))
        return Path(bucket.top, bucket)
    with stopping_at_faults(address):
        folder, file, stamps = _objects_at(address.rstrip("/"))
        if not stamps:
            hint = "is empty. Correct the address"
            if addresses.is_on_the_web(address):
                hint = "has no index page. Correct the address, or give that of a listing"
            raise CorpusError(f"{setting} {address} does not exist, or {hint}.")
        bucket = Bucket(folder)
        bucket.add_objects(stamps, given=file)
    top = Path(bucket.top, bucket)
    return top / file if file else top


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
