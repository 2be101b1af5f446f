"""Small wheels, and indexes as installers see them."""

import hashlib
import html.parser
import http.client
import os
import sys
import urllib.parse
import urllib.request

from wheelkit import record_row, run, write_zip

from harness import REPO
from web import DIRECT

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wheel(folder, version="1.0", name="demo", metadata="", files=None, tag="py3-none-any"):
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"version = {version!r}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    } | (files or {})
    files = {key: data.encode() if isinstance(data, str) else data for key, data in files.items()}
    rows = [*(record_row(*file) for file in files.items()), [f"{info}/RECORD", "", ""]]
    files[f"{info}/RECORD"] = "".join(",".join(map(str, row)) + "\n" for row in rows).encode()
    folder.mkdir(parents=True, exist_ok=True)
    return write_zip(folder / f"{name}-{version}-{tag}.whl", files)


class Anchors(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.found = []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        if tag == "a":
            self.found.append(dict(attrs))


def fetch(url):
    if url.startswith("file:") and url.endswith("/"):
        url += "index.html"
    with OPENER.open(url) as answer:
        return answer.read()


def offered(url):
    """The anchors of a project's page by their wheels' names. Each has to lead to its bytes."""
    found = {}
    for anchor in Anchors(fetch(url).decode()).found:
        target, digest = urllib.parse.urldefrag(urllib.parse.urljoin(url, anchor["href"]))
        for suffix, stated in {"": digest, ".metadata": anchor["data-core-metadata"]}.items():
            assert stated == f"sha256={hashlib.sha256(fetch(target + suffix)).hexdigest()}"
        found[urllib.parse.unquote(target.rpartition("/")[2])] = anchor
    return found


def versions(url):
    return sorted(name.split("-")[1] for name in offered(url))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def installer(name, *arguments, **options):
    """pip or uv, with no index but the one in `arguments`."""
    env = {key: value for key, value in os.environ.items() if not key.startswith(("PIP_", "UV_"))}
    env |= DIRECT | {"PIP_CONFIG_FILE": os.devnull, "UV_PYTHON": sys.executable}
    programs = {
        "pip": [sys.executable, "-m", "pip", "--no-cache-dir", "--disable-pip-version-check"],
        "uv": [REPO / "build/uv", "--no-config", "--no-cache", "pip"],
    }
    return run(*programs[name], *arguments, env=env, **options)


def install(name, target, *arguments):
    """Returns the version of demo that it has installed."""
    installer(name, "install", "--target", target, *arguments)
    return (target / "demo.py").read_text().split("'")[1]


def public(felloe, bucket):
    """Lets felloe write to the bucket and anyone read it. Returns the index and its address."""
    felloe.env |= bucket.env
    bucket.open_to_all("s3:GetObject")
    return f"s3://{bucket.name}/my wheels", f"{bucket.minio.url}/{bucket.name}/my%20wheels/"


def relay(request, url, path=None, headers=None):
    """Answers a request to a `Server` as the server at `url` does."""
    connection = http.client.HTTPConnection(url.removeprefix("http://"))
    sent = dict(request.headers) if headers is None else headers
    connection.request(request.command, path or request.path, request.body, sent)
    answer = connection.getresponse()
    kept = {key: answer.headers[key] for key in ("ETag", "Content-Type", "Content-Length")}
    data = answer.read()
    connection.close()
    return request.answer(answer.status, data, {key: text for key, text in kept.items() if text})
