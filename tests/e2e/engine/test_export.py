import pytest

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
    return sorted(str(path.relative_to(dist)) for path in dist.rglob("*") if path.is_file())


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
    felloe.run("--set", "name=two")
    assert exported(felloe) == ["notes", "shared", "sub/a-two", "sub/b-one", "sub/b-two"]


def test_a_file_that_it_must_replace_is_kept(felloe):
    felloe.pipeline(EXPORT)
    felloe.write("dist/shared", "mine")
    assert "which felloe had not written" in felloe("run").stderr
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
