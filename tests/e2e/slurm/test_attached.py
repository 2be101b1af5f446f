import signal
import time

import pytest
from sites import WAITS, await_start, outcome, release, status, wrap

from harness import Felloe, log, output, wait_for


def test_a_profile_moves_the_same_file_to_the_cluster(felloe, slurm):
    felloe.write("upstream/file", "content")
    felloe.commit(cwd=felloe.folder / "upstream")
    felloe.pipeline("""
        [profiles.own]
        slurm = { partition = "gpu", poll = "300ms" }
        [steps.source]
        git.url = "upstream"
        [steps.build]
        inputs = []
        export = "dist"
        run = "cp {{ steps.source.out }}/file {{ out }}; echo on $SLURMD_NODENAME"
        [steps.here]
        slurm = false
        needs = ["build"]
        run = "test -z ${SLURM_JOB_ID-} && test -e dist/file"
    """)
    before = slurm.jobs()
    jobs = felloe.run("--profile=own")
    assert slurm.jobs() - before == {jobs["build"]["slurm_id"]}
    assert log(jobs["build"]) == f"on {jobs['build']['hosts'][0]}\n"
    assert felloe.states("--profile=own")["build"] == "cached"
    assert len(slurm.jobs() - before) == 1


def test_keys_become_options_and_any_can_be_added_or_removed(felloe, slurm):
    felloe.pipeline("""
        [steps.a]
        nodes = 2
        cpus = 3
        gpus = { vendor = "rocm", min = 2 }
        memory = "1GiB"
        timeout = "90m"
        env.GIVEN = "a, b"
        slurm = { account = "lab", options = { comment = "a=b", no-requeue = false } }
        run = "echo $ROCR_VISIBLE_DEVICES {{ job.gpus }} {{ job.cpus }} $GIVEN > {{ out }}/seen"
        [steps.b]
        slurm = { exclusive = true, qos = "fast", constraint = "big" }
        default = false
        run = "true"
    """)
    job = felloe.run()["a"]
    assert output(job, "seen") == "0,1 2 3 a, b\n"
    assert len(job["hosts"]) == 2
    wanted = {
        "TimeLimit": "01:30:00",
        "Account": "lab",
        "Comment": "a=b",
        "Requeue": "1",
        "MinMemoryNode": "1G",
        "CPUs/Task": "3",
    }
    assert slurm.show(job["slurm_id"]).items() >= wanted.items()
    command = felloe.run("b", "--dry-run")["b"]["commands"][0].split()
    assert {"--exclusive", "--qos=fast", "--constraint=big", "--no-requeue"} <= set(command)


def test_jobs_on_one_node_each_see_their_own_gpu(felloe, slurm):
    felloe.pipeline(f"""
        axes.n = ["a", "b"]
        [steps.s]
        each = ["n"]
        gpus.vendor = "rocm"
        slurm.options.nodelist = "n1"
        run = "echo $ROCR_VISIBLE_DEVICES ${{CUDA_VISIBLE_DEVICES-}}; {WAITS}"
    """)
    driver = felloe.start("run", "--json")
    await_start(felloe, "s[n=a]", "s[n=b]")
    release(felloe)
    assert sorted(log(job) for job in outcome(driver, 0).values()) == ["0\n", "1\n"]


def test_an_outer_job_and_the_users_filters_do_not_leak_in(felloe, slurm):
    felloe.pipeline("""
        [steps.a]
        run = 'echo "$SLURM_NTASKS ${SRUN_CPUS_PER_TASK-} ${TOKEN-} ${CUDA_VISIBLE_DEVICES-}"'
        [steps.b]
        secrets = ["TOKEN"]
        run = 'echo "$TOKEN"'
    """)
    felloe.env |= {
        "SLURM_JOB_ID": "99999",
        "SLURM_NTASKS": "64",
        "SRUN_CPUS_PER_TASK": "9",
        "SBATCH_WAIT": "1",
        "SQUEUE_PARTITION": "other",
        "TOKEN": "s3cret-value",
        "CUDA_VISIBLE_DEVICES": "7",
    }
    jobs = felloe.run()
    assert (log(jobs["a"]).strip(), log(jobs["b"])) == ("1", "***\n")
    stored = [path for path in (felloe.folder / ".felloe").rglob("*") if path.is_file()]
    assert not any(b"s3cret-value" in path.read_bytes() for path in stored)


@pytest.mark.parametrize("name", ["100%j it's $(odd)|", "back\\slash%j"])
def test_a_project_whose_path_slurm_or_a_shell_could_misread(felloe, slurm, name):
    other = Felloe(felloe.folder / name, felloe.cache)
    other.env = felloe.env
    other.pipeline('[steps.a]\nrun = "echo fine"')
    assert log(other.run()["a"]) == "fine\n"


def test_it_keeps_to_the_queue_limit_and_asks_once_per_interval(felloe, slurm):
    wrap(felloe, "squeue", f'echo >> {felloe.folder}/asked; exec $real "$@"')
    wrap(felloe, "sbatch", f'/usr/bin/squeue -h | wc -l >> {felloe.folder}/queued; exec $real "$@"')
    felloe.pipeline("""
        defaults.slurm.max-queued = 3
        axes.n = { from = 1, to = 9 }
        steps.a.each = ["n"]
        steps.a.run = "until [ $(wc -l < queued) -ge 3 ]; do sleep 0.1; done"
    """)
    began = time.monotonic()
    felloe.run("-j1")
    assert max(map(int, (felloe.folder / "queued").read_text().split())) == 2
    assert (felloe.folder / "asked").read_text().count("\n") <= 1 + (time.monotonic() - began) / 0.3


