"""Addresses such as s3://bucket/folder: which may be opened, and calling their file systems through an outage."""

import contextlib
import errno
import logging
import posixpath
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from typing import IO, Any, TypeVar
from urllib.parse import unquote

from preprocess.errors import SettingsError
from preprocess.util.extras import require_extra
from preprocess.util.pace import with_time_left

log = logging.getLogger(__name__)
T = TypeVar("T")
_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
# Before an "@" these have an account or a container. Other protocols may have a token there.
_NAMING = "abfs abfss az adl wasb wasbs oci sftp ssh ftp smb hdfs webhdfs"
_LOGIN = re.compile(
    r"""(?P<protocol>[A-Za-z][\w+.-]*)://(?P<login>
        [^/\s:]{2,} : (?!\d+(?:[/\s'"]|$)) [^@\n]* @ (?:[^/\s]*@)?  # a password, unlike a port, may hold a slash
        | [^/\s]* @
    )""",
    re.VERBOSE,
)
_QUERY = re.compile(r"(?<=\S)\?[^\s\"']+")
_AT_ONCE = 16  # requests
_LISTED_WHOLE = ("s3://", "s3a://", "gs://", "gcs://", "abfs://", "abfss://", "az://", "hf://")
PAUSES = (0.5, 1, 2, 4, 8, 16, 30)  # seconds before each further try
# What shows that a file has changed, the surest first.
_MARKS = "ETag etag md5Hash sha blob_id mtime LastModified last_modified updated created modify modificationTime"
_LASTING: dict[type[OSError], int] = {
    FileNotFoundError: errno.ENOENT,
    PermissionError: errno.EACCES,
    IsADirectoryError: errno.EISDIR,
    NotADirectoryError: errno.ENOTDIR,
}
_LASTING_STATUSES = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}  # of HTTP
NOT_ALLOWED = "is an address that the settings do not name, and so is not opened. Give its folder as corpus.root."
_down: set[str] = set()  # the servers that have let all tries fail, and have not answered since
_allowed: set[str] = set()  # in this process; "" stands for all


def is_address(path: str) -> bool:
    return "://" in path and bool(_ADDRESS.match(path))


def local_path(place: str) -> str | None:
    """None for an address that is not on a disk."""
    path = place.removeprefix("file://").removeprefix("local://")
    return None if is_address(path) else path


def is_on_the_web(address: str) -> bool:
    return address.startswith(("http://", "https://"))


def server_of(address: str) -> str:
    return "/".join(address.split("/")[:3])


def require_plain(setting: str, path: str | None) -> None:
    """Settings are recorded and printed, so they must hold no secret."""
    if path and is_address(path) and without_secrets(path) != path:
        raise SettingsError(
            f"{setting} holds a password or a query, which would be written into the output. Give the plain address, "
            "and the credentials where its library looks for them, as in ~/.aws/credentials or ~/.netrc."
        )
    if path and "://" in path and "::" in path:
        raise SettingsError(f"{setting} chains addresses with '::', which is not supported. Give one plain address.")


def allow(place: str | None) -> None:
    """An address that the user's settings name, and all below it. A listing's folder is allowed with it."""
    if place and is_address(place):
        is_file = re.search(r"://.+/.*\.[A-Za-z]\w*$", place)
        _allowed.add(place.rpartition("/")[0] if is_file else place.rstrip("/"))


def allow_all() -> None:
    """For a worker, whose sources have passed the run's own process."""
    _allowed.add("")


def is_allowed(address: str) -> bool:
    return "" in _allowed or any(is_within(address, allowed) for allowed in list(_allowed))


def is_within(address: str, folder: str) -> bool:
    is_plain = ".." not in address.split("/") and "::" not in address  # fsspec would chain another address to it
    if is_on_the_web(address):
        has_query = re.search(r"\?.*=", address)
        is_plain = is_plain and ".." not in unquote(address).split("/") and not has_query
    return address == folder or (address.startswith(folder + "/") and is_plain)


