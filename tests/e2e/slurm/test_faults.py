"""Each fault is caused for real. Only one of these clusters has sacct."""

import os
import signal

import pytest
from sites import WAITS, await_start, outcome, release, status

from harness import is_alive, log, output, wait_for


def start(felloe, *options, first=""):
    felloe.pipeline(f"""
        [steps.a]
        run = "echo $PPID > worker; {WAITS}"
        {first}
        [steps.b]
        needs = ["a"]
        run = "true"
        [steps.last]
        always = true
        run = "test -e {{{{ steps.a.log }}}}"
    """)
    return felloe.start("run", "--json", *options), await_start(felloe, "a")


def assert_ended(jobs, state, reason):
    assert [job["state"] for job in jobs.values()] == [state, "skipped", "succeeded"]
    assert reason in jobs["a"]["reason"]


def take_node_down(cluster, job):
    cluster(
        "scontrol", "update", "nodename=" + cluster.show(job)["NodeList"], "state=down", "reason=x"
    )


def kill_worker(felloe):
    os.kill(int((felloe.folder / "worker").read_text()), signal.SIGKILL)
    release(felloe)


def test_a_failure_has_the_jobs_own_reason(felloe, slurm):
    felloe.pipeline('steps.a = { retry.attempts = 2, run = "echo last words; exit 3" }')
    done = felloe("run", status=1)
    job = status(felloe)["a"]
    assert (job["reason"], job["attempts"]) == ("the script exited with status 3", 2)
    assert "last words" in done.stderr


def test_an_outside_scancel(felloe, slurm):
    driver, job = start(felloe)
    slurm("scancel", job)
    assert_ended(outcome(driver, 1), "cancelled", "(CANCELLED)")


def test_a_scancel_while_pending_leaves_nothing_of_an_earlier_run(felloe, slurm):
    felloe.pipeline("""
        params.begin.default = "now"
        steps.a = { slurm.options.begin = "{{ params.begin }}", run = "touch {{ out }}/old" }
        steps.last = { always = true, run = "ls {{ steps.a.out }}" }
    """)
    assert log(felloe.run()["last"]) == "old\n"
    driver = felloe.start("run", "--json", "--set=begin=now+1hour")
    wait_for(lambda: slurm.jobs("PD"))
    slurm("scancel", *slurm.jobs("PD"))
    jobs = outcome(driver, 1)
    assert (jobs["a"]["state"], log(jobs["last"])) == ("cancelled", "")


def test_a_killed_worker_is_no_success(felloe, slurm):
    driver, _ = start(felloe)
    kill_worker(felloe)
    assert_ended(outcome(driver, 1), "failed", "(FAILED) and left no result")


def test_rejections_and_jobs_that_can_never_start(felloe, slurm):
    felloe.pipeline("""
        steps.gpus = { gpus = 3, run = "true" }
        steps.nodes = { nodes = 5, run = "true" }
    """)
    jobs = felloe.run("-k", status=1)
    assert "sbatch rejected it" in jobs["gpus"]["reason"]
    assert "configuration is not available" in jobs["gpus"]["reason"]
    assert "can never start (Partition" in jobs["nodes"]["reason"]
    assert not slurm.live()


def test_a_node_failure(felloe, own_cluster):
    cluster = own_cluster()
    driver, job = start(felloe)
    take_node_down(cluster, job)
    jobs = outcome(driver, 1)
    assert_ended(jobs, "failed", "(NODE_FAIL)")
    assert "lost a node" in log(jobs["a"])
    release(felloe)


def test_a_job_is_submitted_again_after_a_node_failure(felloe, own_cluster):
    cluster = own_cluster()
    driver, job = start(felloe, first="slurm.resubmits = 1")
    take_node_down(cluster, job)
    wait_for(lambda: status(felloe)["a"].get("slurm_id") not in (job, None, ""))
    release(felloe)
    assert outcome(driver, 0)["a"]["attempts"] == 2


def test_preemption(felloe, own_cluster):
    cluster = own_cluster(
        "PreemptType=preempt/partition_prio PreemptMode=CANCEL",
        "PartitionName=urgent Nodes=ALL PriorityTier=9",
    )
    driver, _ = start(felloe)
    cluster("sbatch", "-purgent", "-N4", "--exclusive", "-o/dev/null", "--wrap=true")
    assert_ended(outcome(driver, 1), "failed", "(PREEMPTED)")


