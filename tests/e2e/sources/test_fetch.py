"""The `fetch` action, against servers that behave as real ones do on a bad day."""

import gzip
import hashlib
import io
import random
import signal
import tarfile
import time
import zipfile
from pathlib import Path

import pytest

from harness import log, output, wait_for
from web import Server, make_certificate, proxy

DATA = random.Random(1).randbytes(300_000)
PAGE = b"\n<!DOCTYPE html><title>Sign in</title>"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def use(felloe, url, data=DATA, more=""):
    pin = f'fetch.sha256 = "{sha256(data)}"' if data else ""
    felloe.pipeline(f'[steps.get]\nfetch.url = "{url}"\n{pin}\n{more}')


def fetched(felloe, name="model.pt", **options):
    return Path(felloe.run(**options)["get"]["out"], name).read_bytes()


def complaint(felloe, **options):
    said = felloe("run", status=1, **options).stderr
    assert list(felloe.folder.glob(".felloe/jobs/*/out/model.pt")) == []
    return said


@pytest.fixture
def url(server):
    server.files["/model.pt"] = DATA
    return f"{server.url}/model.pt"


def test_a_pinned_file_is_downloaded_once(felloe, server, url):
    use(felloe, url + "?download=true")
    assert fetched(felloe) == DATA
    assert felloe.clone("other").state(env={"CC": "clang"}) == "cached"
    assert server.methods() == ["GET"]


def test_without_a_sha256_it_warns_with_the_line_to_add_and_is_not_cached(felloe, url):
    use(felloe, url, None, "[steps.use]\ninputs = []\nrun = 'ls {{ steps.get.out }}'")
    assert f'fetch.sha256 = "{sha256(DATA)}"' in felloe("run").stderr
    assert felloe.states() == {"get": "succeeded", "use": "cached"}


@pytest.mark.parametrize(("status", "body"), [(200, b"other"), (200, PAGE), (404, PAGE)])
def test_other_content_fails_with_both_hashes(felloe, server, url, status, body):
    server.intercept = lambda request: request.answer(status, body)
    use(felloe, url)
    said = complaint(felloe)
    assert f"expected sha256: {sha256(DATA)}" in said
    assert f"actual sha256: {sha256(body)}" in said
    assert server.methods() == ["GET"]
    server.intercept = lambda _: False
    assert fetched(felloe) == DATA


@pytest.mark.parametrize(("status", "words"), [(200, "is a web page"), (403, "403 Forbidden")])
def test_an_error_page_fails_without_a_sha256_too(felloe, server, url, status, words):
    server.intercept = lambda request: request.answer(status, PAGE)
    use(felloe, url, None)
    assert words in complaint(felloe)


@pytest.mark.parametrize("prolog", [b'<?xml version="1.0"?>', b"<!-- a > b -->\n<!---->"])
def test_a_page_is_known_behind_a_prolog_and_other_xml_is_none(felloe, prolog):
    use(felloe, "data", None)
    (felloe.folder / "data").write_bytes(prolog + PAGE)
    assert "is a web page" in complaint(felloe)
    (felloe.folder / "data").write_bytes(prolog + b"<project/>")
    assert fetched(felloe, "data") == prolog + b"<project/>"


def test_files_by_path_and_by_url(felloe):
    felloe.write("a b/model.pt", "").write_bytes(DATA)
    for place in ["a b/model.pt", (felloe.folder / "a b/model.pt").as_uri()]:
        use(felloe, place, more='fetch.name = "renamed"')
        assert fetched(felloe, "renamed") == DATA
    use(felloe, "a b/model.pt", b"other")
    assert "wrong sha256" in complaint(felloe)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('url = "absent"', "there is no file"),
        ('url = "ftp://127.0.0.1/x"', "fetch.url takes"),
        ('url = "x", sha256 = "abc"', "must be 64 hexadecimal digits"),
        ('url = "x", name = "../x"', "without a folder"),
        ('url = "felloe.toml", unpack = true', "it is no zip, tar or compressed file"),
    ],
)
def test_mistakes(felloe, keys, words):
    felloe.pipeline(f"steps.get.fetch = {{ {keys} }}")
    assert words in complaint(felloe)