def file_system(address: str) -> tuple[Any, str]:
    """fsspec's object for the address, and the path within it."""
    import fsspec

    protocol = address.partition("://")[0]
    if protocol in ("s3", "s3a"):
        require_extra("data", "s3fs", needed_by=address)
    try:
        system, path = fsspec.core.url_to_fs(address)
    except ImportError as error:
        raise SettingsError(f"{address} needs a library that is not installed. {error}.") from None
    except ValueError as error:
        raise SettingsError(f"{address} cannot be opened: {_cause(error)}. Correct the address.") from None
    return system, path


def _reader(address: str) -> tuple[Any, str]:
    """As ``file_system``, with our own classes in place of two of the libraries'."""
    system, path = file_system(address)
    if type(system).__name__ == "HTTPFileSystem":
        from preprocess.io.protocols.web import WebFiles

        system = WebFiles()
    elif type(system).__name__ == "HfFileSystem":
        from preprocess.io.protocols.hub import HubFiles

        system = HubFiles()
    return system, path or "/"


def _ask(address: str, call: Callable[[Any, str], T]) -> T:
    """Retries ``call``, which reads with the file system and path that it is given."""

    def once() -> T:
        system, path = _reader(address)  # some connect as they are made
        try:
            return call(system, path)
        except Exception as error:
            if not system.async_impl and not _lasting_number(error):
                system.clear_instance_cache()  # its one connection may be broken, so the next try makes another
            raise

    try:
        return retried(address, once)
    except PermissionError as refusal:
        if not address.startswith(("s3://", "s3a://")):
            raise
        system, path = file_system(address)
        try:  # a public bucket answers a request that is not signed
            return retried(address, partial(call, type(system)(anon=True), path))
        except PermissionError:
            raise refusal from None


def forget_listings(address: str) -> None:
    """Some libraries answer from the folders that they have once listed."""
    with contextlib.suppress(Exception):  # one that cannot be made has listed nothing, and the next call says why
        _reader(address)[0].invalidate_cache()


def info_of(address: str) -> dict[str, Any]:
    return dict(_ask(address, lambda system, path: system.info(path)))


def stamps_of(folder: str, names: Sequence[str], absent: tuple[int, ...] = (errno.ENOENT,)) -> dict[str, str]:
    """The stamps of those ``names`` that are files. An error whose errno is in ``absent`` means that one is not."""

    def stamp(name: str) -> str | None:
        try:
            info = info_of(f"{folder}/{name}")
        except OSError as error:
            if error.errno in absent:
                return None
            raise
        return stamp_of(info) if is_sized_file(info) else None

    stamps = each_at_once(stamp, names, "asking for files")
    return {name: found for name, found in zip(names, stamps, strict=True) if found}


def is_sized_file(info: dict[str, Any]) -> bool:
    return info["type"] == "file" and info.get("size") is not None


def stamps_below(address: str, skip: Callable[[str], bool] = lambda name: False) -> dict[str, str]:
    """Each file's stamp, by its path from there. Raises ``OSError`` unless every folder could be listed.

    fsspec's ``find`` passes over a sub-folder that fails, even if it is told to raise. So it serves only for the
    libraries that have one of their own, which lists a whole tree in a few requests.
    """
    top = address.rstrip("/")
    folders, met = [""], set[str]()
    stamps: dict[str, str] = {}
    without_size = []
    while folders:
        folder = folders.pop()
        listed = partial(_listed, whole=top.startswith(_LISTED_WHOLE), is_top=not folder)
        for inner, info in _ask(f"{top}/{folder}" if folder else top, listed).items():
            name = posixpath.join(folder, inner)
            if name in met or skip(name):
                continue
            met.add(name)
            if info["type"] == "directory":
                folders.append(name)
            elif info.get("size") is None:
                without_size.append(name)
            else:
                stamps[name] = stamp_of(info)
    return stamps | stamps_of(top, without_size)


def _listed(system: Any, path: str, *, whole: bool, is_top: bool) -> dict[str, dict[str, Any]]:
    """What a folder holds, by its path from there, or with ``whole`` all the files below it."""
    system.invalidate_cache()
    try:
        found = _in_tree(system, path) if whole else _in_folder(system, path)
    except Exception as error:
        if _lasting_number(error) != errno.ENOENT:
            raise
        if is_top:
            return {}
        # Some libraries report any fault as a missing file, so this is tried again.
        raise OSError("the folder above lists it, but it is not found") from None
    finally:
        system.invalidate_cache()  # it would keep all that it has listed
    prefix = path.rstrip("/") + "/"
    return {name.removeprefix(prefix): info for name, info in found.items() if name.startswith(prefix)}


