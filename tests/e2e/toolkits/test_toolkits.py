"""Choosing and installing toolkits, with the real micromamba and a stand-in for conda-forge."""

import base64
import json
import os
import platform
import shutil
import signal
import sys
import tarfile

import pytest
from channels import SUBDIR, channel_fixture, installed, nvcc  # noqa: F401
from projects import write_project

from engines import with_engines
from harness import REPO, log, output, wait_for

slow = pytest.mark.slow

STEP = """
    [steps.build]
    inputs = []
    toolkit.cuda = "99.1"
    run = "nvcc --version > {{ out }}/nvcc; cat $CUDA_HOME/include/cublas_v2.h"
"""


def own_cuda(folder, version, host_config=""):
    (folder / "include/crt").mkdir(parents=True)
    (folder / "include/crt/host_config.h").write_text(host_config)
    (folder / "include/cublas_v2.h").write_text("the machine's")
    (folder / "version.json").write_text(json.dumps({"cuda": {"version": f"{version}.3"}}))
    (folder / "bin").mkdir()
    (folder / "bin/nvcc").write_text(nvcc(version))
    (folder / "bin/nvcc").chmod(0o755)
    return str(folder)


def without_installers(felloe):
    felloe.env |= {"PATH": "/usr/bin:/bin", "MAMBA_EXE": "", "FELLOE_UV": "/nonexistent"}


def test_an_installed_cuda_that_matches_is_taken(felloe, tmp_path):
    without_installers(felloe)
    felloe.env["CUDA_PATH"] = own_cuda(tmp_path / "right", "99.1")
    felloe.env["CUDA_HOME"] = own_cuda(tmp_path / "wrong", "99.10")
    felloe.pipeline(STEP)
    job = felloe.run()["build"]
    assert "release 99.1," in output(job, "nvcc")
    assert log(job) == "the machine's"
    assert installed(felloe) == []


def test_a_missing_micromamba_is_an_error_that_says_how_to_get_it(felloe):
    without_installers(felloe)
    felloe.pipeline(STEP)
    said = felloe("run", status=1).stderr
    assert "micromamba was not found" in said
    assert "micromamba-installation" in said


def test_a_missing_python_with_no_installer_names_both(felloe):
    without_installers(felloe)
    write_project(felloe)
    felloe.pipeline('steps.wheel.wheel.python = "3.98"')
    said = felloe("run", status=1).stderr
    assert "Python 3.98 was not found" in said
    assert "pip install uv" in said
    assert "micromamba" in said


def test_a_compiler_that_nvcc_refuses_is_replaced_unless_the_step_names_it(felloe, tmp_path):
    without_installers(felloe)
    felloe.env["CUDA_HOME"] = own_cuda(tmp_path / "cuda", "99.1", "#error too new")
    felloe.pipeline(STEP)
    assert "gcc-13-glibc-2.28 has to be installed" in felloe("run", status=1).stderr
    felloe.pipeline(STEP + 'env.CXX = "g++"')
    assert felloe.state() == "succeeded"


def test_nvcc_is_told_of_the_compiler_that_cxx_names(felloe, tmp_path):
    felloe.env |= {"CUDA_HOME": own_cuda(tmp_path / "cuda", "99.1"), "CXX": "c++"}
    felloe.pipeline('steps.a = { toolkit.cuda = "99", run = "echo $NVCC_CCBIN $CUDAHOSTCXX" }')
    assert log(felloe.run()["a"]) == "c++ c++\n"


