"""A stand-in for the Hugging Face hub, for ``WebServer``."""

import base64
import hashlib
import json
import re
from pathlib import Path

from tests.web_server import Handler


class Hub(Handler):
    """The routes by which the hub's library reads and writes the dataset ann/set, whose files are all small."""

    def answer(self, path):
        top, (route, _, query) = Path(self.directory), path.partition("?")
        if name := re.fullmatch(r"/datasets/ann/set/resolve/main/(.+)", route):
            return (
                self.send_part(top / name[1])
                if "Range" in self.headers
                else self.send_data((top / name[1]).read_bytes())
            )
        if route == "/api/datasets/ann/set":
            return self.send_data(b'{"id": "ann/set"}')
        folder = top / route.removeprefix("/api/datasets/ann/set/tree/main").lstrip("/")
        found = folder.rglob("*") if "recursive=true" in query.lower() else folder.iterdir()
        return self.send_data(json.dumps([self.entry(x, top) for x in found]).encode())

    def entry(self, path, top):
        content = path.read_bytes() if path.is_file() else b""
        kind, oid = "file" if path.is_file() else "directory", hashlib.sha1(content).hexdigest()
        return {"type": kind, "path": str(path.relative_to(top)), "size": len(content), "oid": oid}

    def do_POST(self):
        self.server.requests.append((self.command, self.path))
        body, answer = self.rfile.read(int(self.headers["Content-Length"])), {}
        if "/preupload/" in self.path:
            files = json.loads(body)["files"]
            answer = {"files": [{"path": x["path"], "uploadMode": "regular", "shouldIgnore": False} for x in files]}
        elif "/commit/" in self.path:
            self.commit(map(json.loads, body.splitlines()))
            answer = {"commitUrl": f"{self.server.url}/datasets/ann/set/commit/1", "commitOid": "1"}
        self.send_data(json.dumps(answer).encode())

    def commit(self, lines):
        for line in (x for x in lines if x["key"] != "header"):
            path = Path(self.directory, line["value"]["path"])
            if line["key"] == "deletedFile":
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(base64.b64decode(line["value"]["content"]))
