import pytest

from harness import log

EXPORT = """
    params = { name.default = "one", text.default = "same" }
    axes.x = ["a", "b"]
    [steps.s]
    each = ["x"]
    inputs = []
    export = "dist"
    run = '''
    mkdir {{ out }}/sub
    echo {{ x }} > {{ out }}/sub/{{ x }}-{{ params.name }}
    echo {{ params.text }} > {{ out }}/shared
    '''
"""


def exported(felloe):
    dist = felloe.folder / "dist"
    names = (str(path.relative_to(dist)) for path in dist.rglob("*") if path.is_file())
    return sorted(name for name in names if not name.startswith(".provenance/"))


def test_jobs_share_a_folder_and_what_goes_missing_comes_back(felloe):
    felloe.pipeline(EXPORT)
    felloe.run()
    (felloe.folder / "dist/sub/a-one").unlink()
    assert felloe.state() == "cached"
    assert exported(felloe) == ["shared", "sub/a-one", "sub/b-one"]
    assert (felloe.folder / "dist/sub/a-one").stat().st_nlink == 1


def test_only_its_own_unchanged_files_are_deleted(felloe):
    felloe.pipeline(EXPORT)
    felloe.run()
    felloe.write("dist/notes", "mine")
    felloe.write("dist/sub/b-one", "edited")
    assert "removed dist/sub/a-one" in felloe("run", "--set", "name=two").stderr
    assert exported(felloe) == ["notes", "shared", "sub/a-two", "sub/b-one", "sub/b-two"]


def test_a_file_that_it_must_replace_is_kept(felloe):
    felloe.pipeline(EXPORT)
    felloe.write("dist/shared", "mine")
    assert "which this step had not exported" in felloe("run").stderr
    assert [
        path.read_text() for path in felloe.folder.glob(".felloe/runs/1/*.replaced/shared")
    ] == ["mine"]


@pytest.mark.parametrize("only", [[], ["--only", "x=a"]])
def test_jobs_that_agree_on_a_file_may_change_it(felloe, only):
    felloe.pipeline(EXPORT)
    felloe.run()
    felloe.run("--set", "text=new", *only)
    assert (felloe.folder / "dist/shared").read_text() == "new\n"


def test_different_files_under_one_name_are_an_error_in_every_run(felloe):
    felloe.pipeline(EXPORT.replace("params.text }} >", "x }} >"))
    felloe.run("--only", "x=a")
    for args in (["--only", "x=b"], ["-j1"], ["-j2"]):
        assert (
            "would export different files as dist/shared" in felloe("run", *args, status=1).stderr
        )


def test_another_folder_or_another_pipeline_file_makes_nothing_stale(felloe):
    first = felloe.pipeline(EXPORT.replace('"dist"', '"dist/{{ params.text }}"'))
    felloe.run("--only", "x=a")
    felloe.run("--only", "x=a", "--set", "text=new")
    felloe.run(
        "--only",
        "x=a",
        "--set",
        "text=new",
        "--set",
        "name=two",
        "-f",
        first.rename(first.with_name("b.toml")),
    )
    assert [name for name in exported(felloe) if "sub" in name] == [
        "new/sub/a-one",
        "new/sub/a-two",
        "same/sub/a-one",
    ]


def test_a_folder_in_the_way_is_left_alone(felloe):
    felloe.pipeline(EXPORT)
    felloe.write("dist/shared/mine", "")
    assert "is in the way" in log(felloe.run("-j1", status=1)["s[x=a]"])
    assert "shared/mine" in exported(felloe)


def test_provenance_has_no_password_and_ignores_a_hooks_repository(felloe, tmp_path):
    felloe.pipeline("""
        params.indexes.default = "https://one.invalid/simple,https://me:hunter2@two.invalid/simple"
        steps.s = { export = "dist", run = "touch {{ out }}/file" }
    """)
    felloe.commit()
    felloe.git("tag", "own-tag")
    head = (felloe.folder / ".git/refs/tags/own-tag").read_text().strip()
    (tmp_path / "hooked").mkdir()
    felloe.commit(cwd=tmp_path / "hooked")
    felloe.run(env={"GIT_DIR": str(tmp_path / "hooked/.git")})
    record = (felloe.folder / "dist/.provenance/s.provenance.json").read_text()
    assert "https://one.invalid/simple,https://two.invalid/simple" in record
    assert head in record


def test_a_users_own_provenance_file_is_an_input(felloe):
    felloe.pipeline('steps.s = { inputs = ["attest/*.json"], run = "true" }')
    for text in ("1", "2"):
        felloe.write("attest/a.provenance.json", text)
        assert felloe.state() == "succeeded"
