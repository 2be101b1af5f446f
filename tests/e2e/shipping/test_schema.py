"""The JSON Schema agrees with felloe, as a real validator reads it."""

import json
import re
import subprocess
import tomllib

import jsonschema
import pytest

from harness import BINARY, REPO

FILES = [REPO / "felloe.toml", *REPO.glob("examples/**/felloe.toml"), *REPO.glob("recipes/*.toml")]
EXAMPLES = [
    pytest.param(file.read_text(), id=str(file.relative_to(REPO))) for file in sorted(FILES)
]
EXAMPLES += [
    pytest.param(text, id=page.name)
    for page in [REPO / "README.md", *sorted(REPO.glob("docs/**/*.md"))]
    for text in re.findall(r"```toml\n((?:#.*\n)*format = 1\n(?s:.*?))```", page.read_text())
]


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(subprocess.check_output([BINARY, "schema"]))
    kind = jsonschema.validators.validator_for(schema, default=None)
    kind.check_schema(schema)
    return kind(schema)


@pytest.mark.parametrize("text", EXAMPLES)
def test_every_example_is_valid(validator, text):
    validator.validate(tomllib.loads(text))


def verdicts(felloe, validator, line):
    path = felloe.pipeline(f"params.n.default = 2\nsteps.a.run = 'true'\n{line}")
    accepted = felloe("list", status=None).returncode == 0
    return accepted, validator.is_valid(tomllib.loads(path.read_text()))


@pytest.mark.parametrize(
    "line",
    [
        "steps.a.cpus = '{{ params.n }}'",
        "steps.a.gpus = 0",
        "steps.a.gpus = '{{ params.n }}'",
        "steps.a.gpus = { min = 0, max = 8 }",
        "steps.a.container = false",
        "steps.a.timeout = '1h 30m'",
        "steps.a.timeout = '{{ params.n }}s'",
        "steps.a.memory = '1.5 GiB'",
        "steps.a.memory = 1000000",
        "steps.a.retry = { attempts = 2, delays = '1s' }",
        "steps.a.env = { A = 1, B = true, PATH.prepend = ['x'] }",
        "steps.b.test = { cases = [1, 'two'], command = 'true' }",
        "axes.n = { from = 1, to = '{{ params.n }}' }",
        "defaults = { cmake.type = 'Debug', wheel.repair = false }",
    ],
)
def test_both_accept(felloe, validator, line):
    assert verdicts(felloe, validator, line) == (True, True)


@pytest.mark.parametrize(
    "line",
    [
        "step.b.run = 'true'",
        "steps.b.wheel.pyhton = '3.12'",
        "steps.b.wheel.python = 3.10",
        "axes.python = [3.10]",
        "steps.b.wheel = '.'",
        "steps.b.wheel.add = { from = 'x' }",
        "steps.b.git.replace = [{ form = 'x' }]",
        "steps.a.cmake.source = '.'",
        "steps.a.cpus = 0",
        "steps.a.cpus = '2'",
        "steps.a.always = 'yes'",
        "steps.a.timeout = 90",
        "steps.a.timeout = '90'",
        "steps.a.memory = 'much'",
        "steps.a.container = 'debian'",
        "steps.a.env.PATH.prefix = 'x'",
        "steps.a.needs = [['b']]",
        "profiles.p.run = 'true'",
        "params.m.defualt = 1",
    ],
)
def test_both_refuse(felloe, validator, line):
    assert verdicts(felloe, validator, line) == (False, False)


def test_the_format_is_required_and_keys_carry_their_help(validator):
    assert not validator.is_valid({"steps": {"a": {"run": "true"}}})
    step = validator.schema["properties"]["steps"]["additionalProperties"]
    assert step["properties"]["run"]["description"] == "A bash script"


def test_an_editor_is_shown_the_place_of_a_mistake(validator):
    text = "format = 1\nsteps.a = { wheel.pyhton = '3', gpus.min = -1 }"
    places = sorted(error.json_path for error in validator.iter_errors(tomllib.loads(text)))
    assert places == ["$.steps.a.gpus.min", "$.steps.a.wheel"]