def test_rocm_is_chosen_among_the_installed(felloe, tmp_path):
    for variable, version in [("ROCM_PATH", "98.2.0"), ("ROCM_HOME", "99.4.1")]:
        (tmp_path / version / ".info").mkdir(parents=True)
        (tmp_path / version / ".info/version").write_text(f"{version}-76")
        felloe.env[variable] = str(tmp_path / version)
    step = 'steps.a = {{ toolkit.rocm = "{}", run = "echo $ROCM_HOME $HIP_PATH; echo $PATH" }}'
    felloe.pipeline(step.format("98.2"))
    root = tmp_path / "98.2.0"
    assert log(felloe.run()["a"]).startswith(f"{root} {root}\n{root}/bin:")
    felloe.pipeline(step.format("99.5"))
    said = felloe("run", status=1).stderr
    assert "ROCm 99.5 is not installed" in said
    assert "99.4.1 in" in said
    assert "rocm.docs" in said


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ('cuda = "12.6.3"', 'as in "12.6"'),
        ('cuda = ""', "toolkit.cuda is ''"),
        ('rocm = "latest"', "toolkit.rocm is 'latest'"),
        ('glibc = "2.29"', '"2.28"'),
        ('libraries = ["cudnn"]', "no toolkit.cuda"),
        ('cuda = "12.6", libraries = ["--help"]', "name a package"),
        ('cuda = "12.6", libraries = ["other::cudnn"]', "name a package"),
    ],
)
def test_mistakes_are_found_before_anything_runs(felloe, keys, expected):
    felloe.pipeline(f'steps.a = {{ toolkit = {{ {keys} }}, run = "true" }}')
    assert expected in felloe("run", status=2).stderr


@slow
def test_a_matrix_installs_each_version_once_and_then_needs_no_channel(felloe, channel, tmp_path):
    felloe.env["HOME"] = str(tmp_path)
    felloe.pipeline("""
        axes = { cuda = ["99.1", "99.2"], other = ["a", "b"] }
        [steps.build]
        each = ["cuda", "other"]
        toolkit = { cuda = "{{ cuda }}", libraries = ["cudnn"] }
        run = "nvcc --version; cd $CUDA_HOME; ls include lib64/"
    """)
    for name, job in felloe.run("-j4").items():
        version = "99.2" if "99.2" in name else "99.1"
        said = log(job).partition(f"release {version},")[2].split()
        assert {"cusolverDn.h", "cudnn.h", "libcudart.so", "libcudnn.so"} <= set(said)
        assert ("nvtx.h" in said) == (version == "99.2")
    assert channel.downloads.count("cuda-nvcc-impl-99.1-0.tar.bz2") == 1
    assert len(installed(felloe)) == 2
    assert not any(path.read_text() for path in tmp_path.glob(".conda/environments.txt"))
    without_installers(felloe)
    assert set(felloe.states().values()) == {"succeeded"}


@slow
def test_a_version_that_does_not_exist_is_named(felloe, channel):
    felloe.pipeline(STEP.replace("99.1", "99.3"))
    assert "conda-forge has no cuda-99.3" in felloe("run", status=1).stderr
    assert channel.downloads == []


@slow
def test_a_package_that_is_not_what_the_channel_says_is_refused(felloe, channel):
    path = channel.folder / "cuda-nvcc-impl-99.1-0.tar.bz2"
    shutil.copy(channel.folder / "cuda-nvcc-impl-99.2-0.tar.bz2", path)
    felloe.pipeline(STEP)
    said = felloe("run", status=1).stderr
    assert "while installing cuda-99.1" in said
    assert "libmamba" in said
    assert installed(felloe) == []


@slow
def test_a_lock_installs_from_a_mirror_with_a_login_and_only_by_its_hashes(felloe, channel):
    channel.add("gxx_impl_" + SUBDIR, "13", {})
    channel.add("sysroot_" + SUBDIR, "2.28", {})
    login = "me:Xq7-made-up"
    channel.server.login = "Basic " + base64.b64encode(login.encode()).decode()
    felloe.env["MAMBA_CHANNEL_ALIAS"] = channel.url.replace("//", f"//{login}@")
    felloe.pipeline(STEP)
    felloe("lock")
    lock = felloe.folder / "felloe.lock"
    text = lock.read_text()
    assert login not in text

    digest = channel.records["cuda-nvcc-impl-99.1-0.tar.bz2"]["sha256"]
    lock.write_text(text.replace(digest, "0" * 64))
    assert (felloe.state(status=1), installed(felloe)) == ("failed", [])
    lock.write_text(text)
    job = felloe.run()["build"]
    assert "release 99.1," in output(job, "nvcc")
    assert login not in log(job)


