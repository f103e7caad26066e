"""`status`, `runs`, `describe`, `download`, `cancel` and `submit`."""

import csv
import io
import json
from datetime import UTC, datetime

import pytest

from reconciler.report.run_text import description_text
from reconciler.runs.values import Description, RunSummary
from tests.support.project import IMAGE
from tests.support.runs import ask, lines, start, succeed

WRITES = (
    "echo ${{inputs.lr}} | tee ${{outputs.model}}/lr; mkdir -p outputs/checkpoint-{9,10}; "
    "for file in outputs/checkpoint-{9,10}/{a,b}.pt; do echo x > $file; done"
)


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def names(project, *flags):
    return [run["name"] for run in ask(project, "runs", *flags)["runs"]]


def test_submit_runs_a_job_again_or_with_other_inputs_and_each_run_can_be_fetched(team):
    team.declare_job(WRITES, inputs={"lr": "0.5"}, outputs={"model": {}}, download={"model": "out"}, submit="manual")
    team.declare(environments={"base": {"image": "python:3.12"}})
    assert "--only environments.base" in succeed(team, "submit", code=1).err
    team.apply()
    assert "has not run yet" in succeed(team, "logs", code=1).err
    assert "Did you mean lr?" in succeed(team, "submit", "--input", "lrr=1", code=1).err

    for flags in ((), (), ("--input", "lr=0.1")):
        succeed(team, "submit", "train", *flags)
    varied, second, first = names(team)
    assert second == f"{first}-2"
    assert not varied.startswith(first)
    assert (lines(team), lines(team, "--run", first), team.read("out")) == (["0.1"], ["0.5"], {"lr": "0.5\n"})
    assert team.plan()["jobs"][0]["name"] == second

    assert "* lr" in succeed(team, "describe", "--last", "2").out
    (described,) = ask(team, "describe")["runs"]
    assert [(it["name"], it["files"]) for it in described["checkpoints"]] == [
        ("default/checkpoint-9", 2),
        ("default/checkpoint-10", 2),
    ]

    succeed(team, "download", "--to", "all")
    assert (team.read("all/model"), len(team.read("all/default/outputs")), len(team.read("all"))) == (
        {"lr": "0.1\n"},
        4,
        5,
    )
    assert "1 file, 0 fetched" in succeed(team, "download", "--to", "all", "--output", "model").out
    succeed(team, "download", "--to", "logs", "--logs", "--run", first)
    assert set(team.read("logs/default")) == {"user_logs/std_log.txt", "system_logs/lifecycler/lifecycler.log"}
    assert "has no output modle" in succeed(team, "download", "--to", "x", "--output", "modle", code=1).err


def test_status_runs_and_cancel_reach_the_profiles_runs_and_anyone_elses(project, portal, sandbox):
    assert "does not exist" in succeed(project, "status", code=1).err
    project.declare_job("exit 3", experiment_name="ours")
    project.declare(jobs={"idle": {"command": "true", "environment": {"image": IMAGE}, "submit": "manual"}})
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "all")
    failed = project.apply(code=3)["jobs"][0]["name"]
    portal.create_cluster("other")
    portal.start_job("theirs", cluster="other")
    portal.await_status("theirs", "Running")
    sandbox.configure(unusable_nodes=1, page_size=1)

    status = ask(project, "status")
    assert [(it["name"], it["unusable"], it["max_instances"]) for it in status["clusters"]] == [("gpu", 1, 2)]
    assert [(it["job"], it["name"], it["exit_code"], it["commit"]) for it in status["jobs"]] == [
        ("train", failed, 3, project.git("rev-parse", "HEAD")),
        ("idle", None, None, None),
    ]
    assert f"https://ml.azure.com/runs/{failed}" in succeed(project, "status").out
    assert [it["kind"] for it in rows(succeed(project, "status", "--format", "csv").out)] == ["cluster", "job", "job"]
    assert ask(project, "status", "--run", "theirs")["clusters"][0]["running"] == 1

    for flags, expected in {
        (): [failed],
        ("idle",): [],
        ("--all",): ["theirs", failed],
        ("--all", "--limit", "1"): ["theirs"],
        ("--all", "--status", "running"): ["theirs"],
        ("--all", "--cluster", "gpu"): [failed],
        ("--experiment", "ours"): [failed],
        ("--all", "--since", "1h"): ["theirs", failed],
        ("--all", "--since", "2999-01-01"): [],
        ("--all", "--until", status["jobs"][0]["ended"]): [failed],
    }.items():
        assert names(project, *flags) == expected, flags

    assert "several jobs" in succeed(project, "cancel", code=1).err
    assert "has no run ../computes/gpu" in succeed(project, "cancel", "--run", "../computes/gpu", code=1).err
    assert "had already ended" in succeed(project, "cancel", "--experiment", "ours").out
    assert portal.jobs()["theirs"]["status"] == "Running"
    assert succeed(project, "cancel", "--run", "theirs").out == "run: theirs is Canceled\n"
    assert "it was cancelled" in succeed(project, "watch", "--run", "theirs", code=3).err


