"""Servers that are busy, slow or strict. A plain server stands in where MinIO cannot act a part."""

import datetime
import email.utils
import json
import os
import time

import pytest
from peers import CACHED, TREE, another_machine, warnings

pytestmark = pytest.mark.slow

APART = """
    steps.a = { inputs = [], run = "echo first > {{ out }}/f" }
    steps.b = { inputs = [], needs = ["a"], run = "echo second > {{ out }}/f" }
"""
IN_PARTS = "steps.a = { inputs = [], run = 'truncate -s 33M {{ out }}/f' }"


@pytest.fixture
def writer(felloe, server):
    felloe.pipeline(APART)
    felloe.env["FELLOE_REMOTE_CACHE"] = server.url
    return felloe


@pytest.fixture
def s3(writer, server, tmp_path):
    writer.env = {name: value for name, value in writer.env.items() if not name.startswith("AWS_")}
    writer.env |= {
        "FELLOE_REMOTE_CACHE": "s3://bucket",
        "AWS_ENDPOINT_URL": server.url,
        "AWS_CONFIG_FILE": str(tmp_path / "aws-config"),
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    configure(writer, "aws_access_key_id = id\naws_secret_access_key = first-secret")
    return writer


def configure(felloe, text):
    felloe.write("../aws-config", f"[default]\n{text}\n")


def refuse(request, status, code):
    return request.answer(status, f"<Error><Code>{code}</Code></Error>".encode())


def manifests(server):
    return [name for name in server.files if "/entries/" in name]


@pytest.mark.parametrize("how", ["busy", "silent", "refusing"])
def test_an_upload_that_fails_costs_only_its_own_job(writer, server, how):
    fault = {
        "busy": lambda request: request.answer(429, headers={"Retry-After": 3600}),
        "silent": lambda _: server.closing.wait(),
        "refusing": lambda request: request.answer(400),
    }[how]
    server.intercept = lambda request: request.body == b"first\n" and fault(request)
    [warning] = warnings(writer("run", env={"FELLOE_REMOTE_CACHE_TIMEOUT": "1s"}))
    assert "did not take this job" in warning
    server.intercept = lambda _: False
    assert another_machine(writer).states() == {"a": "succeeded", "b": "cached"}


def test_passing_faults_cost_nothing(s3, server):
    faults = [
        lambda request: refuse(request, 400, "RequestTimeout"),
        lambda request: refuse(request, 200, "InternalError"),
        lambda request: refuse(request, 503, "SlowDown"),
        lambda _: server.closing.wait(),
    ]

    def intercept(request):
        is_first = [seen[:2] for seen in server.seen].count(("PUT", request.path)) == 1
        return request.command == "PUT" and is_first and faults.pop()(request)

    server.intercept = intercept
    assert warnings(s3("run", env={"FELLOE_REMOTE_CACHE_TIMEOUT": "1s"})) == []
    assert faults == []
    assert another_machine(s3).states() == CACHED


def test_white_space_keeps_the_answer_to_an_upload_open(writer, server):
    def intercept(request):
        if request.body != b"first\n":
            return False
        server.files[request.path] = request.body
        request.answer(200, headers={"Content-Length": 30})
        for _ in range(30):
            request.wfile.write(b" ")
            time.sleep(0.1)
        return True

    server.intercept = intercept
    assert warnings(writer("run", env={"FELLOE_REMOTE_CACHE_TIMEOUT": "1s"})) == []
    assert len(manifests(server)) == 2


def test_a_completion_whose_answer_was_lost_counts(s3, server):
    def intercept(request):
        name, _, query = request.path.partition("?")
        if query.startswith("uploads"):
            return request.answer(200, b"<UploadId>1</UploadId>")
        if request.command != "POST":
            return bool(query) and request.answer(200)
        if name in server.files:
            return refuse(request, 404, "NoSuchUpload")
        server.files[name] = bytes(33 << 20)
        return request.answer(200, b" ")

    server.intercept = intercept
    s3.pipeline(IN_PARTS)
    assert warnings(s3("run")) == []
    assert (server.methods().count("POST"), len(manifests(server))) == (3, 1)


def test_keys_from_a_program_are_renewed_and_never_shown(s3, server, tmp_path):
    def issue(token):
        keys = {"AccessKeyId": "id", "SecretAccessKey": "secret", "SessionToken": token}
        (tmp_path / "keys").write_text(json.dumps({"Version": 1, **keys}))

    def intercept(request):
        token = request.headers["x-amz-security-token"]
        if request.body == b"second\n":
            return refuse(request, 400, token)
        if request.command == "PUT" and token == "first_hunter":
            issue("second_hunter")
            return refuse(request, 400, "ExpiredToken")
        return False

    issue("first_hunter")
    configure(s3, f"credential_process = cat {tmp_path}/keys")
    server.intercept = intercept
    done = s3("run")
    assert len(manifests(server)) == 1
    assert "400 Bad Request (***)" in done.stderr
    assert "hunter" not in done.stderr


def test_a_skewed_clock_is_corrected(s3, server):
    def intercept(request):
        now = time.time() + 7200
        request.date_time_string = lambda: email.utils.formatdate(now, usegmt=True)
        signed = datetime.datetime.strptime(request.headers["x-amz-date"], "%Y%m%dT%H%M%S%z")
        return abs(signed.timestamp() - now) > 900 and refuse(request, 403, "RequestTimeTooSkewed")

    server.intercept = intercept
    assert warnings(s3("run")) == []
    assert another_machine(s3).states() == CACHED


@pytest.mark.parametrize(("written", "again"), [("01 May 2030 23", 1), ("02 May 2030 00", 0)])
def test_a_new_manifest_does_not_outlive_its_parcels(writer, server, written, again):
    def intercept(request):
        request.date_time_string = lambda: "Thu, 02 May 2030 01:00:00 GMT"
        return (
            request.command == "HEAD"
            and request.path in server.files
            and request.answer(
                200, server.files[request.path], {"Last-Modified": f"{written}:30:00 GMT"}
            )
        )

    server.intercept = intercept
    writer.pipeline(APART.replace("second", "first"))
    writer("run")
    uploads = [path for method, path, _ in server.seen if method == "PUT" and "/blobs/" in path]
    assert uploads == [uploads[0]] * (1 + again)


def test_force_mends_what_is_damaged_and_has_the_right_size(writer, server):
    writer.pipeline(TREE)
    writer("run")
    server.files = {
        name: bytes(len(data)) if "/blobs/" in name else data for name, data in server.files.items()
    }
    writer("run", "--force")
    assert another_machine(writer).states("--remote-cache-mode", "read-only") == CACHED


def test_uploads_that_met_a_busy_spell_are_made_up_for(writer, server):
    writer.pipeline(APART + "    steps.c = { needs = ['b'], run = 'touch calm' }")
    server.intercept = lambda request: (
        request.command == "PUT"
        and not (writer.folder / "calm").exists()
        and request.answer(429, headers={"Retry-After": 3600})
    )
    assert len(warnings(writer("run"))) == 1
    assert another_machine(writer).states("b") == {"a": "cached", "b": "cached"}
