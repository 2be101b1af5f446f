"""A marked password at every way in, and a search of all that felloe writes, prints and sends."""

import base64
import re
import sys
import zipfile
from pathlib import Path

import pytest

from engines import with_engines
from harness import log, wait_for
from web import DIRECT, Server

VARIABLES = {
    "DECLARED": "horse&<declared>",
    "ELSEWHERE": "horse-of-another-step",
    "DOCKER_PASSWORD": "horse-passed-on",
    "PIP_INDEX_URL": "http://me:horse%2Findex@127.0.0.1:1/simple",
    "AWS_SECRET_ACCESS_KEY": "horse/inherited",
    "AWS_PASSWORD": "horse",
    "UNUSED": "horse-unused",
    "MIRROR": "http://me:horse-from-variable@127.0.0.1:1",
}
SETTINGS = ["--set=token=horse's-own", "--set=site=http://me:horse@127.0.0.1:1"]
PIPELINE = """
    params.token.default = ""
    params.site.default = ""
    params.unused = { env = ["UNUSED"], default = "" }
    params.mirror = { env = ["MIRROR"], default = "" }
    axes.index = ["http://me:horse-in-axis@127.0.0.1:1"]
    [steps.other]
    secrets = ["ELSEWHERE"]
    run = "echo $ELSEWHERE > {{ out }}/own"
    [steps.build]
    each = ["index"]
    inputs = []
    secrets = ["DECLARED"]
    inherit = ["AWS_*"]
    env.DB_PASSWORD = "horse-in-file"
    export = "dist"
    run = '''
    env
    cat {{ steps.other.out }}/own
    echo {{ params.token }} {{ params.site }} {{ params.mirror }} {{ index }}
    echo {{ params.token }} "$DB_PASSWORD" "$AWS_PASSWORD" > {{ out }}/../got
    touch {{ out }}/product
    '''
    [steps.copy]
    inputs = []
    run = "cp {{ steps.other.out }}/own {{ out }}"
    [steps.tests]
    secrets = ["DECLARED"]
    test.cases = ["a"]
    test.command = '''
    text=${DECLARED//&/'&amp;'}; text=${text//</'&lt;'}
    test="<testcase name='t'><failure message='$text'/></testcase>"
    echo "<testsuite>$test</testsuite>" > {{ junit }}
    echo "KEPT=$DECLARED" >> "$FELLOE_VALUES"
    '''
"""


def leaks(*places):
    """The files with the mark, but for libraries and what the user or a script wrote itself."""
    files = (path for place in places for path in Path(place).rglob("*") if path.is_file())
    theirs = re.compile(r"felloe\.toml$|/containers/runtime-|/jobs/[^/]+/(out/own|got)$")
    return [
        str(path)
        for path in files
        if not theirs.search(str(path)) and b"horse" in path.read_bytes()
    ]


def check_every_way(felloe, *options):
    felloe.pipeline(PIPELINE)
    felloe.env |= DIRECT | VARIABLES
    with Server() as server:
        shared = f"--remote-cache=http://me:horse-for-cache@{server.host}/cache"
        said = [
            felloe("run", "-k", "--report-dir=reports", shared, *SETTINGS, *options, status=None)
        ]
        said.append(felloe("resume", status=1))
    sent = b"".join(server.files.values())
    assert b"AWS_PASSWORD=***" in sent
    assert b"horse" not in sent
    [got] = (felloe.folder / ".felloe/jobs").glob("build*/got")
    assert got.read_text() == "horse's-own horse-in-file horse\n"
    jobs = felloe.json("status", status=1)["jobs"]
    assert [job["state"] for job in jobs] == ["succeeded"] * 3 + ["failed"]
    felloe.env["AWS_SECRET_ACCESS_KEY"] += "-renewed"
    del felloe.env["UNUSED"]  # Nothing tells that it is a secret, and `list` is asked for it.
    for command in (["list"], ["list", "--json"], ["why", "build"], ["run", "--dry-run", "-v"]):
        said.append(felloe(*command, *SETTINGS))
    assert not [done.args for done in said if "horse" in done.stdout + done.stderr]
    assert not leaks(felloe.folder, felloe.cache)


