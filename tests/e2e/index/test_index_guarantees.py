"""Many publishers, and killed ones. tests/unit/index goes through the interleavings one by one."""

import itertools
import os
import random
import shutil

import pytest
from publishing import fetch, offered, public, relay, versions, wheel
from wheelkit import library

# Kills the process just before its Nth change to the file system.
KILLER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
int raise(int);
static _Atomic int calls;
static void step(void) { if (calls++ == atoi(getenv("MOMENT"))) raise(9); }
#define WRAP(name) int name(void *a, void *b) { \\
  step(); return ((int (*)(void *, void *))dlsym(RTLD_NEXT, #name))(a, b); }
WRAP(rename) WRAP(unlink) WRAP(rmdir) WRAP(fdatasync)
"""


@pytest.fixture(
    params=[
        pytest.param("folder", marks=pytest.mark.slow),
        pytest.param("s3", marks=pytest.mark.service),
    ]
)
def place(request, felloe):
    """An index, and its address."""
    if request.param == "s3":
        return public(felloe, request.getfixturevalue("bucket"))
    return "index", f"{felloe.folder.as_uri()}/index/"


def at_once(felloe, commands):
    processes = [felloe.start("index", *command) for command in commands]
    return [(process.communicate()[1], process.returncode) for process in processes]


def assert_settled(felloe, index):
    assert felloe.json("index", "verify", index)["warnings"] == []


def test_twelve_publishers_make_an_index_at_once(felloe, place, tmp_path):
    index, url = place
    commands = [
        ["add", index, wheel(tmp_path, f"{n}+cu128"), wheel(tmp_path, "1+cu128", f"own{n}")]
        for n in range(12)
    ]
    results = at_once(felloe, commands)
    assert [status for _, status in results] == [0] * 12, results
    assert len(offered(f"{url}stable/cu128/demo/")) == 12
    for page in (fetch(url), fetch(f"{url}stable/cu128/")):
        assert all(f"own{n}/".encode() in page for n in range(12))
    assert_settled(felloe, index)


@pytest.mark.parametrize("rounds", [1, pytest.param(25, marks=pytest.mark.proof)])
def test_prune_beside_add_and_promote_removes_nothing_listed(felloe, place, tmp_path, rounds):
    index, url = place
    for name in (f"p{number}" for number in range(rounds)):
        wheels = [wheel(tmp_path, version, name) for version in "12345"]
        felloe("index", "add", index, *wheels, "--channel=nightly")
        promotions = [
            ["promote", index, f"{name}=={v}", "--from=nightly", "--to=stable"] for v in "12"
        ]
        prunes = [["prune", index, "--channel=nightly", "--keep=1"]] * 2
        results = at_once(felloe, [*promotions, *prunes, *(["add", index, w] for w in wheels[2:4])])
        assert [status for _, status in results[2:]] == [0] * 4, results
        promoted = [
            v for v, (said, _) in zip("12", results[:2], strict=True) if "has no" not in said
        ]
        assert versions(f"{url}stable/any/{name}/") == [*promoted, "3", "4"]
        assert versions(f"{url}nightly/any/{name}/") == ["5"]
    assert_settled(felloe, index)


def commands_to_kill(index, wheels):
    """Each with the versions that it leaves in nightly and in stable."""
    return [
        (["add", index, wheels[2], "--channel=nightly"], "123", "0"),
        (["promote", index, "demo==1", "--from=nightly", "--to=stable"], "12", "01"),
        (["prune", index, "--channel=nightly", "--keep=1"], "2", "0"),
    ]


def fill(felloe, index, wheels):
    felloe("index", "add", index, *wheels[:2], "--channel=nightly")
    felloe("index", "add", index, wheels[3])


def assert_whole_then_finish(felloe, index, url, command, nightly, stable):
    assert "2" in versions(f"{url}nightly/any/demo/")
    assert "0" in versions(f"{url}stable/any/demo/")
    felloe("index", "verify", index)
    felloe("index", *command)
    assert versions(f"{url}nightly/any/demo/") == list(nightly)
    assert versions(f"{url}stable/any/demo/") == list(stable)
    assert_settled(felloe, index)


@pytest.mark.slow
@pytest.mark.parametrize("stride", [5, pytest.param(1, marks=pytest.mark.proof)])
def test_kill_9_in_a_folder(felloe, tmp_path, stride):
    killer = library(tmp_path / "killer.so", KILLER)
    wheels = [wheel(tmp_path, version) for version in "1230"]
    first, index = tmp_path / "first", tmp_path / "index"
    fill(felloe, first, wheels)
    for command, nightly, stable in commands_to_kill(index, wheels):
        for moment in itertools.count(0, stride):
            shutil.rmtree(index, ignore_errors=True)
            shutil.copytree(first, index)
            env = {"LD_PRELOAD": str(killer), "MOMENT": str(moment)}
            status = felloe("index", *command, env=env, status=None).returncode
            if status != -9:
                assert (status, moment > 0) == (0, True)
                break
            assert_whole_then_finish(felloe, index, f"{index.as_uri()}/", command, nightly, stable)
            assert len(list(index.rglob("*.whl"))) == len({*nightly, *stable})
            assert os.listdir(index / "records/drafts") == []


@pytest.mark.parametrize("stride", [6, pytest.param(1, marks=pytest.mark.proof)])
def test_kill_9_on_minio(felloe, bucket, server, tmp_path, stride):
    root, root_url = public(felloe, bucket)
    wheels = [wheel(tmp_path, version) for version in "1230"]

    def is_killed(command, moment):
        writes = itertools.count()

        def intercept(request):
            number = next(writes) if request.command in ("PUT", "DELETE") else -1
            if number == moment:
                felloe.background[-1].kill()
            return number >= moment or relay(request, bucket.minio.url)

        server.intercept = intercept
        felloe.env["AWS_ENDPOINT_URL"] = server.url
        ((said, status),) = at_once(felloe, [command])
        felloe.env |= bucket.env
        assert status in (0, -9), said
        return status == -9

    for kind in range(3):
        for moment in itertools.count(1, stride):
            index, url = f"{root}/{kind}-{moment}", f"{root_url}{kind}-{moment}/"
            fill(felloe, index, wheels)
            command, nightly, stable = commands_to_kill(index, wheels)[kind]
            if not is_killed(command, moment):
                assert moment > 1
                break
            assert_whole_then_finish(felloe, index, url, command, nightly, stable)


def test_a_large_wheel_is_sent_once_and_no_other_is_read(felloe, bucket, server, tmp_path):
    index = f"s3://{bucket.name}"
    felloe.env |= bucket.env | {"AWS_ENDPOINT_URL": server.url}
    server.intercept = lambda request: relay(request, bucket.minio.url)
    large = wheel(tmp_path, "1+cu128", files={"data": random.randbytes(33 << 20)})
    felloe("index", "add", index, large, "--channel=nightly")
    assert any("partNumber=3" in path for _, path, _ in server.seen)
    server.seen.clear()
    felloe("index", "add", index, large, "--channel=nightly")
    felloe("index", "promote", index, "demo==1", "--from=nightly", "--to=stable")
    felloe("index", "add", index, wheel(tmp_path, "2+cu128"))
    about_it = [verb for verb, path, _ in server.seen if "demo-1" in path and ".meta" not in path]
    assert about_it == ["HEAD"]
    assert felloe.json("index", "verify", index, env=bucket.env)["files"] == 4


def test_a_large_wheel_that_proves_damaged_leaves_nothing(felloe, bucket, server, tmp_path):
    felloe.env |= bucket.env | {"AWS_ENDPOINT_URL": server.url}
    server.intercept = lambda request: relay(request, bucket.minio.url)
    large = wheel(tmp_path, files={"data": random.randbytes(33 << 20)})
    with large.open("r+b") as file:
        file.seek(32 << 20)
        file.write(b"damage")
    sound = wheel(tmp_path, name="other")
    said = felloe("index", "add", f"s3://{bucket.name}", sound, large, status=1).stderr
    assert "cannot be installed" in said
    writes = [(verb, path) for verb, path, _ in server.seen if verb not in ("GET", "HEAD")]
    assert [verb for verb, _ in writes] == ["POST", "PUT", "PUT", "PUT", "DELETE"]
    assert all("upload" in path for _, path in writes)


def test_a_server_that_ignores_conditions_is_refused(felloe, bucket, server, tmp_path):
    felloe.env |= bucket.env | {"AWS_ENDPOINT_URL": server.url}
    said = felloe("index", "add", "s3://bucket/index", wheel(tmp_path), status=1).stderr
    assert "ignores conditional writes" in said
    assert list(server.files) == ["/bucket/index/records/README.txt"]


@pytest.mark.proof
def test_more_projects_than_one_listing_of_a_bucket_holds(felloe, bucket, tmp_path):
    index, _ = public(felloe, bucket)
    felloe("index", "add", index, *(wheel(tmp_path, name=f"p{n}") for n in range(1010)))
    assert len(felloe.json("index", "list", index)["wheels"]) == 1010
