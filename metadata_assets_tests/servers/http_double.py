"""The base of the HTTP doubles: a loopback server that records requests and injects faults."""

import json
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


@dataclass
class Request:
    method: str
    path: str  # still percent-encoded
    query: dict
    headers: Message
    body: bytes

    def param(self, name, default=None):
        return self.query.get(name, [default])[0]

    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    body: object = b""  # bytes, or anything that encodes as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)


class Disconnect(Exception):  # noqa: N818
    """Raise it from a fault to close the connection without an answer."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        url = urlsplit(self.path)
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        request = Request(self.command, url.path, parse_qs(url.query), self.headers, body)
        try:
            if len(body) < length:
                raise Disconnect
            reply = self.server.double.receive(request)
        except Disconnect:
            self.close_connection = True
            return
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer  # noqa: N815

    def handle(self):
        try:
            super().handle()
        except OSError:  # tests kill clients on purpose
            self.close_connection = True

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    block_on_close = False


class HttpDouble:
    """Subclasses implement `respond`. Use it as a context manager."""

    def __init__(self, tls=None, port=0):
        self.requests = []
        self.latency_seconds = 0
        self.fault = lambda request: None  # may return a Reply, block, or raise Disconnect
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.double = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def receive(self, request):
        self.requests.append(request)
        time.sleep(self.latency_seconds)
        return self.fault(request) or self.respond(request)

    def respond(self, request):
        raise NotImplementedError

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
