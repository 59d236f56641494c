"""Addresses such as s3://bucket/folder: which may be opened, and calling their file systems through an outage."""

import errno
import logging
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

from preprocess.errors import SettingsError
from preprocess.extras import require_extra

log = logging.getLogger(__name__)
T = TypeVar("T")
_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_SECRET = re.compile(r"(?<=://)[^/\s]*@|(?<=\S)\?[^\s\"']+")  # a name and password, or a signed query
PAUSES = (0.5, 1, 2, 4, 8, 16, 30)  # seconds before each further try
_MARKS = "ETag etag md5Hash sha blob_id mtime LastModified last_modified updated created"  # the surest first
_LASTING: dict[type[OSError], int] = {
    FileNotFoundError: errno.ENOENT,
    PermissionError: errno.EACCES,
    IsADirectoryError: errno.EISDIR,
    NotADirectoryError: errno.ENOTDIR,
}
NOT_ALLOWED = "is an address that the settings do not name, and so is not opened. Give its folder as corpus.root."
_down: set[str] = set()  # the servers that have let all tries fail, and have not answered since
_allowed: set[str] = set()  # in this process; "" stands for all


def is_address(path: str) -> bool:
    return "://" in path and bool(_ADDRESS.match(path))


def local_path(place: str) -> str | None:
    """None for an address that is not on a disk."""
    path = place.removeprefix("file://").removeprefix("local://")
    return None if is_address(path) else path


def require_plain(setting: str, path: str | None) -> None:
    """Settings are recorded and printed, so they must hold no secret."""
    if path and is_address(path) and _SECRET.search(path):
        raise SettingsError(
            f"{setting} holds a password or a query, which would be written into the output. Give the plain address, "
            "and the credentials where its library looks for them, as in ~/.aws/credentials or AWS_ACCESS_KEY_ID."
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


def info_of(address: str) -> dict[str, Any]:
    system, path = file_system(address)
    system.invalidate_cache()
    return dict(retried(address, lambda: system.info(path)))


def stamps_below(address: str) -> dict[str, str]:
    """Each file's stamp, by its path from there. The library follows the listing from page to page."""
    system, path = file_system(address)
    found = retried(address, lambda: system.find(path, detail=True))
    system.invalidate_cache()  # it would keep all that it has listed
    prefix = path.rstrip("/") + "/"
    files = ((name, info) for name, info in found.items() if name.startswith(prefix) and not name.endswith("/"))
    return {name.removeprefix(prefix): stamp_of(info) for name, info in files if info.get("size") is not None}


def download(address: str, target: str) -> None:
    system, path = file_system(address)
    retried(address, lambda: system.get_file(path, target))


def retried(address: str, call: Callable[[], T]) -> T:
    """Raises ``OSError``. Each library has errors of its own, so all are taken to pass but those known to last.

    Once all tries have failed, later calls get one each, so that a long outage is not waited out for every clip.
    """
    server = "/".join(address.split("/")[:3])
    for pause in (None,) if server in _down else (*PAUSES, None):
        try:
            result = call()
        except tuple(_LASTING) as error:
            number = next(number for kind, number in _LASTING.items() if isinstance(error, kind))
            raise OSError(number, _cause(error), address) from None  # by its number it is of the same kind
        except Exception as error:
            if "Credential" in type(error).__name__:
                cause = f"{_cause(error)}. Set them where its library looks, as in AWS_ACCESS_KEY_ID"
                raise PermissionError(errno.EACCES, cause, address) from None
            if pause is None:
                _down.add(server)
                raise OSError(errno.EIO, f"its server does not answer ({_cause(error)})", address) from None
            log.info("%s is out of reach, and is tried again.", address, extra={"once": "out of reach"})
            time.sleep(pause)
        else:
            _down.discard(server)
            return result
    raise AssertionError("the last try returns or raises")


def without_secrets(text: str) -> str:
    return _SECRET.sub("", text)


def _cause(error: Exception) -> str:
    return without_secrets(str(getattr(error, "strerror", None) or error) or type(error).__name__)[:300].rstrip(".")


def stamp_of(info: dict[str, Any]) -> str:
    """From what fsspec says of a file: "<size>:<text>", which changes when its content does."""
    mark = next((info[name] for name in _MARKS.split() if info.get(name)), "")
    return f"{info.get('size')}:" + str(mark).strip('"')
