"""A private MinIO on loopback. Import `minio_fixture` and `bucket_fixture` to use `bucket`."""

import contextlib
import hashlib
import json
import os
import secrets
import shutil
import subprocess

import pytest

from harness import REPO, wait_for
from web import DIRECT, free_port

KEY = "testkey"


class Minio:
    def __init__(self, port, secret):
        self.url = f"http://127.0.0.1:{port}"
        self.secret = secret

    def curl_command(self, path, body="", service="s3"):
        """curl signs correctly only what is in canonical form already."""
        return [
            *("curl", "--silent", "--fail", "--noproxy", "*"),
            *("--aws-sigv4", f"aws:amz:us-east-1:{service}", "--user", f"{KEY}:{self.secret}"),
            *("--header", f"x-amz-content-sha256: {hashlib.sha256(body.encode()).hexdigest()}"),
            *(["--data-binary", body] if body else []),
            f"{self.url}/{path}",
        ]

    def request(self, method, path, body="", service="s3"):
        """The answer's text, or None if it is not a success."""
        command = [*self.curl_command(path, body, service), "--request", method]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.stdout if done.returncode == 0 else None

    def make_bucket(self):
        name = f"bucket-{secrets.token_hex(4)}"
        wait_for(lambda: self.request("PUT", name) is not None)
        return Bucket(self, name)


class Bucket:
    def __init__(self, minio, name):
        self.minio = minio
        self.name = name
        self.url = f"s3://{name}/cache"
        self.anonymous_env = {
            **DIRECT,
            **{name: "" for name in os.environ if name.startswith("AWS_")},
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_ENDPOINT_URL": minio.url,
            # Should felloe overlook the endpoint, its request to AWS ends at a closed port.
            "https_proxy": f"http://127.0.0.1:{free_port()}",
        }
        self.env = self.anonymous_env | {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": minio.secret,
        }

    def listing(self):
        return self.minio.request("GET", f"{self.name}?list-type=2")

    def open_to_all(self, *actions):
        statement = {
            "Effect": "Allow",
            "Principal": {"AWS": ["*"]},
            "Action": actions,
            "Resource": [f"arn:aws:s3:::{self.name}", f"arn:aws:s3:::{self.name}/*"],
        }
        policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        assert self.minio.request("PUT", f"{self.name}?policy=", policy) is not None


@contextlib.contextmanager
def running_minio(folder):
    port, secret = free_port(), secrets.token_hex(16)
    program = shutil.which("minio") or REPO / "build/conda/bin/minio"
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": secret,
        "MINIO_SITE_REGION": "us-east-1",
        "MINIO_BROWSER": "off",
        # It would otherwise ask its makers' site for updates.
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    command = [program, "server", "--quiet", "--address", f"127.0.0.1:{port}", folder / "data"]
    with (
        open(folder / "minio.log", "w") as log,
        subprocess.Popen(command, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            yield Minio(port, secret)
        finally:
            process.kill()


@pytest.fixture(name="minio", scope="session")
def minio_fixture(tmp_path_factory):
    with running_minio(tmp_path_factory.mktemp("minio")) as minio:
        yield minio


@pytest.fixture(name="bucket")
def bucket_fixture(minio):
    return minio.make_bucket()
