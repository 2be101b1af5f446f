"""src/ keeps to the layers and the seams that ARCHITECTURE.md describes."""

import re

import pytest

from harness import REPO

SRC = REPO / "src"
# Each file's code, without its comments.
SOURCES = {
    str(path.relative_to(SRC)): re.sub(r"(^|\s)//.*", "", path.read_text())
    for path in SRC.rglob("*.[ch]pp")
}
ACTIONS = re.findall(r"FELLOE_ACTION\((\w+)\)", (SRC / "actions/list.def").read_text())


def allowed_layers():
    """What each folder may use, directly or through another."""
    rows = re.findall(
        r"^\| `(\w+)` \|.*\| ([\w, ]*)\|$", (REPO / "ARCHITECTURE.md").read_text(), re.M
    )
    allowed = {}
    for layer, uses in rows:
        allowed[layer] = {layer}.union(*(allowed[used] for used in re.findall(r"\w+", uses)))
    return allowed


def includes(name):
    return re.findall(r'^#include ["<](.+)[">]', SOURCES[name], re.M)


def files_with(pattern, *, under="", outside=()):
    return sorted(
        name
        for name, code in SOURCES.items()
        if name.startswith(under) and not name.startswith(outside) and re.search(pattern, code)
    )


def folders_in(layer):
    return {name.split("/")[1] for name in SOURCES if re.match(rf"{layer}/\w+/", name)}


def test_includes_follow_the_layers():
    allowed = allowed_layers()
    assert set(allowed) == {name.split("/")[0] for name in SOURCES if "/" in name}
    faults = [
        f"{name} includes {header}"
        for name in SOURCES
        for header in includes(name)
        if header in SOURCES and "/" in name
        if header.split("/")[0] not in allowed[name.split("/")[0]]
    ]
    assert faults == []


def test_the_pipeline_starts_no_process_and_actions_only_through_their_context():
    starts = r"\b(run_process|capture|run_interactively|system|popen|fork|ask_python)\("
    # Installing a toolkit is no part of a job.
    finders = ("toolkit/toolkit", "toolkit/nvcc", "toolkit/cuda")
    assert files_with(starts, under=("pipeline/", "actions/", *finders)) == []


@pytest.mark.parametrize(
    "library", ["CLI/", "toml++/", "nlohmann/", "pugixml", "curl/", "archive", "pcre2", "openssl/"]
)
def test_a_library_is_confined_to_one_file(library):
    (user,) = files_with(f"#include <{re.escape(library)}")
    assert user.endswith(".cpp")


def test_an_action_is_a_folder_and_a_line_in_the_list():
    assert folders_in("actions") == {*ACTIONS, "compile"}


@pytest.mark.parametrize("action", ACTIONS)
def test_nothing_outside_an_actions_folder_knows_of_it(action):
    own = f"actions/{action}/"
    # The reports read the results of test cases, which is a stored format.
    assert files_with(f'#include "{own}(?!case_result.hpp)', outside=own) == []
    assert files_with(rf"define_{action}\b", outside=own) == []
    assert files_with(rf'\b(keys|member|find)[\[(]"{action}"[\])]', outside=own) == [
        # container.image is a key of another table.
        *(["pipeline/check_job.cpp"] if action == "image" else [])
    ]


def test_no_code_compares_an_actions_name_or_reads_its_keys_from_outside():
    compares = r'action\s*[=!]=\s*"|"\s*[=!]=\s*\S*action\b|is_one_of\(\S*action\b'
    assert files_with(compares) == []
    reads = r"(context_?\.settings|settings\(\))\["
    assert files_with(reads, outside="actions/") == []
    assert files_with(reads, under="actions/wheel/") == ["actions/wheel/wheel_spec.cpp"]


@pytest.mark.parametrize("system", sorted(folders_in("batch")))
def test_nothing_outside_a_batch_systems_folder_includes_it_or_reads_its_keys(system):
    knows = rf'"batch/{system}/|\b{system}::|\["{system}"\]'
    assert files_with(knows, outside=f"batch/{system}/") == []


def test_only_its_folder_runs_slurms_commands_or_reads_its_states():
    knows = r'"(sbatch|squeue|sacct|scancel|PENDING|COMPLETING|NODE_FAIL|TIMEOUT)"|"S(LURM|BATCH)_'
    # The MPI launcher starts ranks with srun. The watch only recognises a job's own sbatch.
    knowing = files_with(knows, outside=("batch/slurm/", "actions/test/"))
    assert knowing == ["base/process/watch.cpp"]


def test_the_engine_names_slurm_only_in_what_it_stores():
    stored = {'"slurm"', '"slurm_id"', '"slurm_token"', '"Slurm"'}
    for name in files_with("(?i)slurm", under=("engine/", "report/")):
        assert set(re.findall(r'(?i)"?\w*slurm\w*"?', SOURCES[name])) <= stored, name