def _in_tree(system: Any, path: str) -> dict[str, dict[str, Any]]:
    found = system.find(path, detail=True)
    return {name: info for name, info in found.items() if info["type"] == "file" and not name.endswith("/")}


def _in_folder(system: Any, path: str) -> dict[str, dict[str, Any]]:
    found = system.ls(path, detail=True)
    if system.protocol == "ftp" and path not in system.dircache:  # only this tells a refusal from an empty folder
        raise OSError("it has refused to list the folder")
    return {info["name"].rstrip("/"): info for info in found}


def read_part(address: str, size: int, start: int, stop: int) -> bytes | None:
    """Of a file of that ``size``. None if its server sends only whole files."""

    def read(system: Any, path: str) -> bytes | None:
        # fsspec's own method opens a file, which would ask for its size and read ahead.
        is_inherited = not system.async_impl and system.cat_file.__module__ == "fsspec.spec"
        options = {"size": size, "cache_type": "none"} if is_inherited else {}
        data: bytes | None = system.cat_file(path, start=start, end=stop, **options)
        return data

    return _ask(address, read)


def download(address: str, file: IO[bytes]) -> None:
    def write(system: Any, path: str) -> None:
        file.seek(0)  # an earlier try may have written a part
        system.get_file(path, file)

    _ask(address, write)


def each_at_once(call: Callable[[str], T], names: Sequence[str], activity: str) -> list[T]:
    results: list[T] = []
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for start in with_time_left(range(0, len(names), 100), activity, "hundred files"):
            results += pool.map(call, names[start : start + 100])
    return results


def retried(address: str, call: Callable[[], T]) -> T:
    """Raises ``OSError``. Each library has errors of its own, so all are taken to pass but those known to last.

    Once all tries have failed, later calls get one each, so that a long outage is not waited out for every clip.
    """
    server = server_of(address)
    pauses = [] if server in _down else list(PAUSES)
    while True:
        try:
            result = call()
        except SettingsError:
            raise
        except Exception as error:
            if number := _lasting_number(error):
                raise OSError(number, _cause(error), address) from None  # its number gives it its class
            if "Credential" in type(error).__name__:
                cause = f"{_cause(error)}. Set them where its library looks, as in AWS_ACCESS_KEY_ID"
                raise PermissionError(errno.EACCES, cause, address) from None
            if not pauses:
                _down.add(server)
                raise OSError(errno.EIO, f"its server does not answer ({_cause(error)})", address) from None
            log.info("%s is out of reach, and is tried again.", address, extra={"once": "out of reach"})
            time.sleep(pauses.pop(0))
        else:
            _down.discard(server)
            return result


def _lasting_number(error: Exception) -> int | None:
    """The errno of a fault that another try would meet again."""
    for kind, number in _LASTING.items():
        if isinstance(error, kind):
            return number
    if "Authentication" in type(error).__name__:  # SSH's, whose server may bar one who keeps trying
        return errno.EACCES
    status = getattr(error, "status", None) or getattr(getattr(error, "response", None), "status_code", None)
    return _LASTING_STATUSES.get(status) if isinstance(status, int) else None


def without_secrets(text: str) -> str:
    def plain(found: re.Match[str]) -> str:
        is_name = found["protocol"] in _NAMING.split() and ":" not in found["login"]
        return found[0] if is_name else f"{found['protocol']}://"

    return _QUERY.sub("", _LOGIN.sub(plain, text))


def _cause(error: Exception) -> str:
    return without_secrets(str(getattr(error, "strerror", None) or error) or type(error).__name__)[:300].rstrip(".")


def stamp_of(info: dict[str, Any]) -> str:
    """From what fsspec says of a file: "<size>:<text>", which changes when its content does."""
    mark = next((info[name] for name in _MARKS.split() if info.get(name)), "")
    if isinstance(mark, datetime):  # one library gives a date for a file, and a number for it in a listing
        mark = mark.timestamp()
    return f"{info.get('size')}:" + str(mark).strip('"')
