"""S3, against MinIO."""

import http.client
import re
import signal

import pytest
from peers import BUILT, CACHED, TREE, another_machine, files_holding, outputs, warnings

from harness import log, wait_for
from s3 import KEY

LARGE = "[steps.a]\ninputs = []\nrun = 'cd {{ out }}; seq 9999 >f; truncate -s 66M f; seq 9 >>f'"


@pytest.fixture
def signed(felloe, bucket):
    felloe.pipeline(TREE)
    felloe.env |= bucket.env | {"FELLOE_REMOTE_CACHE": bucket.url}
    return felloe


def relay(request, minio):
    connection = http.client.HTTPConnection(minio.url.removeprefix("http://"))
    connection.request(request.command, request.path, request.body, request.headers)
    response = connection.getresponse()
    return request.answer(response.status, response.read(), dict(response.headers))


def test_a_large_file_goes_up_in_parts(signed, bucket):
    signed.pipeline(LARGE.replace(">>f", ">>f; cp f twin"))
    assert warnings(signed("run")) == []
    assert re.search(r"<ETag>[^<]*-5(&#34;|&quot;)</ETag>", bucket.listing())
    other = another_machine(signed)
    assert other.state() == "cached"
    assert outputs(other) == outputs(signed)


@pytest.mark.parametrize("how", ["fails", "is interrupted"])
def test_an_upload_that_does_not_end_leaves_no_parts(signed, bucket, server, how):
    def intercept(request):
        if "partNumber" not in request.path:
            return relay(request, bucket.minio)
        return request.answer(400) if how == "fails" else server.closing.wait()

    server.intercept = intercept
    signed.pipeline(LARGE)
    signed.env["AWS_ENDPOINT_URL_S3"] = server.url
    process = signed.start("run")
    wait_for(lambda: any("partNumber" in path for _, path, _ in server.seen))
    if how != "fails":
        process.send_signal(signal.SIGINT)
    assert process.wait() == (0 if how == "fails" else 130)
    assert "DELETE" in server.methods()
    assert "<Upload>" not in bucket.minio.request("GET", f"{bucket.name}?uploads=")
    assert "entries" not in bucket.listing()


def test_anonymous_reads(signed, bucket):
    signed("run")
    signed.env |= {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    done = another_machine(signed)("run")
    assert len(warnings(done)) == 1
    assert "found no AWS keys" in done.stderr
    bucket.open_to_all("s3:GetObject", "s3:ListBucket")
    other = another_machine(signed)
    assert other.states() == CACHED
    assert warnings(other("run")) == []


def test_profile_files_as_people_save_them(signed, bucket):
    signed("run")
    config = f"""\
        [default]
        region = nowhere
        [profile  ci]
        # A comment.
        region=us-east-1
        services = own
        s3 =
          region = nowhere
        [services own]
        s3 =
          endpoint_url = {bucket.minio.url}/
    """
    secret = bucket.minio.secret
    keys = f"\ufeff[ci]\r\nAWS_ACCESS_KEY_ID = {KEY}\r\naws_secret_access_key={secret} \r\n"
    signed.write("../home/.aws/config", config)
    signed.write("../home/.aws/credentials", "").write_bytes(keys.encode())
    signed.env |= {name: "" for name in bucket.env if name.startswith("AWS_")}
    signed.env |= {"HOME": str(signed.folder.parent / "home"), "AWS_PROFILE": "ci"}
    assert another_machine(signed).states() == CACHED


def test_a_temporary_session(signed, bucket):
    form = "Action=AssumeRole&Version=2011-06-15"
    answer = bucket.minio.request("POST", "", form, service="sts")
    fields = {
        "ACCESS_KEY_ID": "AccessKeyId",
        "SECRET_ACCESS_KEY": "SecretAccessKey",
        "SESSION_TOKEN": "SessionToken",
    }
    signed.env |= {
        f"AWS_{name}": re.search(f"<{tag}>(.*?)<", answer)[1] for name, tag in fields.items()
    }
    signed("run")
    assert another_machine(signed).states() == CACHED


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, "SignatureDoesNotMatch"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "only one of"),
        ({"AWS_PROFILE": "absent"}, "the AWS profile 'absent'"),
        ({"AWS_REGION": "eu-west-1"}, "400"),
        ({"AWS_ENDPOINT_URL": "127.0.0.1"}, "must start with https://"),
        ({"FELLOE_REMOTE_CACHE": "s3://absent-bucket"}, "NoSuchBucket"),
    ],
)
def test_wrong_settings_mean_one_warning_and_a_build(signed, env, words):
    [warning] = warnings(signed("run", env=env))
    assert words in warning
    assert another_machine(signed).states() == BUILT


def test_no_metadata_service_is_asked(signed, server):
    services = ["AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_CONTAINER_CREDENTIALS_FULL_URI"]
    env = dict.fromkeys([*services, "http_proxy", "https_proxy"], server.url)
    signed(
        "run",
        env=env | {"no_proxy": "127.0.0.1", "AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""},
    )
    assert server.seen == []


def test_the_secret_key_is_kept_nowhere(signed, bucket):
    signed.pipeline(TREE + "[steps.tell]\nrun = 'env'")
    assert "AWS_SECRET_ACCESS_KEY=***" in log(signed.run()["tell"])
    assert files_holding(bucket.minio.secret, signed.folder, signed.cache) == []