def test_redirects_are_followed_and_credentials_stay_with_their_server(felloe, server, url):
    with Server() as front:
        moves = {"/start": "/model.pt", "/model.pt": url + "?X-Amz-Signature=signed123"}
        front.intercept = lambda request: request.answer(
            302, b"moved", {"Location": moves[request.path]}
        )
        use(felloe, f"http://me:hunter2222@{front.host}/start")
        job = felloe.run()["get"]
    assert Path(job["out"], "start").read_bytes() == DATA
    assert front.header("Authorization") == ["Basic bWU6aHVudGVyMjIyMg=="] * 2
    assert server.header("Authorization") == [None]
    assert "X-Amz-Signature=***" in log(job)
    assert "hunter2222" not in log(job)


@pytest.mark.parametrize(
    ("target", "words"), [("/model.pt", "more than 20"), ("file:///dev/null", "not HTTP")]
)
def test_a_redirect_that_leads_nowhere_fails(felloe, server, url, target, words):
    server.intercept = lambda request: request.answer(301, headers={"Location": target})
    use(felloe, url)
    assert words in complaint(felloe)


def test_a_login_from_netrc(felloe, server, url):
    netrc = felloe.write("netrc", "machine 127.0.0.1 login me password hunter2222\n")
    use(felloe, url)
    fetched(felloe, env={"NETRC": str(netrc)})
    assert server.header("Authorization") == ["Basic bWU6aHVudGVyMjIyMg=="]


def test_https_needs_a_trusted_certificate_and_goes_through_a_proxy(felloe, url, tmp_path):
    certificate = make_certificate(tmp_path)
    with Server(certificate) as secure, proxy(tmp_path) as (proxy_url, proxy_log):
        secure.files["/model.pt"] = DATA
        use(felloe, f"{secure.url}/model.pt", None)
        assert "SSL_CERT_FILE" in complaint(felloe)
        felloe.env |= {"SSL_CERT_FILE": str(certificate), "CURL_CA_BUNDLE": ""}
        assert fetched(felloe, env={"https_proxy": proxy_url, "no_proxy": "127.0.0.1"}) == DATA
        assert "CONNECT 127" not in proxy_log.read_text()
        assert fetched(felloe, env={"HTTPS_PROXY": proxy_url}) == DATA
        assert f"CONNECT {secure.host}" in proxy_log.read_text()

        secure.intercept = lambda request: request.answer(302, headers={"Location": url})
        assert "from HTTPS to HTTP" in complaint(felloe)
        use(felloe, f"{secure.url}/model.pt", more=f'env.http_proxy = "{proxy_url}"')
        assert fetched(felloe) == DATA
        assert f"GET {url}" in proxy_log.read_text()


def test_a_busy_server_is_asked_again_when_it_says(felloe, server, url):
    times = []

    def busy(request):
        times.append(time.monotonic())
        return len(times) < 3 and request.answer(503, PAGE, {"Retry-After": len(times) - 1})

    server.intercept = busy
    use(felloe, url)
    assert fetched(felloe) == DATA
    assert times[2] - times[1] >= 1


@pytest.mark.parametrize("pinned", [DATA, None], ids=["pinned", "unpinned"])
def test_dropped_connections_resume_for_as_long_as_that_gets_further(felloe, server, url, pinned):
    server.intercept = lambda request: request.serve_files(cut_after=40_000)
    use(felloe, url, pinned)
    assert fetched(felloe) == DATA
    assert (len(server.seen), server.bytes_sent) == (8, len(DATA))


@pytest.mark.parametrize("has_ranges", [False, True])
def test_pieces_of_two_versions_are_never_joined(felloe, server, url, has_ranges):
    server.has_ranges = has_ranges

    def replace_after_a_piece(request):
        server.intercept = lambda _: False
        server.files["/model.pt"] = DATA[::-1]
        return request.answer(200, DATA, {"ETag": '"old"'}, cut_after=1000)

    server.intercept = replace_after_a_piece
    use(felloe, url, None)
    assert fetched(felloe) == DATA[::-1]


