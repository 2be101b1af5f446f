"""A run's JUnit XML, JSON, Markdown and HTML, as their readers parse them."""

import json
import re
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options

from harness import Felloe


class Page(HTMLParser):
    """HTML as its tags, and the text of each section."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.section = [], {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if tag == "section":
            self.section = attributes["id"]
        self.tags.append({**attributes, "tag": tag, "section": self.section})

    def handle_data(self, data):
        self.texts[self.section] = self.texts.get(self.section, "") + data + " "

    def find(self, **wanted):
        return [tag for tag in self.tags if wanted.items() <= tag.items()]


class Reports:
    def __init__(self, folder):
        self.junit = ElementTree.parse(folder / "junit.xml").getroot()
        self.json = json.loads((folder / "report.json").read_text())
        self.page = Page((folder / "report.html").read_text())
        markdown = (folder / "summary.md").read_text()
        self.markdown = Page(
            cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE)
        )

    def outcomes(self, suite):
        (found,) = [each for each in self.junit if each.get("name") == suite]
        return {
            test.get("name"): " ".join(child.tag for child in test if child.tag != "properties")
            for test in found
        }


def reports(felloe):
    """Those that the latest run wrote."""
    return Reports(max(felloe.folder.glob(".felloe/runs/*/report")))


@pytest.fixture(scope="module")
def frameworks(tmp_path_factory):
    """One run with pytest, GoogleTest, CTest, and a build that fails."""
    folder = tmp_path_factory.mktemp("frameworks")
    felloe = Felloe(folder / "project", folder / "cache")
    felloe.write(
        "test_py.py",
        """
        import os, pytest
        def test_passes(record_property): record_property("gpu", "gfx942")
        def test_fails(): assert 1 == 2
        def test_skips(): pytest.skip("no GPU")
        def test_errs(missing_fixture): pass
        """,
    )
    felloe.write("test_crash.py", "import ctypes\ndef test_a(): ctypes.string_at(0)")
    felloe.write(
        "test_flaky.py",
        "import os\ndef test_steady(): pass\n"
        "def test_unsteady():\n os.makedirs('tries', exist_ok=True); n = len(os.listdir('tries'))\n"
        " open(f'tries/{n}', 'w'); assert n > 0, 'too early'",
    )
    felloe.write(
        "google.cpp",
        """
        #include <gtest/gtest.h>
        TEST(Fft, Passes) {}
        TEST(Fft, Fails) { EXPECT_EQ(1, 2) << "a ]]> b"; }
        TEST(Fft, Skips) { GTEST_SKIP() << "no GPU"; }
        TEST(Fft, DISABLED_Off) {}
        """,
    )
    subprocess.run(
        "c++ google.cpp -lgtest -lgtest_main -o google", shell=True, cwd=felloe.folder, check=True
    )
    felloe.write(
        "CTestTestfile.cmake",
        """
        add_test(passes true)
        add_test(fails sh -c "echo the cause; false")
        add_test(missing /nonexistent)
        add_test(skips sh -c "exit 77")
        set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
        """,
    )
    felloe.pipeline("""
        [steps.pytest.test]
        files = "test_*.py"
        retries = 1
        command = "pytest {{ case }} --junitxml {{ junit }}"
        [steps.google.test]
        cases = ["Fft.*"]
        command = "./google --gtest_filter={{ case }} --gtest_output=xml:{{ junit }}"
        [steps.ctest.test]
        cases = ["."]
        command = "ctest -R {{ case }} --output-junit {{ junit }}"
        [steps.build]
        run = "echo no compiler; false"
        [steps.upload]
        needs = ["build"]
        run = "true"
    """)
    felloe.run("-k", status=1)
    return reports(felloe)


@pytest.mark.slow
def test_junit_merges_pytest_googletest_and_ctest(frameworks):
    assert frameworks.outcomes("pytest") == {
        "test_crash.py": "error",
        "test_steady": "",
        "test_unsteady": "flakyFailure",
        "test_passes": "",
        "test_fails": "failure",
        "test_skips": "skipped",
        "test_errs": "error",
    }
    assert frameworks.outcomes("google") == {
        "Passes": "",
        "Fails": "failure",
        "Skips": "skipped",
        "DISABLED_Off": "skipped",
    }
    assert frameworks.outcomes("ctest") == {
        "passes": "",
        "fails": "failure",
        "missing": "error",
        "skips": "skipped",
    }


def test_junit_keeps_the_causes(frameworks):
    def find(name, child):
        return frameworks.junit.find(f".//testcase[@name='{name}']/{child}")

    assert "a ]]> b" in find("Fails", "failure").text
    assert "the cause" in find("fails", "failure").text
    assert find("test_crash.py", "error").get("type") == "crashed"
    assert "Segmentation fault" in find("test_crash.py", "error").text
    assert "too early" in find("test_unsteady", "flakyFailure").get("message")
    assert find("test_passes", "properties/property").attrib == {"name": "gpu", "value": "gfx942"}
    assert "no compiler" in find("build", "error").text
    assert "it needs build" in find("upload", "skipped").get("message")


def test_junit_totals_are_those_of_its_tests(frameworks):
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in [frameworks.junit, *frameworks.junit]:
        for total, tag in tags.items():
            assert int(element.get(total)) == len(element.findall(f".//{tag}"))


def test_json_lists_failures_and_flaky_cases(frameworks):
    assert frameworks.json["tests"] == {"passed": 5, "failed": 6, "skipped": 4}
    assert {
        (each["job"], each["case"], each["verdict"]) for each in frameworks.json["failures"]
    } == {
        ("pytest", "test_crash.py", "crashed"),
        ("pytest", "test_py.py", "failed"),
        ("google", "Fft.*", "failed"),
        ("ctest", ".", "failed"),
        ("build", None, "failed"),
    }
    assert [each["case"] for each in frameworks.json["flaky"]] == ["test_flaky.py"]


def test_the_page_and_the_summary_open_with_the_failures_and_their_logs(frameworks):
    page = frameworks.page
    assert [tag["id"] for tag in page.find(tag="section")][:3] == ["failures", "flaky", "matrix"]
    for text in (page.texts["failures"], frameworks.markdown.texts[None]):
        for part in (
            "no compiler",
            "assert 1 == 2",
            "failed in Fails: Expected equality",
            "crashed",
        ):
            assert part in text
    assert "too early" in page.texts["flaky"]


def test_the_page_loads_nothing_and_its_links_lead_somewhere(frameworks):
    tags = frameworks.page.tags
    links = {tag["href"] for tag in tags if "href" in tag}
    logs = {f"../{step}.log" for step in ("pytest", "google", "ctest", "build", "upload")}
    assert links <= logs | {"#" + tag["id"] for tag in tags if "id" in tag}
    assert len(frameworks.page.find(section="matrix", **{"class": "cell failed"})) == 4
    assert not [tag for tag in tags if "src" in tag or tag["tag"] == "script"]
    assert not re.search(r"url\(|@import", frameworks.page.texts[None])


ODD = "</pre></details><script>x</script>\"'&amp; ]]> ``` | \\| [a](b) ![c](d) *e* <!-- @f"


def test_names_and_logs_stay_text_whatever_bytes_they_hold(felloe):
    name = ODD.encode() + b" \x01\xff\xef\xbf\xbe"
    shown = ODD + r" \x01\xff"
    felloe.write("cases", "").write_bytes(name + b"\n" + name + b" flaky\n")
    felloe.write("log", "").write_bytes(b"\x1b[31mred\x1b[0m\0\n````\n" + name + b"\n")
    felloe.pipeline(f"""
        axes.a = [{json.dumps(ODD)}]
        steps.t.each = ["a"]
        steps.t.test.cases-from = "cat cases"
        steps.t.test.retries = 1
        steps.t.test.gpus = 1
        steps.t.test.command = "cat log; [[ {{{{ case }}}} == *flaky ]] && ! mkdir tried"
    """)
    felloe.run("--gpus", "cuda:1", status=1)
    found = reports(felloe)
    failure = found.junit.find(".//failure/..")
    assert failure.get("name").startswith(shown)
    assert failure[0].text.startswith("red\\x00\n````\n" + shown)
    assert found.json["failures"][0]["case"].startswith(ODD)
    assert found.page.texts["failures"].count(shown) == 2
    assert ODD in found.page.texts["matrix"]
    assert any(
        tag["title"].startswith(shown) for tag in found.page.find(section="timeline", tag="i")
    )
    assert not found.page.find(tag="script")
    assert {tag["tag"] for tag in found.markdown.tags} <= {
        *("h2", "h3", "p", "strong", "code", "pre", "details", "summary"),
        *("table", "thead", "tbody", "tr", "th", "td"),
    }
    assert len(found.markdown.find(tag="td")) == 8
    assert found.markdown.texts[None].count(shown) >= 4


def test_secrets_are_in_no_report(felloe):
    felloe.write("test_a.py", "import os\ndef test_a(): raise Exception(os.environ['TOKEN'])")
    felloe.pipeline("""
        steps.t.secrets = ["TOKEN"]
        steps.t.test = { files = "*.py", command = "pytest -rN {{ case }} --junitxml {{ junit }}" }
    """)
    felloe.run(env={"TOKEN": "hunter2-" * 20}, status=1)
    for path in felloe("report", status=1).stdout.splitlines():
        assert "Exception: ***" in Path(path).read_text()
        assert "hunter2" not in Path(path).read_text()


GRID = """
    axes = { gpu = ["cuda", "rocm"], python = ["3.11", "3.12", "3.13"] }
    exclude = [{ gpu = "rocm", python = "3.11" }]
    [steps.t]
    each = ["gpu", "python"]
    inputs = []
    test.cases = ["a", "b"]
    test.command = "true"