@pytest.mark.slow
def test_no_password_is_stored_shown_or_sent(felloe):
    check_every_way(felloe)


@with_engines("podman", "apptainer")
def test_no_password_leaves_a_container(contained):
    check_every_way(contained)


def test_no_password_leaves_a_node(felloe, slurm):
    check_every_way(felloe, "--detach")


def test_a_wheel_with_a_secret_in_a_member_is_not_cached(felloe):
    felloe.write(
        "pack.py",
        """
        import os, sys, zipfile
        with zipfile.ZipFile(sys.argv[1] + "/a-1-py3-none-any.whl", "w", 8) as wheel:
            wheel.writestr("a.py", "# padding\\n" * 50 + repr(os.environ["DOCKER_PASSWORD"]))
        """,
    )
    felloe.pipeline(f'steps.a = {{ inputs = [], run = "{sys.executable} pack.py {{{{ out }}}}" }}')
    done = felloe("run", env={"DOCKER_PASSWORD": "correct\\horse"})
    assert "hold a secret, from DOCKER_PASSWORD" in done.stderr
    assert not [path for path in felloe.cache.rglob("*") if zipfile.is_zipfile(path)]


def test_a_new_password_in_a_url_is_a_hit_and_a_value_that_only_looks_secret_is_keyed(felloe):
    felloe.pipeline('steps.a = { inputs = [], inherit = ["MY_*"], run = "true" }')

    def state(password, token):
        return felloe.state(env={"MY_URL": f"http://me:{password}@host", "MY_PAD_TOKEN": token})

    assert state("first", "first-pad") == "succeeded"
    assert state("second", "first-pad") == "cached"
    assert state("second", "second-pad") == "succeeded"


def test_a_word_that_is_also_a_password_does_not_garble_logs_or_stop_caching(felloe):
    felloe.pipeline('steps.a = { inputs = [], run = "echo postgres | tee {{ out }}/user" }')
    felloe.env["DB_PASSWORD"] = "postgres"
    assert log(felloe.run()["a"]) == "postgres\n"
    assert felloe.state() == "cached"


def test_a_daemon_is_masked_after_its_job_has_ended(felloe):
    daemon = "setsid sh -c 'touch up; until [ -e go ]; do sleep 0.05; done; echo $MY_TOKEN' &"
    felloe.pipeline(f'steps.a.run = "{daemon} until [ -e up ]; do sleep 0.05; done"')
    job = felloe.run(env={"MY_TOKEN": "correct-horse"})["a"]
    felloe.write("go", "")
    wait_for(lambda: log(job))
    assert log(job) == "***\n"


def test_a_mistake_in_the_file_is_shown_without_its_password(felloe):
    felloe.pipeline('steps.a.fetch.url = "http://me:correct-horse@host/a" oops')
    assert "me:***@host" in felloe("run", status=2).stderr


def test_resume_finds_credentials_where_they_came_from_or_says_what_it_lacks(felloe):
    felloe.pipeline("""
        params.api-token.default = ""
        steps.a.run = "if [ ! -e up ]; then touch up; sleep 100; fi"
        [steps.b]
        needs = ["a"]
        env.DB_PASSWORD = "horse-in-file"
        run = "echo $DB_PASSWORD {{ env.SITE }} {{ params.api-token }} | base64 > got"
    """)
    felloe.env["SITE"] = "http://me:pw@host"
    token = "--set=api-token=horse-by-set"
    driver = felloe.start("run", token)
    wait_for((felloe.folder / "up").exists)
    driver.kill()
    driver.communicate()
    assert "b needs a credential for api-token" in felloe("resume", status=2).stderr
    assert "a credential for host" in felloe("resume", token, env={"SITE": ""}, status=2).stderr
    felloe("resume", token)
    got = base64.b64decode((felloe.folder / "got").read_text())
    assert got == b"horse-in-file http://me:pw@host horse-by-set\n"