def test_running_out_of_memory(felloe, own_cluster):
    own_cluster(
        "JobAcctGatherType=jobacct_gather/linux JobAcctGatherFrequency=1",
        "JobAcctGatherParams=OverMemoryKill SelectTypeParameters=CR_Core_Memory",
    )
    felloe.pipeline("""
        [steps.a]
        memory = "100MiB"
        run = "python3 -c 'import time; held = b\\"x\\" * 300_000_000; time.sleep(30)'"
    """)
    job = felloe.run(status=1)["a"]
    assert (job["state"], "ran out of memory" in job["reason"]) == ("failed", True)


@pytest.mark.proof
def test_slurms_own_time_limit(felloe, slurm):
    driver, job = start(felloe)
    slurm("scontrol", "update", f"jobid={job}", "EndTime=now+1")
    assert_ended(outcome(driver, 1), "failed", "timed out (TIMEOUT)")


def test_a_restarted_controller(felloe, own_cluster):
    cluster = own_cluster("MessageTimeout=2")
    driver, job = start(felloe)
    cluster.end("controller")
    said = next(line for line in driver.stderr if "warning" in line)
    assert "Slurm does not answer" in said
    cluster.start_controller()
    release(felloe)
    assert outcome(driver, 0)["a"]["slurm_id"] == job


def test_a_controller_that_stays_away(felloe, own_cluster):
    cluster = own_cluster("MessageTimeout=1")
    felloe.pipeline(f'steps.a = {{ slurm.patience = "2s", run = "{WAITS}" }}')
    driver = felloe.start("run", "--json")
    await_start(felloe, "a")
    cluster.end("controller")
    assert "Slurm has not answered for 2" in outcome(driver, 1)["a"]["reason"]
    cluster.start_controller()
    wait_for(cluster.live)
    assert "still has 1 job on Slurm" in felloe("run", status=1).stderr
    felloe("cancel")
    assert not cluster.live()


@pytest.mark.proof
@pytest.mark.parametrize(
    ("accounting", "reason"), [(False, "Slurm has forgotten it"), (True, "(FAILED)")]
)
def test_jobs_that_slurm_has_forgotten(felloe, own_cluster, accounting, reason):
    cluster = own_cluster("MinJobAge=2", accounting=accounting)
    felloe.pipeline(f"""
        steps.a.run = "echo $PPID > worker; {WAITS}"
        steps.fine.run = "{WAITS}"
        steps.cancelled.run = "{WAITS}"
    """)
    driver = felloe.start("run", "-k")
    cluster("scancel", await_start(felloe, "cancelled", "a", "fine"))
    driver.kill()
    kill_worker(felloe)
    wait_for(lambda: not cluster.jobs())
    jobs = outcome(felloe.start("resume", "--json"), 1)
    assert [job["state"] for job in jobs.values()] == ["failed", "succeeded", "cancelled"]
    assert reason in jobs["a"]["reason"]


def test_a_program_that_exits_0_when_it_is_cancelled_is_no_success(felloe, slurm):
    felloe.pipeline(f"""
        steps.a.inputs = []
        steps.a.run = "trap 'exit 0' TERM; echo $PPID $$ > worker; {WAITS}"
    """)
    driver = felloe.start("run", "--json")
    job = await_start(felloe, "a")
    worker, script = map(int, (felloe.folder / "worker").read_text().split())
    # Slurm's own order of signals, with the gap between them drawn out.
    os.kill(worker, signal.SIGCONT)
    os.kill(script, signal.SIGTERM)
    wait_for(lambda: not is_alive(script))
    slurm("scancel", job)
    assert outcome(driver, 1)["a"]["state"] == "cancelled"
    assert felloe.state("--dry-run") == "pending"


def test_a_job_on_a_lost_node_stops_before_its_successor_writes(felloe, own_cluster):
    cluster = own_cluster()
    felloe.pipeline("""
        [steps.a]
        slurm.resubmits = 1
        run = '''
        touch started-a started-$SLURM_JOB_ID
        until [ -e go ]; do sleep 0.1; done
        echo $SLURM_JOB_ID >> {{ out }}/who
        '''
    """)
    driver = felloe.start("run", "--json")
    job = await_start(felloe, "a")
    node = cluster.show(job)["NodeList"]
    cluster.end(node)
    take_node_down(cluster, job)
    wait_for((felloe.folder / f"started-{int(job) + 1}").exists)
    release(felloe)
    assert output(outcome(driver, 0)["a"], "who") == f"{int(job) + 1}\n"
    cluster.start(node, "slurmd", "-D", "-N", node)
