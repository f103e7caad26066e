"""Resource Manager's rate limits."""

import pytest

from reconciler.cloud.transport import Transport


def test_a_plan_with_more_reads_than_the_bucket_holds_is_never_throttled(project, portal, sandbox):
    project.declare(containers={f"data{number}": {} for number in range(300)})
    sandbox.configure(rate_limits=True)

    assert len(project.plan()["changes"]) == 302

    statuses = [request.status for request in sandbox.requests()]
    assert len(statuses) > 300 and 429 not in statuses
    assert any(portal.send("GET", portal.group).status_code == 429 for _ in range(2000)), "the limits were on"


@pytest.mark.parametrize(("asked", "pause"), [("86400", 120), ("9" * 400, 120), ("7", 7), ("soon", 0)], ids=range(4))
def test_no_server_sets_a_pause_of_more_than_two_minutes(project, sandbox, monkeypatch, asked, pause):
    pauses = []
    monkeypatch.setattr(Transport, "sleep", lambda _, seconds: pauses.append(seconds))
    sandbox.inject("GET", "/workspaces/", status=429, headers={"Retry-After": asked})
    project.plan()
    assert max(pauses) == pause
