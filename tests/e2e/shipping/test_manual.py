"""The man pages, as man shows them."""

import json
import os
import re
import subprocess

import pytest


def shown(felloe, *page):
    done = subprocess.run(
        ["man", "--warnings=w", "-l", "-"],
        input=felloe("manual", *page).stdout,
        env=os.environ | {"MANWIDTH": "200", "LC_ALL": "C.UTF-8"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stderr == ""
    return done.stdout


def helps(felloe, *path):
    """Each command's words with its --help, found through the --help above it."""
    text = felloe(*path, "--help").stdout
    for name in re.findall(r"^  (\S+)", text.partition("Subcommands:")[2], re.M):
        yield (*path, name), felloe(*path, name, "--help").stdout
        yield from helps(felloe, *path, name)


def test_every_command_has_a_section_with_the_options_of_its_help(felloe):
    parts = re.split(r"^   felloe (.*)\n", shown(felloe), flags=re.M)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    commands = {" ".join(path): text for path, text in helps(felloe)}
    assert list(sections) == list(commands)
    assert "wheel repair" in sections
    for name, text in commands.items():
        options = set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", text, re.M)) - {"--help"}
        assert set(re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", sections[name], re.M)) == options


def keys(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", {}).items()
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else []:
        yield from keys(part)


def test_every_key_is_described(felloe):
    page = shown(felloe, "felloe.toml")
    assert "wheel.jax-plugin.library: a string\n" in page
    found = list(keys(json.loads(felloe("schema").stdout)))
    assert len(found) > 100
    for name, key in found:
        assert f"{name}: " in page
        assert key["description"] in page


@pytest.mark.parametrize("command", ["manual", "completion"])
def test_an_unknown_name_is_bad_usage(felloe, command):
    assert "'tcsh'" in felloe(command, "tcsh", status=2).stderr
