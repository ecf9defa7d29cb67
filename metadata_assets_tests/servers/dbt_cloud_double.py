"""dbt Cloud's Administrative API v2, as its OpenAPI specification describes it."""

import json
import re

from metadata_assets_tests.servers.http_double import HttpDouble, Reply

ACCOUNT = 4711
TOKEN = "dbtc_token-for-tests"
RUNNING, SUCCESS, ERROR, CANCELLED = 3, 10, 20, 30
SETUP_STEPS = 3  # clone, profile and deps, which leave no artifacts
MAX_LIMIT = 100


def _error(code, message):
    status = {"code": code, "is_success": False, "user_message": message}
    return Reply({"status": status, "data": None}, code)


def _ok(data, **extra):
    return Reply({"status": {"code": 200, "is_success": True}, "data": data, "extra": extra})


class DbtCloudDouble(HttpDouble):
    def __init__(self):
        super().__init__()
        self.token = TOKEN
        self.runs = {}
        self.environments = []
        self.jobs = []
        self._steps = {}

    def add_run(self, *steps, status=SUCCESS, project=1, job=10, schema_override=None):
        """Each step is the artifacts that it wrote, as {file name: bytes}."""
        run_id = len(self.runs) + 900
        self._steps[run_id] = [{}] * SETUP_STEPS + list(steps)
        self.runs[run_id] = {
            "id": run_id,
            "status": status,
            "project_id": project,
            "job_definition_id": job,
            "trigger": {"schema_override": schema_override},
        }
        return run_id

    def respond(self, request):
        if request.headers.get("Authorization") not in (
            f"Token {self.token}",
            f"Bearer {self.token}",
        ):
            return _error(401, "Invalid token.")
        path = request.path.removeprefix(f"/api/v2/accounts/{ACCOUNT}")
        if path == "/runs/":
            return self._list_runs(request)
        if path in ("/jobs/", "/environments/"):
            return self._page(request, getattr(self, path.strip("/")))
        match = re.fullmatch(r"/runs/(\d+)/(?:artifacts/(.+))?", path)
        if not match or int(match[1]) not in self.runs:
            return _error(404, "Resource Not Found.")
        steps = self._steps[int(match[1])]
        if not match[2]:
            is_asked = "run_steps" in request.param("include_related", "")
            listed = [{"index": index + 1} for index in range(len(steps))] if is_asked else []
            return _ok(self.runs[int(match[1])] | {"run_steps": listed, "trigger": None})
        content = steps[int(request.param("step", len(steps))) - 1].get(match[2])
        return _error(404, "Resource Not Found.") if content is None else Reply(content)

    def _list_runs(self, request):
        statuses = json.loads(request.param("status__in", "null"))
        runs = [run for run in self.runs.values() if not statuses or run["status"] in statuses]
        if request.param("order_by", "id").startswith("-"):
            runs.reverse()
        if "trigger" not in request.param("include_related", ""):
            runs = [run | {"trigger": None} for run in runs]
        return self._page(request, runs)

    def _page(self, request, items):
        for name in request.query.keys() & {"project_id", "job_definition_id", "environment_id"}:
            items = [item for item in items if str(item[name]) == request.param(name)]
        offset, limit = int(request.param("offset", 0)), int(request.param("limit", MAX_LIMIT))
        if limit > MAX_LIMIT:
            return _error(400, "The limit is at most 100.")
        page = items[offset : offset + limit]
        return _ok(page, pagination={"count": len(page), "total_count": len(items)})
