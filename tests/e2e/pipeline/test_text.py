"""Users' text stays text, and files work as people save them."""

import pytest

from harness import Felloe, log, output

SCRIPT = """
    params.p = {}
    [steps.a]
    env.VALUE = "{{ params.p }}"
    run = '''
    printf '%s|' {{ params.p }} "{{ params.p }}" '{{ params.p }}' "$VALUE" > {{ out }}/seen
    '''
"""


@pytest.mark.parametrize(
    "text", ["'; touch x; $(id)", '"; `touch x` \\', "a\nb *", "", "-n", "naïve {{ out }}"]
)
def test_a_param_reaches_the_command_as_its_text(felloe, text):
    felloe.pipeline(SCRIPT)
    assert output(felloe.run("--set", f"p={text}")["a"], "seen") == f"{text}|" * 4
    assert not (felloe.folder / "x").exists()


@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
def test_a_bom_and_line_endings_change_nothing_not_even_the_key(felloe, ending):
    path = felloe.pipeline(
        '[steps.a]\ninputs = []\nrun = """\necho one \\\\\n two\necho three\n"""\n'
    )
    assert log(felloe.run()["a"]) == "one two\nthree\n"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", ending))
    assert felloe.state() == "cached"


def test_awkward_paths_and_axis_values(felloe):
    folder = felloe.folder / 'it\'s "ünï" $HOME [x]'
    folder.mkdir()
    project = Felloe(folder, felloe.folder / "my cache")
    project.write("in put/é'.txt", "data")
    project.pipeline("""
        axes.v = ["a b", "a/b", "../é'"]
        [steps.a]
        each = ["v"]
        inputs = ["in put/*"]
        run = "cp in\\\\ put/* {{ out }}; echo {{ v }} > {{ out }}/v"
        [steps.b]
        run = "cat {{ steps.a.files }}"
    """)
    assert log(project.run()["b"]) == "a b\ndataa/b\ndata../é'\ndata"
    project.forget()
    assert set(project.states("a").values()) == {"cached"}


def test_file_names_that_are_not_utf8_survive_the_cache(felloe):
    felloe.pipeline(
        """steps.a = { inputs = [], run = '''echo x > {{ out }}/$'caf\\xe9'; printf '\\xff' ''' }"""
    )
    felloe.run()
    felloe.forget()
    job = felloe.run()["a"]
    assert (job["state"], output(job, "caf\udce9")) == ("cached", "x\n")
