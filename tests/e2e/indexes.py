"""Package indexes on loopback, with tiny wheels."""

import base64
import hashlib
import io
import urllib.parse
import zipfile


def tiny_wheel(name, version, requires=(), files=None, python="py3"):
    """The file's name and its bytes."""
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    members = {
        **(files or {f"{name.replace('-', '_')}.py": f"__version__ = {version!r}\n"}),
        f"{stem}.dist-info/METADATA": metadata + "".join(f"Requires-Dist: {r}\n" for r in requires),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"
        f"Tag: {python}-none-any\n",
        f"{stem}.dist-info/RECORD": "",
    }
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as wheel:
        for member, text in members.items():
            wheel.writestr(zipfile.ZipInfo(member), text)
    return f"{stem}-{python}-none-any.whl", data.getvalue()


class Indexes:
    """Any number of simple indexes on one `web.Server`. A folder in `logins` wants that login."""

    def __init__(self, server):
        self.server = server
        self.url = server.url
        self.logins = {}
        self.gives_hashes = True
        server.intercept = self.intercept

    def add(self, folder, name, version, *args, **options):
        file, data = tiny_wheel(name, version, *args, **options)
        self.server.files[f"/{folder}/{name}/{urllib.parse.quote(file)}"] = data
        return f"{self.url}/{folder}/{name}/{urllib.parse.quote(file)}"

    def fragment(self, data):
        return f"#sha256={hashlib.sha256(data).hexdigest()}" if self.gives_hashes else ""

    def intercept(self, request):
        for folder, login in self.logins.items():
            expected = "Basic " + base64.b64encode(login.encode()).decode()
            if (
                request.path.startswith(f"/{folder}/")
                and request.headers["Authorization"] != expected
            ):
                return request.answer(401)
        links = [
            f'<a href="{path}{self.fragment(data)}">x</a>'
            for path, data in self.server.files.items()
            if path.rpartition("/")[0] + "/" == request.path
        ]
        return links and request.answer(200, "".join(links).encode(), {"Content-Type": "text/html"})


def use(felloe, server):
    """Makes /simple the only index of the runner, with a uv cache that has heard of no other."""
    indexes = Indexes(server)
    felloe.env |= {
        "PIP_INDEX_URL": f"{server.url}/simple",
        "PIP_FIND_LINKS": "",
        "PIP_RETRIES": "0",
        "FELLOE_TORCH_INDEX": f"{server.url}/whl",
        "UV_CACHE_DIR": str(felloe.cache / "uv"),
    }
    return indexes