def test_metrics_come_by_step_and_names_stay_text(team, colleague):
    team.declare_job("sleep 600", tags={"note": "=HYPERLINK(1)"}, inputs={"shift": "-0.5"})
    name = start(team)
    api = colleague.get(colleague.workspace)["properties"]["mlFlowTrackingUri"].replace("azureml:", "https:")
    api += "/api/2.0/mlflow/runs"
    points = [("-loss", 2, 1.0), ("-loss", 0, 3.0), ("-loss", 1, "NaN"), ("top", 2, 0.5)]
    metrics = [{"key": key, "step": step, "value": value, "timestamp": 1000} for key, step, value in points]
    colleague.call("POST", f"{api}/log-batch", {"run_id": name, "metrics": metrics})
    nested = {"experiment_id": "0", "tags": [{"key": "mlflow.parentRunId", "value": name}]}
    child = colleague.call("POST", f"{api}/create", nested)["run"]["info"]["run_id"]
    team.sandbox.configure(page_size=2)

    shown = succeed(team, "describe", "--metrics", "--plot", "--outdir", "csv").out
    assert "  step  -loss  top\n  0     3\n  1     nan\n  2     1      0.5\n" in shown
    assert "last 1, min 1, max 3, 1 value not finite" in shown
    files = {file: rows(text) for file, text in team.read("csv").items()}
    assert [(it["metric"], it["step"], it["value"]) for it in files["metrics.csv"]] == [
        ("'-loss", "0", "3.0"),
        ("'-loss", "1", "NaN"),
        ("'-loss", "2", "1.0"),
        ("top", "2", "0.5"),
    ]
    assert {it["name"]: it["value"] for it in files["parameters.csv"]}.items() >= {
        ("note", "'=HYPERLINK(1)"),
        ("shift", "-0.5"),
    }
    assert [it["name"] for it in files["children.csv"]] == [child]
    assert ask(team, "describe", "--run", child)["runs"][0]["run"]["status"] == "Running"
    document = succeed(team, "describe", "--metrics", "--format", "json").out
    assert json.loads(document, parse_constant=int)["metrics"][0]["points"][1]["value"] == "NaN"

    team.sandbox.inject("GET", "/mlflow/", status=403, code="UserError", times=9)
    assert "needs the role AzureML Data Scientist" in succeed(team, "describe").err
    succeed(team, "describe", "--metrics", code=1)
    succeed(team, "cancel")


@pytest.mark.parametrize(("count", "width"), [(2, 80), (3, 120)])
def test_runs_side_by_side_fit_the_terminal(count, width):
    created = datetime(2025, 3, 1, tzinfo=UTC)
    runs = [RunSummary("train", f"train-0296329258f{number}", "Completed", created=created) for number in range(count)]
    parameters = {"scans": "azureml://datastores/workspaceblobstore/paths/scans"}
    described = [Description(run, parameters, {"reconcile_profile": "vision"}, {}, (), (), (), None) for run in runs]

    shown = [text.plain for text in description_text(described, width)]

    assert max(map(len, shown)) <= width
    assert shown[0].split() == [run.name for run in runs]
    assert "".join(shown).count("2025-03-01 00:00:00 UTC") == "".join(shown).count("/scans") == count
