"""Files on a web server. A failed request raises its own error, where fsspec would report a missing file."""

import html
import re
from typing import IO, Any
from urllib.parse import unquote, urldefrag, urljoin

import aiohttp
from fsspec.implementations.http import HTTPFileSystem

SILENT_SECONDS = 30.0  # after which a request has failed, however long its whole answer may take
_LINK = re.compile(r"""<a\s(?:[^>]*?\s)?href=(?:"([^"]*)"|'([^']*)'|([^\s>]+))""", re.IGNORECASE)
_PAGE = "text/html"


async def _new_client(**options: Any) -> aiohttp.ClientSession:
    """``trust_env`` takes passwords from ~/.netrc, and a proxy from the environment."""
    timeout = aiohttp.ClientTimeout(sock_connect=SILENT_SECONDS, sock_read=SILENT_SECONDS)
    defaults: dict[str, Any] = {"timeout": timeout, "trust_env": True}
    return aiohttp.ClientSession(**defaults | options)


class WebFiles(HTTPFileSystem):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"get_client": _new_client} | options)

    def encode_url(self, url: str) -> Any:
        """No address has a query or a fragment, so these signs are part of a file's name."""
        return super().encode_url(url.replace("?", "%3F").replace("#", "%23"))

    async def _request(self, method: str, url: str, headers: dict[str, str] | None = None) -> Any:
        """Sizes and ranges hold only for an answer that is not compressed."""
        headers = self.kwargs.get("headers", {}) | {"Accept-Encoding": "identity"} | (headers or {})
        session = await self.set_session()
        options = self.kwargs | {"headers": headers, "raise_for_status": True}
        return await session.request(method, self.encode_url(url), **options)

    async def _info(self, url: str) -> dict[str, Any]:
        """A page counts as a folder."""
        try:
            answer = await self._request("HEAD", url)
        except aiohttp.ClientResponseError as error:
            if error.status not in (403, 405, 501):  # with which some servers refuse only that method
                raise
            answer = await self._request("GET", url)
        async with answer:
            if answer.content_type == _PAGE:
                return {"name": url, "type": "directory", "size": 0}
            size = answer.content_length
        if size is None and not answer.content_type.startswith(("audio/", "video/")):  # a broadcast never ends
            async with await self._request("GET", url) as whole:
                size = sum([len(piece) async for piece in whole.content.iter_any()])
        mark = answer.headers.get("ETag") or answer.headers.get("Last-Modified")
        return {"name": url, "type": "file", "size": size, "etag": mark}

    async def _ls(self, url: str, detail: bool = True) -> list[dict[str, Any]]:
        """What the folder's index page links to below that folder. A page tells no sizes."""
        folder = url.rstrip("/") + "/"
        async with await self._request("GET", folder) as answer:
            if answer.content_type != _PAGE:
                raise FileNotFoundError("It has no index page")
            names = _linked_names(await answer.text(errors="replace"), str(answer.url))
        return [{"name": folder + name, "type": "directory" if name.endswith("/") else "file"} for name in names]

    async def _get_file(self, url: str, file: IO[bytes]) -> None:
        async with await self._request("GET", url) as answer:
            async for piece in answer.content.iter_any():
                file.write(piece)

    async def _cat_file(self, url: str, start: int, end: int) -> bytes | None:
        """None if the server would send the whole file in place of that part."""
        async with await self._request("GET", url, {"Range": f"bytes={start}-{end - 1}"}) as answer:
            is_part = answer.status == 206 or (start == 0 and answer.content_length == end)
            return bytes(await answer.read()) if is_part else None


def _linked_names(page: str, url: str) -> set[str]:
    folder = _readable(urljoin(url, "."))
    links = (urldefrag(urljoin(url, html.unescape("".join(found)))).url for found in _LINK.findall(page))
    addresses = (_readable(link) for link in links if "?" not in link)  # a query sorts the page in another way
    return {address.removeprefix(folder) for address in addresses if address.startswith(folder) and address != folder}


def _readable(url: str) -> str:
    """Without its escapes, but for those whose signs would then be taken for an escape or a query."""
    return re.sub(r"%(?=[0-9A-Fa-f]{2})", "%25", unquote(url)).replace("?", "%3F")
