"""A real S3 server on loopback: SeaweedFS, whose program is called weed."""

import json
import socket
import subprocess
import time
from pathlib import Path

KEY, SECRET = "test-key-id", "test-secret-4f9a1c"
_SERVICES = ("master", "volume", "filer", "s3")


def _free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [x.getsockname()[1] for x in sockets]
    for x in sockets:
        x.close()
    return ports


class S3Server:
    def __init__(self, program, folder):
        import s3fs

        names = [f"{service}.port{kind}" for service in _SERVICES for kind in ("", ".grpc")]
        ports = dict(zip(names, _free_ports(len(names)), strict=True))
        user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        anyone = {"name": "anonymous", "actions": ["Read:public", "List:public"]}
        (folder / "users.json").write_text(json.dumps({"identities": [user, anyone]}))
        self._folder, url = folder, f"http://127.0.0.1:{ports['s3.port']}"
        self._command = [
            *(program, "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}"),
            *(f"-s3.config={folder}/users.json", "-s3.port.iceberg=0", "-master.telemetry=false"),
            *("-master.volumeSizeLimitMB=256", "-volume.max=100", "-volume.preStopSeconds=0"),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        self.environment = {
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
        }
        self.files = s3fs.S3FileSystem(
            endpoint_url=url,
            key=KEY,
            secret=SECRET,
            use_listings_cache=False,
            skip_instance_cache=True,
        )

    def start(self):
        with open(self._folder / "log", "ab") as log:
            self._process = subprocess.Popen(self._command, cwd=self._folder, stdout=log, stderr=log)
        self._once_ready(lambda: self.files.makedirs("data", exist_ok=True))
        self.put(".ready", b"yes" * 1000)

    def _once_ready(self, call):
        """For some seconds after its start, the server may refuse a write even though it has taken others."""
        deadline = time.monotonic() + 120
        while True:
            try:
                return call()
            except Exception:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    self.stop()
                    raise RuntimeError((self._folder / "log").read_text()[-2000:]) from None
                time.sleep(0.3)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def put(self, name, content):
        self._once_ready(lambda: self.files.pipe_file(f"data/{name}", content))

    def upload(self, folder, name):
        for path in filter(Path.is_file, folder.rglob("*")):
            self.put(f"{name}/{path.relative_to(folder)}", path.read_bytes())
        return f"s3://data/{name}"
