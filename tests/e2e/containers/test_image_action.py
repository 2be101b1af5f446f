from engines import with_engines
from harness import log, output

DOCKERFILE = """
    ARG BASE
    FROM $BASE AS chosen
    ARG GREETING
    COPY wheelhouse /wheels
    RUN echo "$GREETING" > /greeting
    FROM localhost/never-needed
"""


def project(contained, tag, more=""):
    contained.write("Dockerfile", DOCKERFILE)
    contained.write("wheelhouse/old-0.1-py3-none-any.whl", "")
    contained.commit()
    contained.pipeline(f"""
        [steps.wheels]
        container = false
        inputs = []
        run = "touch {{{{ out }}}}/lib-1.2+cu13-py3-none-any.whl"
        [steps.built]
        image.target = "chosen"
        image.network = "none"
        image.args = {{ BASE = "{contained.image}", GREETING = "it's $HOME" }}
        image.add.wheelhouse = "{{{{ steps.wheels.out }}}}"
        image.labels.own = "a b"
        image.tags = ["{tag}"]
        {more}
        [steps.inside]
        inputs = []
        container.image = "{{{{ steps.built.image }}}}"
        run = "(cat /greeting; ls /wheels) > {{{{ out }}}}/seen"
    """)


@with_engines("podman", "rootless", "docker")
def test_it_builds_labels_and_is_rebuilt_once_deleted(contained):
    tag = "localhost/made:1"
    project(contained, tag)
    assert (
        output(contained.run()["inside"], "seen") == "it's $HOME\nlib-1.2+cu13-py3-none-any.whl\n"
    )
    labels = contained.engine.image(tag)["Config"]["Labels"]
    head = (
        contained.folder / ".git" / (contained.folder / ".git/HEAD").read_text()[5:-1]
    ).read_text()
    assert labels["org.opencontainers.image.revision"] == head.strip()
    assert labels["org.opencontainers.image.version"] == labels["felloe.wheel.lib"] == "1.2+cu13"
    assert labels["own"] == "a b"
    assert set(contained.states().values()) == {"cached"}
    contained.engine("rmi", tag)
    assert "its image was deleted" in contained("why", "built").stdout
    assert contained.states()["built"] == "succeeded"
    assert contained.engine.containers() == []


def test_a_moved_tag_is_put_back_and_a_new_base_rebuilds(contained):
    tag, contained.image = "localhost/made:2", "localhost/own-base:1"
    contained.engine("tag", "localhost/base", contained.image)
    project(contained, tag)
    contained.run()
    made = contained.engine.image(tag)["Id"]
    contained.engine("tag", "localhost/base", tag)
    assert set(contained.states().values()) == {"cached"}
    assert contained.engine.image(tag)["Id"] == made
    contained.engine("tag", made, contained.image)
    assert contained.states()["built"] == "succeeded"


@with_engines("podman", "docker")
def test_it_pushes_and_another_step_pulls(contained, registry):
    tag = f"{registry}/made:3"
    project(contained, tag, "image.push = true")
    contained.run("built")
    contained.engine("rmi", tag)
    contained.image = tag
    contained.pipeline('[steps.a]\nrun = "cat /greeting"')
    text = log(contained.run()["a"])
    assert " pull " in text
    assert "it's $HOME" in text


def test_mistakes(contained):
    contained.write("Dockerfile", "FROM localhost/base AS first\nRUN exit 7\n")
    contained.pipeline("""
        [steps.fails]
        image.network = "none"
        [steps.target]
        image = { target = "frist", network = "none" }
        [steps.outside]
        image = { add."../up" = ".", network = "none" }
    """)
    jobs = contained.run("-k", status=1)
    assert jobs["fails"]["reason"].startswith("building the image exited with status")
    assert "did you mean 'first'" in log(jobs["target"])
    assert "not a folder inside the context" in jobs["outside"]["reason"]