"""


def test_the_matrix_is_a_grid_and_cached_jobs_keep_their_tests(felloe):
    felloe.pipeline(GRID)
    felloe.run("--only", "gpu=cuda")
    felloe.forget()
    felloe.run()
    found = reports(felloe)
    assert [len(found.page.find(scope=scope)) for scope in ("row", "col")] == [2, 3]
    cells = [tag["class"] for tag in found.page.find(section="matrix", tag="a")]
    assert cells == ["cell cached"] * 3 + ["cell succeeded"] * 2
    assert found.page.texts["cache"].split()[-3:] == ["t", "3", "2"]
    assert len(found.page.find(section="timeline", tag="i")) == 2
    tests = {(test.get("classname"), test.get("name")) for test in found.junit.iter("testcase")}
    assert len(tests) == 10


def test_the_timeline_has_a_lane_for_each_gpu(felloe):
    felloe.pipeline("""
        [steps.t.test]
        cases = ["a", "b"]
        gpus = 1
        timeout = "60s"
        command = "touch {{ case }}; until [[ -e a && -e b ]]; do sleep 0.01; done"
    """)
    felloe.run("--gpus", "rocm:2")
    page = reports(felloe).page
    assert [
        tag["title"] for tag in page.find(section="timeline", tag="span") if "title" in tag
    ] == [
        "jobs",
        "rocm:0",
        "rocm:1",
    ]
    assert len(page.find(section="timeline", **{"class": "passed"})) == 2


def test_a_sweep_is_timed_on_the_cases_that_every_size_ran(felloe):
    felloe.write("launch", 'n=$1; shift; for i in $(seq $n); do "$@" & done; wait')
    felloe.pipeline("""
        axes.ranks = ["4", "1", "2"]
        [steps.t]
        each = ["ranks"]
        test.ranks-per-node = "{{ ranks }}"
        test.launcher = "sh launch {{ ranks }}"
        test.cases = ["shared", "only-{{ ranks }}"]
        test.command = "[[ {{ case }} != only-2 ]]"
    """)
    felloe.run("-k", status=1)
    found = reports(felloe)
    (sweep,) = found.json["scaling"]
    one, two, four = sweep["points"]
    assert (sweep["unit"], sweep["common_cases"]) == ("ranks", 1)
    assert [one["ranks"], two["ranks"], four["ranks"]] == [1, 2, 4]
    assert four["seconds"] == found.json["jobs"][0]["cases"][0]["attempts"][0]["seconds"]
    assert four["efficiency"] == pytest.approx(one["seconds"] / four["seconds"] / 4)
    assert two["seconds"] is None
    assert len(found.page.find(section="scaling", tag="circle")) == 2
    assert "Efficiency" in found.markdown.texts[None]


def test_a_job_that_runs_out_of_time_is_an_error_beside_the_cases_it_passed(felloe):
    felloe.pipeline("""
        steps.t.timeout = "2s"
        steps.t.test = { cases = ["0", "600", "601"], command = "sleep {{ case }}" }
    """)
    felloe.run(status=1)
    assert reports(felloe).outcomes("t") == {"0": "", "600": "error", "601": "error", "t": "error"}


def test_report_takes_a_run_a_folder_and_a_format(felloe):
    felloe.pipeline("""
        params.c.default = "true"
        steps.t.test = { cases = ["a"], command = "env {{ params.c }}" }
    """)
    felloe.run()
    felloe.run("--set", "c=false", status=1)
    paths = felloe("report", "1", "-o", "out/put").stdout.splitlines()
    assert paths[0] == str(felloe.folder / "out/put/report.html")
    assert Reports(felloe.folder / "out/put").outcomes("t") == {"a": ""}
    assert "run 2 failed" in felloe("report", "--format", "markdown", status=1).stdout
    assert felloe.json("report", "1")["ok"]
    assert "write html, junit" in felloe("report", "--format", "pdf", status=2).stderr
    assert not felloe.json("report", "7", status=2)["ok"]


def test_damaged_details_do_not_hide_a_failure(felloe):
    felloe.pipeline('steps.t.test = { cases = ["a"], command = "false" }')
    felloe.run(status=1)
    (details,) = felloe.folder.glob(".felloe/runs/1/*.details.json")
    details.write_text(details.read_text()[:50])
    felloe("report", status=1)
    assert reports(felloe).outcomes("t") == {"t": "error"}


def test_a_summary_of_many_failures_fits_github(felloe):
    felloe.write("noise", "😀" * 5000)
    felloe.pipeline('steps.t.test = { cases-from = "seq 120", command = "cat noise; false" }')
    felloe.run(status=1)
    assert len(felloe("report", "--format", "markdown", status=1).stdout.encode()) < 1 << 20
    assert len(reports(felloe).junit.findall(".//failure")) == 120


def test_the_report_folder_keeps_the_latest_run(felloe):
    felloe.pipeline('steps.a.run = "test ! -e broken"')
    first = felloe.json("run", "--report-dir=reports")["run"]
    felloe.write("broken", "")
    felloe("run", "--report-dir=reports", status=1)
    felloe("resume", first, status=None)
    assert not json.loads((felloe.folder / "reports/report.json").read_text())["ok"]


def test_a_killed_run_leaves_no_older_report_to_be_collected(felloe):
    felloe.pipeline('steps.a.run = "test ! -e broken || kill -9 $PPID"')
    felloe("run", "--report-dir=reports")
    felloe.write("broken", "")
    felloe.write("reports/own.txt", "")
    felloe("run", "--report-dir=reports", status=-9)
    assert [path.name for path in (felloe.folder / "reports").iterdir()] == ["own.txt"]


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["{", "{}", '{"format": 1, "cases": [7]}', None])
def test_damaged_details_of_a_success_are_an_error(felloe, damage):
    felloe.pipeline('steps.t.test = { cases = ["a"], command = "true" }')
    felloe.run()
    details = felloe.folder / ".felloe/runs/1/t.details.json"
    details.write_text(damage) if damage else details.unlink()
    done = felloe("report", "--format=junit", status=1)
    assert "t.details.json cannot be read" in done.stderr
    assert ElementTree.fromstring(done.stdout).get("errors") == "1"
    assert not felloe.json("report", status=1)["ok"]
    assert "cannot be read" in felloe("report", status=1).stderr
    assert "cannot be read" in reports(felloe).page.texts["failures"]


def test_a_report_replaces_only_a_report(felloe):
    felloe.pipeline('steps.a.run = "true"')
    summary = felloe.write("docs/summary.md", "mine")
    assert "replaced docs/summary.md" in felloe("run", "--report-dir=docs").stderr
    felloe.forget()
    assert "warning" not in felloe("run", "--report-dir=docs").stderr
    summary.write_text(summary.read_text() + "my remark")
    felloe("report", "-o", "docs")
    first, second = (
        path.read_text() for path in sorted(felloe.folder.glob(".felloe-displaced/*/*/*"))
    )
    assert (first, second[-9:]) == ("mine", "my remark")
