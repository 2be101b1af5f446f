"""HTTP and HTTPS servers and a proxy on loopback."""

import contextlib
import hashlib
import http.server
import os
import re
import socket
import ssl
import subprocess
import threading

import pytest

from harness import wait_for

# Nothing in a test may go through the machine's own proxy.
DIRECT = {
    spelled: ""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
    for spelled in (name, name.upper())
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers))
        if not self.server.intercept(self):
            self.serve_files()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def serve_files(self, cut_after=None):
        path = self.path.partition("?")[0]
        if self.command == "PUT":
            self.server.files[path] = self.body
            return self.answer(201)
        if path not in self.server.files:
            return self.answer(404, b"<html>not found</html>")
        data = self.server.files[path]
        tag = f'"{hashlib.sha1(data[:4096]).hexdigest()}"'
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not (wanted and self.server.has_ranges and self.headers.get("If-Range", tag) == tag):
            return self.answer(200, data, {"ETag": tag}, cut_after)
        first, last = int(wanted[1]), min(int(wanted[2] or len(data)), len(data) - 1)
        if first > last:
            return self.answer(416)
        headers = {"ETag": tag, "Content-Range": f"bytes {first}-{last}/{len(data)}"}
        return self.answer(206, data[first : last + 1], headers, cut_after)

    def answer(self, status, data=b"", headers=None, cut_after=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.server.bytes_sent += len(data[:cut_after])
            self.wfile.write(data[:cut_after])
        self.close_connection |= cut_after is not None
        return True

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    """Serves `files` and takes PUTs. `intercept` sees each request first, and may answer it."""

    request_queue_size = 64

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = {}
        self.seen = []
        self.bytes_sent = 0
        self.has_ranges = True
        self.intercept = lambda _request: False
        self.closing = threading.Event()
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if certificate else 'http'}://{self.host}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def methods(self):
        return [method for method, _, _ in self.seen]

    def header(self, name):
        return [headers[name] for _, _, headers in self.seen]

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


@pytest.fixture(name="server")
def server_fixture(felloe):
    felloe.env |= DIRECT
    with Server() as server:
        yield server


def make_certificate(folder):
    """One file with a key and its self-signed certificate for 127.0.0.1."""
    path = folder / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout -"
    names = ["-subj", "/CN=felloe test", "-addext", "subjectAltName=IP:127.0.0.1"]
    path.write_bytes(subprocess.check_output(command.split() + names, stderr=subprocess.DEVNULL))
    return path


@contextlib.contextmanager
def proxy(folder):
    """tinyproxy, with a login. Yields its URL and its log."""
    port = free_port()
    config, log = folder / "tinyproxy.conf", folder / "tinyproxy.log"
    config.write_text(
        f"Listen 127.0.0.1\nPort {port}\nBasicAuth guest proxyword\n"
        f'LogFile "{log}"\nLogLevel Connect\n'
    )
    with subprocess.Popen(["tinyproxy", "-d", "-c", config]) as process:
        try:
            wait_for(lambda: is_listening(port))
            yield f"http://guest:proxyword@127.0.0.1:{port}", log
        finally:
            process.kill()


def serve_git(root):
    """An `intercept` that hands each request to git's own HTTP server program."""

    def intercept(request):
        path, _, query = request.path.partition("?")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "REQUEST_METHOD": request.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
        }
        done = subprocess.run(
            ["git", "http-backend"], input=request.body, env=variables, capture_output=True
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return request.answer(int(headers.pop("Status", "200")[:3]), body, headers)

    return intercept
