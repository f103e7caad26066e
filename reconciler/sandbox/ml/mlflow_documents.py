"""Runs, metrics and experiments as MLflow spells them. Protocol Buffers write long integers as text."""

from datetime import datetime

from reconciler.sandbox.core.messages import Json
from reconciler.sandbox.core.routing import Call
from reconciler.sandbox.core.store import Resource
from reconciler.sandbox.ml import runs
from reconciler.sandbox.ml.common import require_workspace
from reconciler.sandbox.ml.metrics import Metrics, as_json

ARTIFACTS = "/api/2.0/mlflow-artifacts/artifacts"
STATUSES = {"RUNNING": "Running", "FINISHED": "Completed", "FAILED": "Failed", "KILLED": "Canceled"}
_AS_MLFLOW = {ours: theirs for theirs, ours in STATUSES.items()}
_AS_MLFLOW |= dict.fromkeys(("Finalizing", "CancelRequested"), "RUNNING")


def of_experiment(experiment: Resource) -> Json:
    made = str(int(experiment.properties["created"] * 1000))
    names = {"experiment_id": experiment.name, "name": experiment.properties["name"]}
    return names | {"lifecycle_stage": "active", "creation_time": made}


def of_metric(name: str, point: Json) -> Json:
    numbers = {"value": as_json(point["value"]), "timestamp": str(point["timestamp"]), "step": str(point["step"])}
    return {"key": name, **numbers}


def info_of(call: Call, run: Resource) -> Json:
    workspace = require_workspace(call)
    experiment = runs.experiment_id(workspace, run)
    if "job" in call.parameters:
        artifacts = f"http://{call.request.host}{ARTIFACTS}/{run.name}"
    else:
        home = f"azureml://{call.request.host}/mlflow/v2.0{workspace.id}"
        artifacts = f"{home}/experiments/{experiment}/runs/{run.name}/artifacts"
    times = {"start_time": run.private.get("started", runs.created(run)), "end_time": run.private.get("ended")}
    return {
        "run_uuid": run.name,
        "run_id": run.name,
        "run_name": run.properties["displayName"],
        "experiment_id": experiment,
        "user_id": runs.creator(run),
        "status": _AS_MLFLOW.get(run.properties["status"], "SCHEDULED"),
        "artifact_uri": artifacts,
        "lifecycle_stage": "deleted" if run.properties["isArchived"] else "active",
    } | {key: str(int(datetime.fromisoformat(it).timestamp() * 1000)) for key, it in times.items() if it}


def of_run(call: Call, run: Resource) -> Json:
    tags = run.properties["tags"] | {"mlflow.rootRunId": runs.root_of(run)}
    tags |= {"mlflow.runName": run.properties["displayName"], "mlflow.user": runs.creator(run)}
    tags |= {"mlflow.parentRunId": run.private["parent"]} if "parent" in run.private else {}
    data = {
        "metrics": [of_metric(name, point) for name, point in Metrics(call.store, run).last().items()],
        "params": [{"key": key, "value": value} for key, value in run.properties.get("parameters", {}).items()],
        "tags": [{"key": key, "value": value} for key, value in tags.items()],
    }
    return {"info": info_of(call, run), "data": {key: items for key, items in data.items() if items}, "inputs": {}}
