"""`after`, lazy params and `spare-cpus`."""

import os

import pytest

from harness import log

CHAIN = """
    steps.c = { after = ["b"], run = "echo c >> order" }
    steps.b = { after = ["a"], run = "echo b >> order" }
    steps.a.run = "sleep 0.2; echo a >> order; test ! -e break"
"""


@pytest.mark.parametrize(("steps", "order"), [("", "abc"), ("c", "c"), ("c a", "ac")])
def test_after_orders_what_is_selected_and_selects_nothing(felloe, steps, order):
    felloe.pipeline(CHAIN)
    felloe.run("-j3", *steps.split())
    assert (felloe.folder / "order").read_text().split() == list(order)


def test_a_job_does_not_run_after_a_failure(felloe):
    felloe.pipeline(CHAIN)
    felloe.write("break", "")
    assert felloe.states("-k", "a", "c", status=1) == {"a": "failed", "c": "skipped"}


def test_a_lazy_param_is_required_by_the_jobs_that_use_it(felloe):
    felloe.pipeline("""
        params.image.lazy = true
        steps.free.run = "true"
        steps.bound = { container.image = "{{ params.image }}", run = "touch ran" }
        steps.later = { needs = ["bound"], run = "true" }
    """)
    assert felloe.states("free") == {"free": "succeeded"}
    assert "pass --set image=VALUE" in felloe("run", "later", status=2).stderr
    assert not (felloe.folder / "ran").exists()


def test_spare_cpus_leaves_so_many_and_takes_at_least_one(felloe):
    felloe.pipeline("""
        steps.a = { spare-cpus = 1, run = "echo {{ job.cpus }}" }
        steps.b = { spare-cpus = 100000, run = "echo {{ job.cpus }}" }
    """)
    jobs = felloe.run("-j4096")
    assert int(log(jobs["a"])) == max(1, len(os.sched_getaffinity(0)) - 1)
    assert int(log(jobs["b"])) == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('params.a = { default = "", flag = "switch" }', "cannot have the flag 'switch'"),
        ('params.a = { default = 1, flag = "words" }', "cannot have the flag 'words'"),
        ('params.a.positional = "setp"', "did you mean 'step'"),
        ('steps.step.after = ["absent"]', "unknown step 'absent'"),
        ('steps.step.after = ["step"]', "form a cycle"),
    ],
)
def test_mistakes(felloe, text, expected):
    felloe.pipeline(f'{text}\nsteps.step.run = "true"')
    assert expected in felloe("run", status=2).stderr
