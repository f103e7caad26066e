"""Parameters and metrics, through the workspace's MLflow REST API."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from reconciler.cloud.arm import Json
from reconciler.cloud.patience import Paging
from reconciler.cloud.run_history import DataPlane

_POINTS_PER_PAGE = "25000"  # What MLflow's own client asks for.


@dataclass(frozen=True)
class Tracked:
    parameters: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    """The last value of each."""


class Tracking(DataPlane):
    """This is protobuf's JSON: a zero may be left out, and long integers and NaN come as text."""

    def get(self, run: str) -> Tracked:
        data = (self._ask("runs/get", run_id=run).get("run") or {}).get("data") or {}
        return Tracked(
            {it["key"]: it.get("value", "") for it in data.get("params") or ()},
            {it["key"]: float(it.get("value", 0)) for it in data.get("metrics") or ()},
        )

    def points(self, run: str, metric: str) -> Iterator[tuple[int, datetime, float]]:
        """Step, time and value."""
        query = {"run_id": run, "metric_key": metric, "max_results": _POINTS_PER_PAGE}
        paging = Paging()
        while paging:
            page = self._ask("metrics/get-history", **query, **paging.as_query("page_token"))
            for it in page.get("metrics") or ():
                logged = datetime.fromtimestamp(int(it.get("timestamp", 0)) / 1000, UTC)
                yield int(it.get("step", 0)), logged, float(it.get("value", 0))
            paging.go_to(page.get("next_page_token"))

    def _ask(self, route: str, **query: str) -> Json:
        base = self._address("mlFlowTrackingUri").partition("://")[2].partition("?")[0].rstrip("/")
        return self._get(f"https://{base}/api/2.0/mlflow/{route}?{urlencode(query, quote_via=quote)}") or {}
