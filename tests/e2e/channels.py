"""A small stand-in for conda-forge on loopback, for the real micromamba.

Its CUDA 99.1 and 99.2 have conda-forge's layout, with a script for nvcc. The proofs use the real.
"""

import functools
import hashlib
import http.server
import io
import json
import os
import platform
import sys
import tarfile
import threading

import pytest

SUBDIR = {"x86_64": "linux-64"}.get(platform.machine(), f"linux-{platform.machine()}")
TARGET = f"targets/{platform.machine()}-linux"
HEADERS = {"libcublas": "cublas_v2.h", "libcusparse": "cusparse.h", "libcusolver": "cusolverDn.h"}


def nvcc(version):
    return f"#!/bin/sh\necho 'Cuda compilation tools, release {version}, V{version}.0'\n"


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.server.login not in (None, self.headers["Authorization"]):
            self.send_error(401)
            return
        if self.path.endswith(".tar.bz2"):
            self.server.downloads.append(self.path.rpartition("/")[2])
            self.server.gate.wait()
        super().do_GET()

    def log_message(self, *_):
        pass


class Channel:
    """`downloads` lists the packages asked for, which are held back while `gate` is clear."""

    def __init__(self, folder):
        self.folder = folder / "conda-forge" / SUBDIR
        self.folder.mkdir(parents=True)
        self.records = {}
        (folder / "conda-forge/noarch").mkdir()
        (folder / "conda-forge/noarch/repodata.json").write_text('{"packages": {}}')
        for version in ("99.1", "99.2"):
            self.add_cuda(version)
        self.add("cuda-nvtx-dev", "99.2", {f"{TARGET}/include/nvtx.h": ""}, ["cuda-version 99.2"])
        self.add("cudnn", "9", {"include/cudnn.h": "", "lib/libcudnn.so": ""})
        self.add("pip", "1", {})
        python = os.path.realpath(sys.executable)
        self.add("python", "3.98.0", {"bin/python3": f'#!/bin/sh\nexec {python} "$@"\n'})
        handler = functools.partial(Handler, directory=folder)
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.server.downloads = self.downloads = []
        self.server.gate = self.gate = threading.Event()
        self.server.login = None
        self.gate.set()
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def add_cuda(self, version):
        needs = [f"cuda-version {version}"]
        self.add("cuda-version", version, {})
        files = {"bin/nvcc": nvcc(version), f"{TARGET}/lib/libcudart.so": ""}
        self.add("cuda-nvcc-impl", version, files, needs)
        for name, header in HEADERS.items():
            self.add(f"{name}-dev", version, {f"{TARGET}/include/{header}": version}, needs)

    def add(self, name, version, files, depends=()):
        index = {"name": name, "version": version, "build": "0", "build_number": 0}
        index |= {"depends": list(depends), "subdir": SUBDIR}
        info = {"info/index.json": json.dumps(index), "info/files": "\n".join(files)}
        path = self.folder / f"{name}-{version}-0.tar.bz2"
        with tarfile.open(path, "w:bz2") as archive:
            for member, text in (info | files).items():
                entry = tarfile.TarInfo(member)
                entry.size, entry.mode = len(text), 0o755
                archive.addfile(entry, io.BytesIO(text.encode()))
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        self.records[path.name] = index | {"sha256": digest, "size": path.stat().st_size}
        (self.folder / "repodata.json").write_text(json.dumps({"packages": self.records}))

    def serve(self, felloe):
        felloe.env |= {"MAMBA_CHANNEL_ALIAS": self.url, "no_proxy": "127.0.0.1"}
        felloe.env.pop("CONDA_PKGS_DIRS", None)

    def stop(self):
        self.gate.set()
        self.server.shutdown()
        self.server.server_close()


def installed(felloe):
    return sorted(path.name for path in felloe.cache.glob("toolkits/*"))


@pytest.fixture(name="channel")
def channel_fixture(felloe, tmp_path):
    channel = Channel(tmp_path / "channel")
    channel.serve(felloe)
    yield channel
    channel.stop()