@pytest.mark.parametrize(
    ("left", "sent"),
    [(None, 200_000), (b"junk", 599_996), (DATA + b"x", 300_000)],
    ids=["sound", "junk", "too-long"],
)
def test_the_next_run_resumes_an_interrupted_download(felloe, server, url, left, sent):
    server.intercept = lambda request: (
        request.serve_files(cut_after=100_000) and server.closing.wait()
    )
    use(felloe, url)
    process = felloe.start("run")
    part = felloe.cache / f"v1/downloads/{sha256(DATA)}/content/part"
    wait_for(lambda: part.exists() and part.stat().st_size == 100_000)
    process.send_signal(signal.SIGKILL if left else signal.SIGINT)
    assert process.wait() == (-signal.SIGKILL if left else 130)
    if left:
        part.write_bytes(left)
    server.intercept, server.bytes_sent = lambda _: False, 0
    assert fetched(felloe) == DATA
    assert server.bytes_sent == sent
    assert not part.exists()


def test_a_silent_server_ends_at_the_steps_timeout(felloe, server, url):
    server.intercept = lambda _: server.closing.wait()
    use(felloe, url, more='timeout = "200ms"')
    assert "timed out after 200ms" in complaint(felloe)


def tar_of(members, compression=""):
    """Each member is a name with its bytes, or with a link's type and target."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in members:
            info = tarfile.TarInfo(name)
            info.mode = 0o4770 if name.endswith("tool") else 0o400
            if isinstance(content, tuple):
                (info.type, info.linkname), content = content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def zip_of(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members:
            info = zipfile.ZipInfo(name)
            info.external_attr = (0o100755 if name.endswith("tool") else 0o100600) << 16
            if isinstance(content, tuple):
                info.external_attr, content = 0o120777 << 16, content[1]
            archive.writestr(info, content)
    return buffer.getvalue()


def unpack(felloe, data, more="", name="archive", **options):
    (felloe.folder / name).write_bytes(data)
    use(felloe, name, data, "fetch.unpack = true\n" + more)
    return felloe.run(**options)["get"]


@pytest.mark.parametrize("kind", ["", "gz", "bz2", "xz", "zip"])
def test_unpacking_keeps_names_links_and_the_executable_bit(felloe, kind):
    members = [
        ("top/bin/tool", b"tool"),
        ("top/größe", b"big"),
        ("top/link", (tarfile.SYMTYPE, "bin/tool")),
    ]
    out = Path(
        unpack(felloe, zip_of(members) if kind == "zip" else tar_of(members, kind))["out"], "top"
    )
    assert [(out / name).stat().st_mode & 0o7777 for name in ["bin/tool", "größe"]] == [
        0o755,
        0o644,
    ]
    assert ((out / "link").is_symlink(), (out / "link").read_text()) == (True, "tool")


def test_strip_hard_links_and_a_lone_compressed_file(felloe):
    members = [("./top/a", b"text"), ("./top/b", (tarfile.LNKTYPE, "./top/a"))]
    assert output(unpack(felloe, tar_of(members), "fetch.strip = 1"), "b") == "text"
    assert output(unpack(felloe, gzip.compress(b"text"), name="data.csv.gz"), "data.csv") == "text"


@pytest.mark.parametrize("way", ["dots", "absolute", "symlink", "hard link"])
def test_an_archive_cannot_reach_outside(felloe, way):
    victim = felloe.write("victim", "safe")
    members = {
        "dots": [("../../../../victim", b"x")],
        "absolute": [(str(victim), b"x")],
        "symlink": [("up", (tarfile.SYMTYPE, str(felloe.folder))), ("up/victim", b"x")],
        "hard link": [("same", (tarfile.LNKTYPE, str(victim))), ("same", b"x")],
    }[way]
    job = unpack(felloe, tar_of(members), status=1)
    assert "outside its folder" in log(job) or "behind a symlink" in log(job)
    assert victim.read_text() == "safe"


@pytest.mark.parametrize("kind", ["gz", "zip", "flipped gz", "flipped zip"])
def test_a_damaged_archive_fails(felloe, kind):
    whole = tar_of([("a", DATA)], "gz") if "gz" in kind else zip_of([("a", DATA)])
    damaged = whole[:5000] + b"flip" + whole[5004:] if "flipped" in kind else whole[:5000]
    assert "cannot unpack archive" in log(unpack(felloe, damaged, status=1))
