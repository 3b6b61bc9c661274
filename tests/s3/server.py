"""A real S3 server on loopback, and a proxy that can cut a client off from it."""

import http.client
import json
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ..spark.servers import ROOT, free_port, is_listening, running, wait_for

INSTALLED = ROOT / ".venv/s3"
BUCKET, SECRET = "lake", "not-a-secret"
GRANTS = {
    "owner": ["Admin", "Read", "Write", "List"],
    "analyst": [
        f"{action}:{BUCKET}/{prefix}"
        for prefix, actions in {
            "raw/fixes/2026*": ["Read", "List"],
            "raw/delta*": ["Read", "List"],
            "teams/geo/*": ["Read", "List", "Write"],
        }.items()
        for action in actions
    ],
}


@contextmanager
def s3_server(home):
    identities = [
        {"name": name, "credentials": [{"accessKey": name, "secretKey": SECRET}], "actions": grant}
        for name, grant in GRANTS.items()
    ]
    (home / "identities.json").write_text(json.dumps({"identities": identities}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    options = {
        **ports,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "dir": home,
        "s3": "true",
        "s3.config": home / "identities.json",
        "s3.port.iceberg": 0,
        "s3.localSocket": "s3.sock",
        "filer.localSocket": "filer.sock",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 32,
        "s3.idleTimeout": 600,
    }
    command = [INSTALLED / "programs/bin/weed", "server"]
    with running([*command, *(f"-{k}={v}" for k, v in options.items())], home / "log"):
        wait_for(lambda: is_listening(ports["s3.port"]))
        yield ports["s3.port"]


class Proxy(ThreadingHTTPServer):
    """To the store, a client that is cut off is the same as one that was killed.

    Unlike a signal, this can strike between any two requests, also inside Hadoop's `rename`.
    """

    def __init__(self, store_port):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.store_port, self.lock, self.denied = store_port, threading.Lock(), []
        self.is_last_write, self.is_cut_off = None, False

    @contextmanager
    def cutting_off(self, is_last_write):
        """Refuse every request after the first write of whose path that is true."""
        self.is_last_write, self.is_cut_off = is_last_write, False
        try:
            yield
        finally:
            self.is_last_write, self.is_cut_off = None, False


class _Forward(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def handle(self):
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.store_port)) as self.store:
            super().handle()

    def forward(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with proxy.lock:
            if proxy.is_cut_off:
                # The client does not retry a bad request.
                status, headers, answer = 400, [("Content-Length", "0")], b""
            else:
                status, headers, answer = self.ask_store(body)
                if proxy.is_last_write and self.command not in ("GET", "HEAD"):
                    proxy.is_cut_off = proxy.is_last_write(self.path)
            if status == 403:
                proxy.denied.append(self.path)
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(answer)

    def ask_store(self, body):
        self.store.request(self.command, self.path, body, dict(self.headers))
        reply = self.store.getresponse()
        answer, headers = reply.read(), dict(reply.getheaders())
        headers.pop("Transfer-Encoding", None)
        headers.setdefault("Content-Length", str(len(answer)))
        return reply.status, headers.items(), answer

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward
