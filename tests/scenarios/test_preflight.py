"""Sizes, tiers and quota are checked before any write. An NC6s_v3 has 6 cores."""

import json

from tests.support.portal import writes
from tests.support.project import CLUSTER, IMAGE, messages

FAMILY = "standardNCSv3Family"


def said(problems):
    return {it["address"]: f"{it['message']}. {it['hint']}" for it in problems}


def test_what_azure_would_refuse_blocks_the_plan(project, portal, sandbox):
    sandbox.configure(core_quotas={FAMILY: 0, "standardDSv2Family": 10, "TotalLowPriorityCores": 6})
    refused = {
        "typo": {"size": "Standard_NC24ads_A100v4"},
        "tier": {"size": "Standard_NC40ads_H100_v5", "tier": "low_priority"},
        "gpu": {"size": "Standard_NC6s_v3"},
        "warm": {"size": "Standard_DS3_v2", "min_instances": 3},
    }
    resources = {"instance_type": "Standard_NC6s_v3", "instance_count": 2}
    job = {"command": "echo", "environment": {"image": IMAGE}}
    project.declare(
        compute=refused,
        jobs={
            "spot": {**job, "resources": resources, "queue_settings": {"job_tier": "spot"}},
            "odd": {**job, "resources": {"instance_type": "Standard_Z1000"}},
            "behind": {**job, "compute": "gpu"},
        },
    )

    errors = said(project.apply(code=1)["errors"])

    assert writes(sandbox) == []
    assert errors.keys() == {*(f"compute.{name}" for name in refused), "jobs.spot", "jobs.odd"}
    assert errors["compute.typo"].endswith("in westeurope. Did you mean Standard_NC24ads_A100_v4?")
    assert errors["compute.tier"].startswith("Standard_NC40ads_H100_v5 has no low-priority nodes")
    assert (
        f"over the {FAMILY} quota of 0 in westeurope. What would fit: low priority; Standard_NC6;"
        in errors["compute.gpu"]
    )
    assert "12 cores for 3 nodes" in errors["compute.warm"] and "fit: 2 nodes of this size" in errors["compute.warm"]
    assert "low-priority quota of 6 in westeurope. What would fit: 1 node of this size" in errors["jobs.spot"]
    assert "list-sizes" in errors["jobs.odd"]

    # Whoever may not read the lists is not blocked, and hears it from Azure instead.
    project.profile.pop("compute")
    jobs = project.profile.pop("jobs")
    project.declare()
    project.apply()
    project.login = sandbox.add_principal([("Contributor", portal.group)])
    project.declare(compute=refused, jobs={"spot": jobs["spot"]})
    applied = project.apply(code=1)
    (unchecked,) = applied["unchecked"]
    assert applied["errors"] == [] and "locations/vmSizes/read" in unchecked["message"]
    codes = {address: text.split()[3] for address, text in said(applied["result"]["errors"]).items()}
    assert codes == {
        "compute.typo": "InvalidPropertyValue:",
        "compute.tier": "UnsupportedVMSizeForLowPriority:",
        "compute.gpu": "ClusterMinNodesExceedCoreQuota:",
        "compute.warm": "ClusterMinNodesExceedCoreQuota:",
        "jobs.spot": "JobNodeCountExceedsCoreQuota:",
    }


def test_clusters_share_their_quota_and_only_a_certain_shortfall_blocks(project, portal, sandbox):
    sandbox.configure(core_quotas={FAMILY: 24}, page_size=20)
    project.declare(compute={"gpu": {**CLUSTER, "min_instances": 1}})
    assert project.apply()["warnings"] == []

    project.declare(compute={"more": {**CLUSTER, "min_instances": 4, "max_instances": 4}})
    assert said(project.plan("--only", "compute.more", code=1)["errors"])["compute.more"].startswith(
        f"the minimum nodes of gpu and more need 30 cores, which is over the {FAMILY} quota of 24 in westeurope."
        " `min_instances: 3` would fit"
    )

    portal.create_cluster("theirs", scaleSettings={"minNodeCount": 1, "maxNodeCount": 1})
    project.declare(compute={"more": {"min_instances": 0, "max_instances": 5}})
    assert said(project.apply()["warnings"])["compute.more"].startswith(
        f"gpu and more may not reach full size: that takes 42 cores of the {FAMILY} quota of 24 in westeurope,"
        " of which others use 6. `max_instances: 1` would fit"
    )

    def plan_job(nodes, code=0):
        project.declare_job(compute="more", resources={"instance_count": nodes})
        return project.plan(code=code)

    assert plan_job(2)["warnings"] == []
    assert messages(plan_job(3)["warnings"])[0].startswith("it may have to wait: it needs 18 cores for 3 nodes")
    assert "What would fit: 4 nodes of this size" in plan_job(5, code=1)["errors"][0]["hint"]

    # The spelling of Azure's documentation, and a workspace's own share, which is not the limit.
    def usage(kind, name, limit):
        return {"type": f"Microsoft.MachineLearningServices/{kind}/usages", "name": {"value": name}, "limit": limit}

    family = "Standard NCSv3 Family Cluster Dedicated vCPUs"
    rows = [usage("vmFamily/dedicatedCores", family, -1), usage("workspaces/vmFamily/dedicatedCores", family, 0)]
    sandbox.play("GET", "/usages", 200, {}, json.dumps({"value": [*rows, usage("dedicatedCores", "Total", 29)]}))
    assert "total dedicated quota of 29" in messages(plan_job(5, code=1)["errors"])[0]
    sandbox.play("GET", "/usages", 200, {}, json.dumps({"value": rows}))
    assert messages(plan_job(5)["unchecked"]) == [
        "sizes and quota, since Azure lists no total dedicated quota in westeurope"
    ]

    # What is there already stands, and can shrink, whatever the quota has become.
    sandbox.configure(core_quotas={FAMILY: 0})
    project.declare(jobs=None, compute={"more": {"max_instances": 1}})
    assert project.apply()["warnings"] == []