def test_ctrl_c_cancels_running_and_pending_jobs(felloe, slurm):
    felloe.pipeline(f"""
        steps.a.run = "{WAITS}"
        steps.b = {{ slurm.options.begin = "now+1hour", run = "true" }}
    """)
    driver = felloe.start("run", "--json")
    await_start(felloe, "a")
    wait_for(lambda: status(felloe)["b"]["reason"] == "BeginTime")
    wait_for(lambda: status(felloe)["a"]["state"] == "running")
    driver.send_signal(signal.SIGINT)
    assert {job["state"] for job in outcome(driver, 130).values()} == {"cancelled"}
    assert not slurm.live()


def test_resume_adopts_live_jobs_and_submits_nothing_twice(felloe, slurm):
    felloe.pipeline(f"""
        steps.first = {{ slurm = false, run = "echo >> firsts" }}
        steps.a = {{ needs = ["first"], run = "{WAITS}" }}
        steps.b = {{ needs = ["a"], run = "true" }}
    """)
    before = slurm.jobs()
    driver = felloe.start("run")
    job = await_start(felloe, "a")
    driver.kill()
    driver.wait()
    assert [job["state"] for job in status(felloe).values()] == ["succeeded", "running", "pending"]
    assert "run 1 still has 1 job on Slurm" in felloe("run", status=1).stderr
    felloe.write("felloe.toml", "broken meanwhile")
    driver = felloe.start("resume", "--json")
    release(felloe)
    assert outcome(driver, 0)["a"]["slurm_id"] == job
    assert len(slurm.jobs() - before) == 2
    assert (felloe.folder / "firsts").read_text() == "\n"


def test_a_submission_whose_answer_was_lost_is_found_again(felloe, slurm):
    wrap(
        felloe, "sbatch", '$real "$@" >/dev/null; echo "Socket timed out on send/recv" >&2; exit 1'
    )
    felloe.pipeline('steps.a.run = "true"')
    before = slurm.jobs()
    assert felloe.state() == "succeeded"
    wrap(felloe, "sbatch", 'kill -9 $PPID; sleep 1; $real "$@" >/dev/null')
    felloe("run", status=-9)
    felloe("resume")
    assert len(slurm.jobs() - before) == 2


def test_modules_load_where_the_job_runs_and_enter_the_key(felloe, slurm):
    module = felloe.write("modules/kit/1.lua", 'setenv("KIT_HOME", "/first")')
    felloe.env["MODULEPATH"] = str(felloe.folder / "modules")
    felloe.pipeline("""
        steps.a = { inputs = [], modules = ["kit/1"], run = "echo $KIT_HOME > {{ out }}/seen" }
        steps.b = { default = false, modules = ["absent"], run = "true" }
    """)
    assert output(felloe.run()["a"], "seen") == "/first\n"
    assert felloe.state() == "cached"
    module.write_text('setenv("KIT_HOME", "/second")')
    assert output(felloe.run()["a"], "seen") == "/second\n"
    assert felloe.run("b", status=1)["b"]["reason"] == "`module load absent` failed"
    # From a shell that has it loaded already.
    script = '. /etc/profile.d/lmod.sh && module load kit/1 && exec "$@"'
    felloe.program[:0] = ["bash", "-c", script, "bash"]
    assert output(felloe.run("--force")["a"], "seen") == "/second\n"


@pytest.mark.parametrize(("gres", "asks"), [("nvme:1", True), ("nvme:1,gpu:2", False)])
def test_only_a_gres_with_gpus_replaces_the_request_for_them(felloe, gres, asks):
    felloe.pipeline(f"""
        [steps.a]
        gpus = 2
        slurm.options = {{ gres = "{gres}", gpu-bind = "closest" }}
        run = "true"
    """)
    assert ("--gpus-per-node=2" in felloe.run("--dry-run")["a"]["commands"][0]) == asks


def test_a_partition_that_a_variable_chooses_is_in_the_key(felloe, slurm):
    felloe.pipeline('steps.a = { inputs = [], gpus = { vendor = "rocm", min = 1 }, run = "true" }')
    assert [felloe.state(), felloe.state()] == ["succeeded", "cached"]
    assert felloe.state(env={"SBATCH_PARTITION": "absent"}, status=1) == "failed"


def test_nodes_notice_that_they_export_different_files_under_one_name(felloe, slurm):
    felloe.pipeline("""
        axes.x = ["a", "b"]
        params.differ.default = false
        [steps.s]
        each = ["x"]
        export = "dist"
        run = "(! {{ params.differ }} || echo {{ x }}) > {{ out }}/shared"
    """)
    felloe.run()
    assert "would export different files" in felloe("run", "--set=differ=true", status=1).stderr


def test_a_container_runs_inside_a_job_and_does_not_outlive_scancel(contained, slurm):
    slurm.serve(contained)
    contained.pipeline(f'steps.a.run = "cp /etc/flavour .; {WAITS}"')
    driver = contained.start("run", "--json")
    slurm("scancel", await_start(contained, "a"))
    assert outcome(driver, 1)["a"]["state"] == "cancelled"
    assert (contained.folder / "flavour").read_text() == "base\n"
    wait_for(lambda: contained.engine.containers() == [])