@slow
def test_a_cuda_older_than_conda_forges_stays_the_machines_under_a_lock(felloe, channel, tmp_path):
    channel.add("gxx_impl_" + SUBDIR, "11", {})
    channel.add("sysroot_" + SUBDIR, "2.28", {})
    felloe.env["CUDA_HOME"] = own_cuda(tmp_path / "cuda", "11.8")
    felloe.pipeline(STEP.replace("99.1", "11.8"))
    felloe("lock")
    assert "release 11.8," in output(felloe.run()["build"], "nvcc")


def test_a_dry_run_installs_nothing(felloe, channel):
    felloe.pipeline(STEP)
    assert felloe.states("-n") == {"build": "pending"}
    assert "will run" in felloe("why", "build").stdout
    assert channel.downloads == []
    assert installed(felloe) == []


@slow
def test_a_hit_needs_the_same_packages_but_not_the_same_folders(felloe, channel, tmp_path):
    felloe.pipeline(STEP)
    felloe.env["FELLOE_REMOTE_CACHE"] = str(tmp_path / "shared")
    assert felloe.state() == "succeeded"

    def elsewhere(name):
        other = felloe.clone(name)
        other.env = felloe.env | {"FELLOE_CACHE_DIR": str(tmp_path / f"{name}-cache")}
        return other.state(env={"CUDA_HOME": f"/{name}"})

    assert elsewhere("second") == "cached"
    header = {f"targets/{platform.machine()}-linux/include/cublas_v2.h": "mended"}
    channel.add("libcublas-dev", "99.1.1", header, ["cuda-version 99.1"])
    assert elsewhere("third") == "succeeded"


@slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_install_leaves_no_toolkit(felloe, channel, how):
    felloe.pipeline(STEP)
    channel.gate.clear()
    process = felloe.start("run")
    wait_for(lambda: channel.downloads)
    process.send_signal(how)
    process.communicate()
    assert installed(felloe) == []
    channel.gate.set()
    assert felloe.state() == "succeeded"
    assert len(list(felloe.cache.rglob("nvcc"))) == 1


@slow
def test_two_runs_can_install_the_same_at_once(felloe, channel):
    felloe.pipeline(STEP.replace("inputs = []", ""))
    other = felloe.clone("other")
    other.env = felloe.env
    channel.gate.clear()
    runs = [one.start("run") for one in (felloe, other)]
    wait_for(lambda: channel.downloads and any(other.folder.glob(".felloe/runs/1/build.log")))
    wait_for(lambda: any(felloe.folder.glob(".felloe/runs/1/build.log")))
    felloe("cache", "gc", "--max-size=0", "--grace=0")
    channel.gate.set()
    assert [run.communicate() and run.returncode for run in runs] == [0, 0]
    assert channel.downloads.count("cuda-nvcc-impl-99.1-0.tar.bz2") == 1


@slow
def test_gc_removes_a_toolkit_unless_a_job_is_using_it(felloe, channel):
    felloe.pipeline("""
        [steps.a]
        toolkit.cuda = "99.1"
        run = "touch started; until test -e go; do sleep 0.02; done; nvcc"
    """)
    process = felloe.start("run")
    wait_for((felloe.folder / "started").exists)
    assert felloe.json("cache", "gc", "--max-size=0")["toolkits"] == 1
    (felloe.folder / "go").touch()
    assert process.wait() == 0
    assert felloe.json("cache", "gc")["toolkits"] == 1
    assert felloe.json("cache", "gc", "--max-size=0")["removed"]["toolkits"] == 1
    assert installed(felloe) == []


@slow
def test_the_limit_pushes_out_the_toolkit_that_was_used_first(felloe, channel):
    felloe("cache", "limit", "1kB")
    for version in ("99.1", "99.2"):
        felloe.pipeline(STEP.replace("99.1", version))
        felloe.run()
        assert [name[:9] for name in installed(felloe)] == [f"cuda-{version}"]


