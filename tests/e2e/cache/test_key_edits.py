"""After any edit, a cached run gives what --force gives, and an idle edit rebuilds nothing."""

import os
import random
import subprocess
import sys
import zipfile

import pytest
from projects import write_project

from harness import Felloe

PIPELINE = """
    params.level.default = "0"

    [steps.generate]
    inputs = ["data"]
    run = '''
    { timeout 60 tool; cat data/*; cat "$OUTSIDE/optional.txt" || true; } > {{ out }}/text
    echo {{ params.level }} >> {{ out }}/text
    '''
    env.OUTSIDE = "@OUTSIDE@"

    [steps.native]
    cmake.source = "native"

    [steps.wheel]
    wheel.source = "python"
    env.BEFORE = "cp {{ steps.generate.out }}/text demo/a.a; echo W | cpp -P -includew.h > demo/b.b"

    [steps.tests]
    inputs = []
    test.install = ["{{ steps.wheel.out }}", "-r requirements.txt"]
    test.cases = ["check"]
    test.command = "{ python check.py; {{ steps.native.out }}/bin/a; } > {{ out }}/seen"
"""

CMAKE = """
    cmake_minimum_required(VERSION 3.20)
    set(CMAKE_C_COMPILER_FORCED ON)
    project(a C)
    find_path(EXTRA felloe_extra.h)
    add_executable(a a.c)
    target_compile_definitions(a PRIVATE EXTRA=$<BOOL:${EXTRA}>)
    install(TARGETS a)
"""

MAIN = """
    #include <n.h>
    int printf(const char*, ...);
    int main(void) { printf("%d %d %d %d %d", N, EXTRA, FLAG, FROM_FILE, @); }
"""


class Project:
    """Each edit takes a small number, so that earlier states come back."""

    def __init__(self, felloe):
        self.felloe = felloe
        self.outside = felloe.folder.parent / "outside"
        self.level = 0
        felloe.pipeline(PIPELINE.replace("@OUTSIDE@", str(self.outside)))
        felloe.write("native/CMakeLists.txt", CMAKE)
        felloe.write("README", "")
        for folder in ("first/include", "second/include", "first/bin", "wheels"):
            (self.outside / folder).mkdir(parents=True)
        write_project(Felloe(felloe.folder / "python", felloe.cache))
        felloe.env |= {
            "CPATH": f"{self.outside}/first/include:{self.outside}/second/include",
            "CMAKE_PREFIX_PATH": f"{self.outside}/first",
            "PIP_NO_INDEX": "1",
        }
        self.edits = [getattr(self, name) for name in dir(self) if name.startswith("edit_")]
        self.idle_edits = [getattr(self, name) for name in dir(self) if name.startswith("idle_")]
        self.last = dict.fromkeys(self.edits, 0)
        for edit in self.edits:
            edit(0)

    def put(self, name, text):
        """Outside the project. Without a text, the file is removed."""
        path = self.outside / name
        if text is None:
            path.unlink(missing_ok=True)
        else:
            self.felloe.write(path, text).chmod(0o755)

    def edit_data(self, n):
        self.felloe.write(f"data/{n % 2}", str(n))

    def edit_c_source(self, n):
        self.felloe.write("native/a.c", MAIN.replace("@", str(n)))

    def edit_python_source(self, n):
        self.felloe.write("python/demo/__init__.py", f"ANSWER = {n}")

    def edit_test(self, n):
        self.felloe.write("check.py", f"import demo, dep, helper\nprint(demo.ANSWER, dep.V, {n})")

    def edit_helper(self, n):
        self.felloe.write("helper.py", f"print({n})")

    def edit_header(self, n):
        self.put("second/include/n.h", f"#define N {n}")

    def edit_wheels_header(self, n):
        self.put("second/include/w.h", f"#define W {n}")

    def edit_shadowing_header(self, n):
        self.put("first/include/n.h", f"#define N 1{n}" if n else None)

    def edit_optional_dependency(self, n):
        self.put("first/include/felloe_extra.h", "" if n else None)

    def edit_optional_file(self, n):
        self.put("optional.txt", str(n) if n else None)

    def edit_tool(self, n):
        for name in ("second", "third"):
            self.put(f"{name}/bin/tool", f"#!/bin/sh\necho {name} {n}")

    def edit_shadowing_tool(self, n):
        self.put("first/bin/tool", f"#!/bin/sh\necho first {n}" if n == 1 else None)

    def edit_path(self, n):
        folders = [f"{self.outside}/{name}/bin" for name in ("first", "third" if n else "second")]
        self.felloe.env["PATH"] = ":".join([*folders, os.environ["PATH"]])

    def edit_variable(self, n):
        self.felloe.env["CFLAGS"] = f"-DFLAG={n} @{self.outside}/flags"

    def edit_response_file(self, n):
        self.put("flags", f"-DFROM_FILE={n}")

    def edit_param(self, n):
        self.level = n

    def edit_requirement(self, n):
        self.felloe.write("requirements.txt", f"-f {self.outside}/wheels\ndep<={n + 1}")

    def edit_required_wheel(self, n):
        for version in (1, 2):
            info = f"dep-{version}.dist-info"
            files = {
                "dep.py": f"V = {version}{n}",
                f"{info}/METADATA": f"Metadata-Version: 2.1\nName: dep\nVersion: {version}\n",
                f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                f"{info}/RECORD": "",
            }
            path = self.outside / f"wheels/dep-{version}-py3-none-any.whl"
            with zipfile.ZipFile(path, "w") as wheel:
                for name, text in files.items():
                    wheel.writestr(zipfile.ZipInfo(name), text)

    def idle_touch(self, _):
        files = [*self.outside.rglob("*"), *self.felloe.folder.glob("[!.w]*/**/*")]
        subprocess.run(["touch", *files], check=True)

    def idle_unread_file(self, n):
        self.felloe.write("README", str(n))

    def idle_unused_header_and_tool(self, n):
        self.put("second/include/unused.h", str(n))
        self.put("second/bin/unused", str(n))

    def idle_variable(self, n):
        self.felloe.env["UNRELATED"] = str(n)

    def idle_comment(self, n):
        with (self.felloe.folder / "felloe.toml").open("a") as file:
            file.write(f"# {n}\n")

    def run(self, *flags):
        """The jobs that were cached, and the outputs of all."""
        jobs = self.felloe.run("--set", f"level={self.level}", *flags)
        return {name for name, job in jobs.items() if job["state"] == "cached"}, self.outputs()

    def outputs(self):
        files = self.felloe.folder.glob(".felloe/jobs/*/out/**/*")
        return {path: path.read_bytes() for path in files if path.is_file()}


@pytest.mark.parametrize(
    ("seed", "count"),
    [pytest.param(1, 3, marks=pytest.mark.slow), pytest.param(2, 300, marks=pytest.mark.proof)],
)
def test_random_edits(felloe, seed, count):
    project = Project(felloe)
    project.idle_unused_header_and_tool(0)
    chance = random.Random(seed)
    _, expected = project.run()
    assert len(expected) == 4
    for number in range(count):
        edit = chance.choice(project.edits + project.idle_edits)
        n = chance.randrange(3)
        edit(n)
        print(number, edit.__name__, n, file=sys.stderr)
        cached, outputs = project.run()
        if project.last.get(edit, n) == n:
            assert cached == {"generate", "native", "wheel", "tests"}
        else:
            project.last[edit] = n
            # The others have only just run, on what these gave them.
            expected = outputs
            if cached:
                project.run("--force", *cached)
                expected = project.outputs()
        assert outputs == expected
