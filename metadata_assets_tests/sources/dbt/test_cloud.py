import pytest

from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers.dbt_cloud_double import ACCOUNT, CANCELLED, ERROR, RUNNING, TOKEN
from metadata_assets_tests.servers.http_double import Reply
from metadata_assets_tests.sources.dbt.samples import (
    Logged,
    catalog,
    check,
    dbt_urn,
    has_news,
    manifest,
    model,
    results,
    source,
)

ORDERS = model("orders")
UNIQUE = check("unique", ORDERS)
LATER = "2025-03-02T12:00:00Z"


def step(*nodes, **files):
    return {"manifest.json": manifest(*nodes)} | {f"{k}.json": v for k, v in files.items()}


@pytest.fixture
def recipe(tmp_path, dbt_cloud):
    def write(**options):
        config = {
            "access_url": dbt_cloud.url,
            "token": TOKEN,
            "account_id": str(ACCOUNT),
            "project_id": 1,
            "target_platform": "postgres",
            "stateful_ingestion": {"enabled": True},
        }
        return write_recipe(tmp_path, "dbt-cloud", config | options)

    return write


def test_a_last_step_that_generates_docs_hides_no_result(dbt_cloud, recipe):
    raw = source("raw")
    docs = results((UNIQUE, "success"), which="generate", at=LATER)
    dbt_cloud.add_run(
        step(raw, sources=results((raw, "error"), kind="sources", at="2025-02-01T00:00:00Z")),
        step(ORDERS, UNIQUE, run_results=results((UNIQUE, "warn"))),
        step(raw, ORDERS, UNIQUE, run_results=docs, catalog=catalog((ORDERS, {"id": "int"}))),
    )

    logged = Logged(sync(recipe(job_id=10)))

    assert logged.outcomes() == [("FAILURE", "error"), ("SUCCESS", "warn")]
    assert list(logged.fields(dbt_urn("orders"))) == ["id"]
    link = logged.get(dbt_urn("orders"), "datasetProperties")["externalUrl"]
    assert link.endswith("/projects/1/environments/production/details/model.shop.orders")


def test_sql_comes_from_the_step_that_compiled_it(dbt_cloud, recipe):
    compiled = model("mart", "select id from db.main.orders", [ORDERS])
    dbt_cloud.add_run(step(ORDERS, compiled), step(ORDERS, compiled | {"compiled_code": None}))

    assert Logged(sync(recipe())).edges(dbt_urn("mart")) == {"id": {"orders.id"}}


def test_a_failed_run_gives_results_and_new_tests_but_no_models(dbt_cloud, recipe):
    dbt_cloud.add_run(step(ORDERS))
    pipeline = sync(recipe()).pipeline
    dbt_cloud.add_run(step(model("cancelled")), status=CANCELLED)
    dbt_cloud.add_run(step(model("running")), status=RUNNING)
    dbt_cloud.add_run(step(model("pull_request")), schema_override="dbt_cloud_pr_10_7")
    dbt_cloud.add_run(step(model("other_project")), project=2)
    dbt_cloud.requests.clear()
    assert not has_news(pipeline)

    failed = step(ORDERS, UNIQUE, model("half_built"), run_results=results((UNIQUE, "fail")))
    dbt_cloud.add_run(failed, {}, status=ERROR)
    assert has_news(pipeline)
    assert not any("artifacts" in request.path for request in dbt_cloud.requests)

    logged = Logged(sync(pipeline))
    assert logged.outcomes() == [("FAILURE", "fail")]
    assert logged.names() == {"orders"}
    assert not has_news(pipeline)


def test_without_a_project_id_no_project_pushes_out_another(tmp_path, dbt_cloud):
    block = {
        "dbtCloudUrl": dbt_cloud.url + "/",
        "dbtCloudAuthToken": TOKEN,
        "dbtCloudAccountId": str(ACCOUNT),
    }
    config = {"dbtConfigSource": block, "stateful_ingestion": {"enabled": True}}
    recipe = write_recipe(tmp_path, "dbt", config)
    dbt_cloud.add_run(step(model("quiet")), project=2)
    sync(recipe)

    dbt_cloud.add_run(step(ORDERS))
    for _ in range(150):
        dbt_cloud.add_run({}, status=ERROR)

    assert Logged(sync(recipe)).names() == {"quiet", "orders"}


def test_one_run_or_every_production_job(dbt_cloud, recipe):
    dbt_cloud.environments = [
        {"id": 5, "project_id": 1, "deployment_type": "production"},
        {"id": 6, "project_id": 1, "deployment_type": None},
    ]
    for job, environment in [(10, 5), (11, 5), (12, 5), (13, 6)]:
        dbt_cloud.jobs.append({"id": job, "project_id": 1, "environment_id": environment})
        run = dbt_cloud.add_run(step(model(f"of_{job}")), job=job)
    discovery = {"enabled": True, "job_id_pattern": {"deny": ["12"]}}

    assert Logged(sync(recipe(auto_discovery=discovery))).names() == {"of_10", "of_11"}
    assert "of_13" in Logged(sync(recipe(run_id=run))).names()


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply({"status": {"code": 401}}, 401), "refused the token (401)"),
        (Reply(b"<html>Sign in</html>"), "did not answer as dbt Cloud's API does"),
        (Reply(status=404), "Check the URL and the ids"),
        (Reply(status=429), "rate limit"),
        (Reply({"data": []}), "has no finished run"),
    ],
)
def test_faults_are_explained_and_the_next_run_converges(
    dbt_cloud, recipe, reply, message, monkeypatch
):
    monkeypatch.setattr("urllib3.util.Retry.get_backoff_time", lambda _: 0)
    dbt_cloud.add_run(step(ORDERS))
    dbt_cloud.fault = lambda request: reply

    assert message in sync(recipe()).problems

    dbt_cloud.fault = lambda request: None
    assert Logged(sync(recipe())).names() == {"orders"}


def test_a_step_that_cannot_be_fetched_is_not_taken_for_an_empty_one(dbt_cloud, recipe):
    dbt_cloud.add_run(step(ORDERS, UNIQUE, run_results=results((UNIQUE, "fail"))))
    dbt_cloud.fault = lambda r: Reply(status=403) if r.path.endswith("results.json") else None

    synced = sync(recipe())

    assert "refused the token" in synced.problems and synced.logged == 0
