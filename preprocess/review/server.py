"""Serving the page and its requests on loopback, until Ctrl-C."""

import logging
import mimetypes
import secrets
import socket
import sys
from pathlib import Path
from typing import Any, NoReturn

import orjson
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

from preprocess.errors import PreprocessError
from preprocess.review.api import Api
from preprocess.review.guard import guard

_HOST, _USUAL_PORT = "127.0.0.1", 8765
_READS = "state", "clips", "clip", "speakers", "history"
_POSTS = "lines", "edit", "split", "rename", "undo", "apply"


def review(root: Path) -> NoReturn:
    secret = secrets.token_urlsafe(18)
    api = Api(root)
    app = app_of(api, secret)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # it would print every request
    # Decoding a clip takes twice as long beside a busy thread, such as the checks', at the usual interval.
    sys.setswitchinterval(0.0002)
    with _listener() as listener:
        port = listener.getsockname()[1]
        server = make_server(_HOST, port, app, threaded=True, fd=listener.fileno())
        print(f"Open http://{_HOST}:{port}/{secret}/")
        print(f"From another machine, first run there: ssh -N -L {port}:{_HOST}:{port} {socket.gethostname()}")
        print(f"Each edit is saved at once in {api.catalogue.preview.files[-1]}. Ctrl-C ends the page.")
        print(f"To apply the corrections, use the page's button, or run: {api.applying.command}", flush=True)
        server.serve_forever()
    raise KeyboardInterrupt  # Werkzeug has swallowed it


def _listener() -> socket.socket:
    """The usual port lets a tunnel outlast the server."""
    try:
        return socket.create_server((_HOST, _USUAL_PORT))
    except OSError:
        return socket.create_server((_HOST, 0))


def app_of(api: Api, secret: str) -> Flask:
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which browsers do not run
    app = Flask(__name__, static_folder="page", static_url_path=f"/{secret}")
    guard(app, secret)

    @app.get(f"/{secret}/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get(f"/{secret}/api/sound")
    def sound() -> Response:
        return _json(api.sound(request.args["id"], request.args.get("part", 0, int)))

    @app.route(f"/{secret}/api/<name>", methods=["GET", "POST"])
    def ask(name: str) -> Response:
        is_post = request.method == "POST"
        if name not in (_POSTS if is_post else _READS):
            abort(404)
        arguments = request.get_json() if is_post else request.args.to_dict()
        with api.lock:
            api.refresh()
            return _json(getattr(api, name)(**arguments))

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return _json({"message": error.description}, error.code or 500)

    @app.errorhandler(PreprocessError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> Response:
        return _json({"message": str(error)}, 422)

    return app


def _json(value: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(value), status, mimetype="application/json")
