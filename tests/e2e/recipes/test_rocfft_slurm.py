"""A miniature rocFFT on a real Slurm with Open MPI. amdclang is a stand-in that calls mpicc."""

import json
import os
import re

import pytest
from actions.mpi import ENVIRONMENT
from miniature import recipe, script, states

from harness import is_alive, log, wait_for

CMAKE = """
    cmake_minimum_required(VERSION 3.20)
    project(rocfft C)
    set(CMAKE_SKIP_RPATH ON)
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY library/src)
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY clients/staging)
    add_library(rocfft SHARED rocfft.c)
    if(BUILD_CLIENTS AND ROCFFT_MPI_ENABLE)
      add_executable(rocfft_mpi_worker worker.c)
      target_link_libraries(rocfft_mpi_worker rocfft)
      configure_file(rocfft-test clients/staging/rocfft-test COPYONLY)
    endif()
"""

WORKER = r"""
    #include <mpi.h>
    #include <stdio.h>
    #include <stdlib.h>
    int transform(void);
    int main(int argc, char **argv) {
      int rank, one = transform(), sum;
      MPI_Init(&argc, &argv);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
      printf("seen %s %s %d/%d gpu %s %s %s\n", argv[1], argv[2], rank, sum,
             getenv("ROCR_VISIBLE_DEVICES"), getenv("KIT"), getenv("GIVEN"));
      return MPI_Finalize();
    }
"""

LISTER = """
    echo "asked $*" >&2
    printf '%s\\n' "Random seed: 1" Tokens: $TOKENS
"""

FOLDERS = ["--logdir", "the logs", "--builddir", "the build"]


@pytest.fixture
def site(felloe, slurm, tmp_path):
    felloe.env |= ENVIRONMENT | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    felloe.env |= {"LD_LIBRARY_PATH": "", "TOKENS": "a", "CCACHE_DIR": str(tmp_path / "ccache")}
    felloe.env["CCACHE_COMPILERTYPE"] = "gcc"
    for name in "amdclang", "amdclang++":
        script(felloe, tmp_path / "bin" / name, 'exec mpicc.openmpi "$@"')
    return slurm


def prebuilt(felloe, worker):
    """A build tree whose programs are scripts."""
    script(felloe, "the build/clients/staging/rocfft-test", LISTER)
    script(felloe, "the build/clients/staging/rocfft_mpi_worker", worker)


def wait(felloe, *words, **options):
    return recipe(felloe, "rocfft-slurm", *FOLDERS, "--reportwait", "yes", *words, **options)


def test_an_ini_file_builds_tests_on_each_size_and_reports(felloe, site):
    felloe.write("rocFFT/CMakeLists.txt", CMAKE)
    felloe.write("rocFFT/rocfft.c", "int transform(void) { return 1; }")
    felloe.write("rocFFT/worker.c", WORKER)
    script(felloe, "rocFFT/rocfft-test", LISTER)
    felloe.write("modules/kit/1.lua", 'setenv("KIT", "loaded")')
    felloe.env["MODULEPATH"] = str(felloe.folder / "modules")
    felloe.write(
        "site.ini",
        """
        [Defaults]
        --partition = gpu
        --acct = lab
        --build = True
        --ccache = 1
        --buildcraympi = yes
        --modules = kit/1
        --exports = GIVEN=1,2 TOKENS=only
        --gpuspernode = 2
        --maxnodes = 4
        --gpuidvar = SLURM_LOCALID
        """,
    )
    words = ["--config_file", "site.ini", *FOLDERS, "--srcdir", "rocFFT", "--maxnodes", "2"]
    submitted = felloe("recipe", "rocfft-slurm", *words, "--verbose", "1", "--json")
    assert json.loads(submitted.stdout)["detached"]
    assert "sbatch " in submitted.stderr
    wait_for(lambda: not site.live())

    jobs = {job["id"]: job for job in felloe.json("status")["jobs"]}
    assert list(jobs) == ["build", "mpi[nodes=1]", "mpi[nodes=2]", "report"]
    cache = (felloe.folder / "the build/CMakeCache.txt").read_text()
    for setting in (
        "KERNEL_CACHE_ENABLE.*=off",
        "CRAY_MPI_ENABLE.*=on",
        "C_COMPILER_LAUNCHER.*=ccache",
    ):
        assert re.search(setting, cache)
    assert "--parallel 8\n" in log(jobs["build"])
    largest = jobs["mpi[nodes=2]"]
    asked = "--gtest_filter=*multi_gpu*-*adhoc* --mp_lib mpi --mp_ranks 4 --mp_launch foo"
    assert f"asked {asked} --printtokens --ngpus 1\n" in log(largest)
    assert sorted(re.findall("^seen (.*)", log(largest), re.M)) == [
        f"--token only {rank}/4 gpu {rank % 2} loaded 1,2" for rank in range(4)
    ]
    wanted = {"Account": "lab", "TimeLimit": "02:00:00", "NumTasks": "4", "OverSubscribe": "NO"}
    assert site.show(largest["slurm_id"]).items() >= wanted.items()
    assert site.show(largest["slurm_id"])["TresPerNode"].endswith("gpu:2")

    logs = felloe.folder / "the logs"
    gathered = [path.read_text() for path in (logs / jobs["report"]["slurm_id"]).iterdir()]
    assert sorted(gathered) == sorted(log(jobs[name]) for name in list(jobs)[:3])
    assert re.search(
        rf"mpi.*succeeded.*\b{largest['slurm_id']}\b", (logs / "summary.md").read_text()
    )


