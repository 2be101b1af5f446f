"""What the tests of whole suites share."""


def cases_of(felloe, job="t"):
    """The cases of a job of the last run, by name."""
    jobs = felloe.json("report", status=None)["jobs"]
    return {case["name"]: case for one in jobs if one["id"] == job for case in one["cases"]}


def verdicts(felloe, job="t"):
    return {name: case["verdict"] for name, case in cases_of(felloe, job).items()}
