"""Resource Manager's rate limits."""


def test_a_plan_with_more_reads_than_the_bucket_holds_is_never_throttled(project, portal, sandbox):
    project.declare(containers={f"data{number}": {} for number in range(300)})
    sandbox.configure(rate_limits=True)

    assert len(project.plan()["changes"]) == 302

    statuses = [request.status for request in sandbox.requests()]
    assert len(statuses) > 300 and 429 not in statuses
    assert any(portal.send("GET", portal.group).status_code == 429 for _ in range(2000)), "the limits were on"