def test_the_launcher_is_used_and_the_library_path_has_no_empty_entry(felloe, site, tmp_path):
    prebuilt(felloe, 'echo "ran $LAUNCHED <$LD_LIBRARY_PATH>"')
    script(felloe, tmp_path / "bin/launch", 'LAUNCHED=$1 exec "${@:2}"')
    job = wait(felloe, "--launcher", "launch mine")["mpi[nodes=1]"]
    assert f"ran mine <{felloe.folder}/the build/library/src>" in log(job)


def test_modules_in_one_word_and_programs_outside_the_build_tree(felloe, site, tmp_path):
    (felloe.folder / "the build").mkdir()
    lister = script(felloe, tmp_path / "else where/list", LISTER)
    worker = script(felloe, tmp_path / "else where/work", 'echo "ran $ONE $TWO"')
    for name in "ONE", "TWO":
        felloe.write(f"modules/{name}/1.lua", f'setenv("{name}", "loaded")')
    felloe.env["MODULEPATH"] = str(felloe.folder / "modules")
    words = ["--modules", "ONE/1 TWO/1", "--rocffttest", lister, "--worker", worker]
    assert "ran loaded loaded\n" in log(wait(felloe, *words, "--launcher", "env")["mpi[nodes=1]"])


def test_256_failures_fail_the_run_and_the_report_still_comes(felloe, site):
    prebuilt(felloe, "echo wrong result; exit 1")
    felloe.env["TOKENS"] = " ".join(map(str, range(256)))
    jobs = wait(felloe, "--launcher", "env", status=1)
    assert states(jobs) == {"mpi[nodes=1]": "failed", "report": "succeeded"}
    assert "256" in jobs["mpi[nodes=1]"]["reason"]
    [gathered] = felloe.folder.glob("the logs/*/*.log")
    assert "wrong result" in gathered.read_text()


def test_no_cases_is_a_failure(felloe, site):
    prebuilt(felloe, "true")
    jobs = wait(felloe, "--exports", "TOKENS=", status=1)
    assert jobs["mpi[nodes=1]"]["reason"] == "there are no test cases"


def test_a_case_that_hangs_is_ended_and_the_next_one_runs(felloe, site):
    prebuilt(felloe, "echo $$ > $2.pid; [[ $2 != hangs ]] || exec sleep 600")
    wait(felloe, "--case-timeout", "5s", "--exports", "TOKENS=hangs next", status=1)
    assert not is_alive(int((felloe.folder / "the build/hangs.pid").read_text()))
    assert (felloe.folder / "the build/next.pid").exists()


def test_after_a_failed_build_only_the_report_runs(felloe, site):
    felloe.write("rocFFT/CMakeLists.txt", 'project(rocfft NONE)\nmessage(FATAL_ERROR "no HIP")')
    felloe("recipe", "rocfft-slurm", *FOLDERS, "--build", "t", "--srcdir", "rocFFT")
    jobs = {job["id"]: job for job in felloe.json("resume", status=1)["jobs"]}
    assert states(jobs) == {"build": "failed", "mpi[nodes=1]": "skipped", "report": "succeeded"}
    [gathered] = felloe.folder.glob("the logs/*/build.log")
    assert "no HIP" in gathered.read_text()


def test_a_submitted_run_can_be_cancelled(felloe, site):
    prebuilt(felloe, "touch started; exec sleep 600")
    felloe("recipe", "rocfft-slurm", *FOLDERS, "--launcher", "env")
    wait_for((felloe.folder / "the build/started").exists)
    felloe("cancel")
    assert not site.live()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--builddir", "b"], "--logdir is required"),
        (["--logdir", "l"], "--builddir is required"),
        ([*FOLDERS, "--build", "yes"], "--srcdir is required"),
        ([*FOLDERS, "--build", "ture"], "true or false, not 'ture'"),
        ([*FOLDERS, "--maxnodes", "0"], "would do nothing"),
    ],
)
def test_bad_flags_submit_nothing(felloe, words, expected):
    assert expected in felloe("recipe", "rocfft-slurm", *words, status=2).stderr
    assert not list(felloe.folder.iterdir())


def test_a_dollar_in_gpuidvar_is_refused_before_anything_is_queued(felloe):
    words = [*FOLDERS, "--gpuidvar", "$SLURM_LOCALID"]
    assert "write it without $" in felloe("recipe", "rocfft-slurm", *words, status=2).stderr
