"""Who may talk to the server, and what its page may do.

Other users of the machine can reach a loopback port, and so can any site that is open in the browser.
"""

import re
import secrets

from flask import Flask, Response, abort, request

# Any other name is a site's own that it has pointed at this machine. A tunnel may end at any port.
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def guard(app: Flask, secret: str) -> None:
    """Every address must begin with the secret."""

    @app.before_request
    def refuse_strangers() -> None:
        host = request.headers.get("Host", "")
        if not _LOOPBACK.fullmatch(host):
            abort(403, "This page answers only as localhost. From another machine, use an SSH tunnel.")
        if not secrets.compare_digest(request.path.split("/")[1].encode(), secret.encode()):
            abort(403, "Open the whole address that action=review printed. It is new at each start.")
        origin = request.headers.get("Origin")
        is_plain_visit = origin is None and request.method in ("GET", "HEAD")
        if not is_plain_visit and origin != f"http://{host}":
            abort(403, "Only the review page itself may ask this.")

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response
