"""A web server on loopback that serves a folder, notes every request, and fails when it is told to."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

SILENCE = "silence"


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def send_head(self):
        server, path = self.server, unquote(self.path)
        server.requests.append((self.command, path))
        if (fault := server.fault(self, path)) == SILENCE:
            self.rfile.read(1)  # until the client gives up
        elif fault:
            self.send_error(fault)
        else:
            return self.answer(path)
        return None

    def answer(self, path):
        file = Path(self.translate_path(self.path))
        if self.server.sends_parts and "Range" in self.headers and file.is_file():
            return self.send_part(file)
        return super().send_head()

    def send_part(self, file):
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        self.server.sent.append((file.name, len(data := file.read_bytes()[first : last + 1])))
        self.send_data(data, 206)

    def send_data(self, data, status=200):
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def list_directory(self, path):
        return super().list_directory(path) if self.server.has_index else self.send_error(403)


class WebServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, folder, handler=Handler):
        super().__init__(("127.0.0.1", 0), partial(handler, directory=folder))
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.has_index, self.sends_parts = True, True
        self.fault = lambda request, path: None
        self.requests, self.sent = [], []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request, address):
        """A client may hang up once it has seen an answer's headers."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