def test_gc_goes_by_the_last_use_of_each_tools_folder(felloe):
    names = ["containers/images", "containers/cache-7", "sccache/results/a.cu", "uv"]
    for name in [*names, "sccache/results/b.cu"]:
        (felloe.cache / name).mkdir(parents=True)
        (felloe.cache / name / "file").write_bytes(bytes(1000))
    for name in names:
        os.utime(felloe.cache / name, (0, 0))
    answer = felloe.json("cache", "gc", env={"FELLOE_UV": "/nonexistent"})
    assert (answer["removed"]["bytes"], answer["bytes"]) == (4000, 1000)
    assert (felloe.cache / "sccache/results/b.cu/file").exists()


@slow
def test_a_missing_python_comes_from_conda_forge(felloe, channel):
    # pyenv's shims are slow to say that they lack it.
    felloe.env |= {"PATH": "/usr/bin:/bin", "MAMBA_EXE": shutil.which("micromamba")}
    write_project(felloe)
    felloe.pipeline('steps.wheel.wheel.python = "3.98"')
    assert "python-3.98 has to be installed" in felloe.run("-n")["wheel"]["reason"]
    assert felloe.state() == "succeeded"
    assert [name[:11] for name in installed(felloe)] == ["python-3.98"]
    assert felloe.state() == "cached"


@slow
def test_a_missing_python_comes_from_uv_without_micromamba(felloe, tmp_path):
    """The download is a stand-in, which starts the tests' own Python."""
    real = os.path.realpath(sys.executable)
    program = felloe.write("../python/bin/python3.98", f'#!/bin/sh\nexec {real} "$@"\n')
    program.chmod(0o755)
    (program.parent / "python3").symlink_to(program.name)
    data = "# system configuration generated and used by the sysconfig module\n"
    data += "build_time_vars = {'prefix': '/install'}\n"
    felloe.write("../python/lib/python3.98/_sysconfigdata__linux.py", data)
    with tarfile.open(tmp_path / "python.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "python", "python")
    download = {"name": "cpython", "major": 3, "minor": 98, "patch": 0, "os": "linux"}
    download |= {"arch": {"family": platform.machine()}, "libc": "gnu"}
    download["url"] = (tmp_path / "python.tar.gz").as_uri()
    (tmp_path / "downloads.json").write_text(json.dumps({"only": download}))
    without_installers(felloe)
    felloe.env["FELLOE_UV"] = str(REPO / "build/venv/bin/uv")
    felloe.env["UV_PYTHON_DOWNLOADS_JSON_URL"] = str(tmp_path / "downloads.json")
    write_project(felloe)
    felloe.pipeline('steps.wheel.wheel.python = "3.98"')
    assert felloe.state() == "succeeded"
    (settings,) = felloe.cache.glob("toolkits/*/lib/python3.98/_sysconfigdata__linux.py")
    assert f'"{settings.parents[2]}"' in settings.read_text()


@pytest.mark.parametrize("options", [[], ["--detach"]])
def test_on_slurm_the_submitting_host_installs(felloe, slurm, channel, tmp_path, options):
    noting = felloe.write(
        "../micromamba",
        f"""
        #!/bin/sh
        echo "${{SLURM_JOB_ID-here}}" >> {tmp_path}/places
        exec {shutil.which("micromamba")} "$@"
        """,
    )
    noting.chmod(0o755)
    felloe.env["MAMBA_EXE"] = str(noting)
    felloe.pipeline(STEP + 'slurm.poll = "300ms"\nexport = "dist"')
    felloe("run", *options)
    wait_for((felloe.folder / "dist/nvcc").exists)
    assert "release 99.1," in (felloe.folder / "dist/nvcc").read_text()
    assert set((tmp_path / "places").read_text().split()) == {"here"}
    wait_for(lambda: not slurm.live())


@with_engines("podman")
def test_an_image_that_lacks_the_toolkit_gets_the_caches(contained, channel):
    channel.serve(contained)
    contained.pipeline(STEP + 'env.CXX = "none"')
    assert "release 99.1," in output(contained.run()["build"], "nvcc")
    assert contained.state() == "cached"
    assert contained.json("cache", "gc", "--max-size=0")["removed"]["tool_caches"] >= 2
    assert list(contained.cache.glob("containers/*/*")) == []
